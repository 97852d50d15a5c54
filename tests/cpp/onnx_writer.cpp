// The numbers are the field numbers of onnx.proto.
#include "onnx_writer.h"

#include <protozero/pbf_writer.hpp>

namespace runnel::testing {
namespace {

using protozero::pbf_writer;

void add_value_info(pbf_writer info, const std::string& name, const Shape& shape, DataType type) {
  std::string dimensions;
  for (const int64_t size : shape) {
    pbf_writer list(dimensions);
    pbf_writer dimension(list, 1);
    size < 0 ? dimension.add_string(2, "open") : dimension.add_int64(1, size);
  }
  info.add_string(1, name);
  pbf_writer any_type(info, 2);
  pbf_writer tensor_type(any_type, 1);
  tensor_type.add_int32(1, static_cast<int>(type));
  tensor_type.add_message(2, dimensions);
}

}  // namespace

void OnnxWriter::input(const std::string& name, const Shape& shape, DataType type) {
  pbf_writer graph(graph_);
  add_value_info({graph, 11}, name, shape, type);
}

void OnnxWriter::output(const std::string& name, const Shape& shape) {
  pbf_writer graph(graph_);
  add_value_info({graph, 12}, name, shape, DataType::float32);
}

void OnnxWriter::weights(const std::string& name, const Tensor& tensor) {
  pbf_writer graph(graph_);
  pbf_writer initializer(graph, 5);
  for (const int64_t size : tensor.shape()) initializer.add_int64(1, size);
  initializer.add_int32(2, static_cast<int>(tensor.type()));
  initializer.add_string(8, name);
  initializer.add_bytes(9, static_cast<const char*>(tensor.view().data), tensor.bytes().size());
}

void OnnxWriter::node(const std::string& op, const Names& inputs, const Names& outputs,
                      const std::map<std::string, int64_t>& attributes) {
  constexpr int integer_attribute = 2;
  pbf_writer graph(graph_);
  pbf_writer node(graph, 1);
  for (const std::string& name : inputs) node.add_string(1, name);
  for (const std::string& name : outputs) node.add_string(2, name);
  node.add_string(3, op + "_" + outputs.back());
  node.add_string(4, op);
  for (const auto& [name, value] : attributes) {
    pbf_writer attribute(node, 5);
    attribute.add_string(1, name);
    attribute.add_int64(3, value);
    attribute.add_int32(20, integer_attribute);
  }
}

Bytes OnnxWriter::model(const std::map<std::string, std::string>& metadata) const {
  constexpr int ir_version = 8;
  constexpr int opset = 17;
  std::string encoded;
  pbf_writer model(encoded);
  model.add_int64(1, ir_version);
  model.add_message(7, graph_);
  pbf_writer(model, 8).add_int64(2, opset);
  for (const auto& [key, value] : metadata) {
    pbf_writer entry(model, 14);
    entry.add_string(1, key);
    entry.add_string(2, value);
  }
  const auto bytes = std::as_bytes(std::span(encoded));
  return {bytes.begin(), bytes.end()};
}

}  // namespace runnel::testing
