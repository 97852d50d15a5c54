// What the definition of a builder's layer works with.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "graph/fail.h"
#include "graph/graph.h"
#include "graph/source.h"
#include "runnel/builder.h"

namespace runnel::builder {

using Name = std::string;
using Names = std::vector<Name>;

/// The first in which Relu takes integers is 14, and the quantiser wants no more than 20.
constexpr int opset = 17;
constexpr int64_t open = -1;

/// A tensor between layers. A layer may return either name, and the builder supplies `name`.
struct Flow {
  Name name;
  DataType type = DataType::float32;
  /// In the user's layout, with the batch.
  Shape shape;
  /// In Keras's layout, the tensor as ONNX's spatial operators left it. Keeping to this lets the
  /// quantiser see a convolution, its batch norm and its activation as one layer.
  Name channels_first{};

  int rank() const { return static_cast<int>(shape.size()); }
};

/// A further output of a layer, named after the layer and this suffix.
struct Extra {
  std::string suffix;
  Flow flow;
};

/// Collects one layer's nodes, apart from the model until the layer has proved right.
class Writer {
 public:
  Writer(Name name, Layout layout) : name_(std::move(name)), layout_(layout) {}

  const Name& name() const { return name_; }
  bool is_keras() const { return layout_ == Layout::keras; }

  /// Throws unless the layer has exactly one.
  const Flow& input() const;
  /// The same, in float32 and with at least that rank.
  const Flow& float_input(int least_rank) const;
  int channel_axis(const Flow& x) const { return is_keras() ? x.rank() - 1 : 1; }
  int first_spatial_axis() const { return is_keras() ? 1 : 2; }
  /// x as ONNX's spatial operators take it, and their result as a flow of that shape.
  Name channels_first(const Flow& x);
  Flow from_channels_first(Name y, Shape shape) const;

  Names add_node(std::string_view op, Names operands, Attributes attributes, size_t output_count);
  Name add(std::string_view op, Names operands, Attributes attributes = {}) {
    return add_node(op, std::move(operands), std::move(attributes), 1)[0];
  }
  /// Moves the latest node to Runnel's own domain.
  void use_own_domain();
  Name transpose(const Name& x, const Axes& order);
  Name constant(std::string_view role, Weights weights);
  Name constant(std::string_view role, Value weights);
  Name integers(const Shape& values);
  Name number(float value);
  Name fresh(std::string_view role);

  /// The user's tensor as a constant of that type, to be rearranged with the primitives.
  Value weights(std::string_view role, const layers::Matrix& given,
                DataType type = DataType::float32);
  /// The same, checked to have that shape.
  Value weights(std::string_view role, const layers::Matrix& given, const Shape& shape,
                DataType type = DataType::float32);

  /// Gives a result of the layer its lasting names.
  Flow finish(Flow result, const Name& name);

  std::vector<Flow> inputs, initial_state;
  std::optional<Flow> lengths, attention;
  std::vector<Extra> extras;
  /// The layer's nodes, weights and variables.
  SourceModel part;

 private:
  Name renamed(const Name& tensor, const Name& name);

  Name name_;
  Layout layout_;
  Graph scratch_;
  std::map<std::string, int, std::less<>> uses_;
  bool has_main_node_ = false;
};

inline bool is_given(const layers::Matrix& weights) {
  const auto* dense = std::get_if<Tensor>(&weights);
  return dense == nullptr || dense->shape() != Shape{0};
}
/// Whether two lengths can be the same.
inline bool agree(int64_t first, int64_t second) {
  return first == second || first == open || second == open;
}
/// A length that must be known, since it decides the weights' shape.
int64_t fixed_length(const Flow& x, int axis, std::string_view what);

/// Softmax is along `axis`.
Name activate(Writer& out, const layers::Activation& activation, Name x, int64_t axis = -1,
              DataType type = DataType::float32);
/// Throws on a setting that the function does not have. Gives its slope, or 0 if it has none.
float checked_slope(const layers::Activation& activation);

// elementwise.cpp
Flow write(Writer& out, const layers::Activation& layer);
Flow write(Writer& out, const layers::Softmax& layer);
Flow write(Writer& out, const layers::BatchNorm& layer);
Flow write(Writer& out, const layers::Merge& layer);
Flow write(Writer& out, const layers::Lambda& layer);
// dense.cpp
Flow write(Writer& out, const layers::Dense& layer);
// spatial.cpp
Flow write(Writer& out, const layers::Conv& layer);
Flow write(Writer& out, const layers::Pool& layer);
Flow write(Writer& out, const layers::GlobalPool& layer);
Flow write(Writer& out, const layers::ZeroPadding& layer);
Flow write(Writer& out, const layers::Cropping& layer);
Flow write(Writer& out, const layers::UpSampling& layer);
// shapes.cpp
Flow write(Writer& out, const layers::Flatten& layer);
Flow write(Writer& out, const layers::Reshape& layer);
Flow write(Writer& out, const layers::Permute& layer);
Flow write(Writer& out, const layers::Concatenate& layer);
// recurrent.cpp
Flow write(Writer& out, const layers::Recurrent& layer);
Flow write(Writer& out, const layers::Stack& layer);
Flow write(Writer& out, const layers::Bidirectional& layer);

}  // namespace runnel::builder
