#include "formats/onnx_writer.h"

#include <protozero/pbf_writer.hpp>

#include <algorithm>

#include "formats/cell_metadata.h"
#include "formats/onnx_fields.h"
#include "graph/fail.h"
#include "graph/limits.h"
#include "runnel/model.h"

namespace runnel {
namespace {

namespace fields = onnx_fields;
using protozero::pbf_writer;
using UsedOpsets = std::map<std::string, int>;

/// For a model that has none of ONNX's own operators.
constexpr int default_opset = 13;

/// Runtimes refuse an IR version newer than they know, so this is the oldest that has the opset.
int64_t ir_version_for(int opset) {
  constexpr std::pair<int, int64_t> first_opset_of_version[] = {{25, 13}, {24, 12}, {23, 11},
                                                                {21, 10}, {19, 9},  {15, 8}};
  for (const auto& [first, version] : first_opset_of_version) {
    if (opset >= first) return version;
  }
  return 7;
}

void collect_opsets(const SourceGraph& graph, UsedOpsets& opsets) {
  for (const SourceNode& node : graph.nodes) {
    for (const SourceGraph* body : bodies_of(node)) collect_opsets(*body, opsets);
    // Identity means the same in every opset, and inlining a function adds it with the first.
    if (node.domain.empty() && node.op == "Identity") continue;
    const int version = std::max(node.opset, 1);
    const int stated = opsets.try_emplace(node.domain, version).first->second;
    if (stated != version) {
      unsupported("{} needs opset {}, but other nodes need {}, and a file can state only one",
                  describe(node), version, stated);
    }
  }
}

void check_size(size_t bytes) {
  if (bytes > limits::file_bytes) {
    unsupported("the model is larger than the 2 GiB that one ONNX file can hold");
  }
}

void write_tensor(pbf_writer message, const std::string& name, const Tensor& tensor) {
  for (const int64_t size : tensor.shape()) message.add_int64(fields::Tensor::dims, size);
  message.add_int32(fields::Tensor::data_type, static_cast<int>(tensor.type()));
  message.add_string(fields::Tensor::name, name);
  check_size(tensor.bytes().size());
  message.add_bytes(fields::Tensor::raw_data, reinterpret_cast<const char*>(tensor.bytes().data()),
                    tensor.bytes().size());
}

void write_sparse(pbf_writer message, const std::string& name, const SparseTensor& sparse) {
  Tensor indices = Tensor::uninitialised(DataType::int64, sparse.values.shape());
  std::ranges::copy(sparse.positions, indices.values<int64_t>().begin());
  write_tensor({message, fields::SparseTensor::values}, name, sparse.values);
  write_tensor({message, fields::SparseTensor::indices}, "", indices);
  for (const int64_t size : sparse.shape) message.add_int64(fields::SparseTensor::dims, size);
}

/// Apart from its parent, since protozero drops a nested message that stays empty, and here that
/// means a scalar or an open dimension.
std::string encoded_shape(const TensorInfo& info) {
  std::string shape;
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    std::string dimension;
    if (info.shape[axis] >= 0) {
      pbf_writer(dimension).add_int64(fields::Dimension::value, info.shape[axis]);
    } else if (axis < info.dimension_names.size() && !info.dimension_names[axis].empty()) {
      pbf_writer(dimension).add_string(fields::Dimension::name, info.dimension_names[axis]);
    }
    pbf_writer(shape).add_message(fields::Shape::dimension, dimension);
  }
  return shape;
}

void write_value_info(pbf_writer message, const TensorInfo& info, bool may_be_inferred) {
  message.add_string(fields::ValueInfo::name, info.name);
  // This is also how a value with no declared type is read.
  if (may_be_inferred && info.type == DataType::float32 && !info.has_rank) return;
  pbf_writer type(message, fields::ValueInfo::type);
  pbf_writer tensor(type, fields::Type::tensor);
  tensor.add_int32(fields::TensorType::element_type, static_cast<int>(info.type));
  if (info.has_rank) tensor.add_message(fields::TensorType::shape, encoded_shape(info));
}

void write_graph(pbf_writer message, const std::string& name, const SourceGraph& graph,
                 bool is_body);

/// Each overload writes one kind of attribute, and returns that kind.
struct AttributeWriter {
  using Field = fields::Attribute;
  using Kind = fields::AttributeType;

  int operator()(int64_t integer) {
    message.add_int64(Field::integer, integer);
    return Kind::integer;
  }
  int operator()(float real) {
    message.add_float(Field::real, real);
    return Kind::real;
  }
  int operator()(const std::string& text) {
    message.add_string(Field::text, text);
    return Kind::text;
  }
  int operator()(const Weights& weights) {
    if (weights.sparse) {
      write_sparse({message, Field::sparse_tensor}, name, *weights.sparse);
      return Kind::sparse_tensor;
    }
    write_tensor({message, Field::tensor}, name, weights.tensor);
    return Kind::tensor;
  }
  int operator()(const std::shared_ptr<const SourceGraph>& body) {
    write_graph({message, Field::graph}, name, *body, true);
    return Kind::graph;
  }
  int operator()(const std::vector<int64_t>& integers) {
    for (const int64_t integer : integers) message.add_int64(Field::integers, integer);
    return Kind::integers;
  }
  int operator()(const std::vector<float>& reals) {
    for (const float real : reals) message.add_float(Field::reals, real);
    return Kind::reals;
  }
  int operator()(const std::vector<std::string>& texts) {
    for (const std::string& text : texts) message.add_string(Field::texts, text);
    return Kind::texts;
  }

  pbf_writer& message;
  const std::string& name;
};

void write_node(pbf_writer message, const SourceNode& node) {
  for (const std::string& input : node.inputs) message.add_string(fields::Node::input, input);
  for (const std::string& output : node.outputs) message.add_string(fields::Node::output, output);
  if (!node.name.empty()) message.add_string(fields::Node::name, node.name);
  message.add_string(fields::Node::op_type, node.op);
  for (const auto& [name, value] : node.attributes) {
    if (is_kept_in_metadata(name)) continue;
    pbf_writer attribute(message, fields::Node::attribute);
    attribute.add_string(fields::Attribute::name, name);
    const int kind = std::visit(AttributeWriter{attribute, name}, value);
    attribute.add_int32(fields::Attribute::type, kind);
  }
  if (!node.domain.empty()) message.add_string(fields::Node::domain, node.domain);
}

void write_graph(pbf_writer message, const std::string& name, const SourceGraph& graph,
                 bool is_body) {
  if (!graph.unreadable.empty()) unsupported("Runnel cannot write {}", graph.unreadable.front());
  for (const SourceNode& node : graph.nodes) write_node({message, fields::Graph::node}, node);
  message.add_string(fields::Graph::name, name);
  for (const auto& [tensor_name, weights] : graph.initializers) {
    if (weights.sparse) {
      write_sparse({message, fields::Graph::sparse_initializer}, tensor_name, *weights.sparse);
    } else {
      write_tensor({message, fields::Graph::initializer}, tensor_name, weights.tensor);
    }
  }
  for (const TensorInfo& input : graph.inputs) {
    write_value_info({message, fields::Graph::input}, input, is_body);
  }
  for (const TensorInfo& output : graph.outputs) {
    write_value_info({message, fields::Graph::output}, output, true);
  }
}

}  // namespace

void refuse_sequences_in_bodies(const SourceGraph& graph) {
  for (const SourceNode& node : graph.nodes) {
    for (const SourceGraph* body : bodies_of(node)) {
      const auto is_on_sequences = [](const SourceNode& inner) {
        return inner.op.starts_with("Sequence");
      };
      if (std::ranges::any_of(body->nodes, is_on_sequences)) {
        unsupported("{}: a body that works on sequences cannot be written to a file",
                    describe(node));
      }
      refuse_sequences_in_bodies(*body);
    }
  }
}

std::vector<std::byte> write_onnx(const SourceModel& model) {
  refuse_sequences_in_bodies(model.graph);
  UsedOpsets opsets;
  collect_opsets(model.graph, opsets);
  const int own_opset = opsets.try_emplace("", default_opset).first->second;

  std::string encoded;
  pbf_writer message(encoded);
  message.add_int64(fields::Model::ir_version, ir_version_for(own_opset));
  message.add_string(fields::Model::producer_name, "runnel");
  message.add_string(fields::Model::producer_version, version());
  write_graph({message, fields::Model::graph}, "model", model.graph, false);
  for (const auto& [domain, number] : opsets) {
    pbf_writer opset(message, fields::Model::opset_import);
    opset.add_string(fields::Opset::domain, domain);
    opset.add_int64(fields::Opset::version, number);
  }
  for (const auto& [key, value] : metadata_with_cells(model)) {
    pbf_writer entry(message, fields::Model::metadata);
    entry.add_string(fields::Entry::key, key);
    entry.add_string(fields::Entry::value, value);
  }
  check_size(encoded.size());
  const auto bytes = std::as_bytes(std::span(encoded));
  return {bytes.begin(), bytes.end()};
}

}  // namespace runnel
