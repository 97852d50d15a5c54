#pragma once

#include <map>
#include <memory>
#include <string>

#include "graph/graph.h"
#include "quantize/editing.h"
#include "runnel/model.h"

namespace runnel::quantiser {

Shape fixed_shape(const TensorInfo& input, const Options& options);

/// What specialisation finds out about each name in a source graph, leaving aside its bodies.
class TensorFacts {
 public:
  /// The options must fix every input's shape or value.
  TensorFacts(const SourceGraph& source, const Options& options);

  /// Null for a sequence, and for a name that no output needs.
  Value value(std::string_view name) const;
  /// Float32 that is computed at run time.
  bool is_activation(std::string_view name) const;
  /// Float32 that is the same whatever the inputs' shapes and values.
  bool is_weight(std::string_view name) const;
  bool depends_on_inputs(std::string_view name) const { return from_inputs_.contains(name); }
  /// Of a constant.
  Tensor elements(std::string_view name) const;
  /// The same, but still sparse if they were given so.
  Weights weights(std::string_view name) const;
  /// In the order of their names.
  Names activations() const;

 private:
  bool is_float32(std::string_view name) const;

  std::unique_ptr<Graph> graph_ = std::make_unique<Graph>();
  std::map<std::string, Value, std::less<>> values_;
  NameSet from_inputs_;
};

}  // namespace runnel::quantiser
