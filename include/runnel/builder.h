#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/layers.h"
#include "runnel/model.h"

namespace runnel {

/// Whose conventions the weights and the activations follow.
enum class Layout {
  /// Channels last, and kernels as [..., inputs, outputs].
  keras,
  /// Channels first, and kernels as [outputs, inputs, ...].
  torch,
};
Layout layout_named(std::string_view name);

/// Where a layer goes. A tensor is known by its name, which is that of its input or layer.
struct Wiring {
  /// By default one is made up. It may not contain "/".
  std::string name{};
  /// By default the output of the latest input or layer, which makes a model sequential.
  std::vector<std::string> inputs{};
  /// For recurrent layers: integers [batch]. Each row ends at its length, and is zeros from there.
  std::string lengths{};
  /// For GRUs: [batch, time] or [batch, time, 1]. One minus this scales the update gate.
  std::string attention{};
  /// For recurrent layers: each hidden state, followed by its cell state if it has one.
  std::vector<std::string> initial_state{};
};

/// Makes a model layer by layer. A call that throws leaves the builder as it was.
class Builder {
 public:
  explicit Builder(Layout layout = Layout::keras);
  Builder(Builder&&) noexcept;
  Builder& operator=(Builder&&) noexcept;
  ~Builder();

  /// The shape starts with the batch, and -1 leaves a length open. Returns the name.
  std::string input(const std::string& name, const Shape& shape, DataType type = DataType::float32);
  /// Checks the layer and copies its weights. Returns the name of its output.
  std::string add(const layers::Any& layer, const Wiring& wiring = {});
  /// The outputs of the latest input or layer: with `return_state` there are several.
  const std::vector<std::string>& latest() const noexcept;
  const TensorInfo& info(std::string_view tensor) const;

  /// Makes a tensor an output, under another name if one is given. A model with none gives
  /// `latest`.
  void output(const std::string& tensor, const std::string& name = {});
  /// The builder can go on, and build again.
  Model build(Options options = {}) const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace runnel
