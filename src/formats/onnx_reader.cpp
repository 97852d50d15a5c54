#include "formats/onnx_reader.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "formats/cell_metadata.h"
#include "formats/foreign_files.h"
#include "formats/onnx_fields.h"
#include "formats/onnx_tensor.h"
#include "formats/onnx_value_info.h"
#include "formats/protobuf.h"
#include "graph/fail.h"
#include "graph/limits.h"
#include "graph/onnx_types.h"

namespace runnel {
namespace {

namespace fields = onnx_fields;
using protobuf::Field;
using protobuf::for_each_field;
using std::string_view;

using Opsets = std::map<string_view, int>;

string_view canonical_domain(string_view domain) { return domain == "ai.onnx" ? "" : domain; }

void read_opset(string_view message, Opsets& opsets) {
  string_view domain;
  int64_t version = 0;
  for_each_field(message, [&](Field& field) {
    if (field.number() == fields::Opset::domain) domain = canonical_domain(field.bytes());
    if (field.number() == fields::Opset::version) version = field.integer();
  });
  opsets[domain] = static_cast<int>(std::clamp<int64_t>(version, 0, INT32_MAX));
}

/// A model-local function. Its body is read afresh at each call, under that call's names.
struct LocalFunction {
  std::vector<string_view> inputs, outputs, nodes, defaults;
  Opsets opsets;
  size_t byte_count = 0;
};
/// Domain, name and overload.
using FunctionKey = std::tuple<string_view, string_view, string_view>;

struct Context;

/// An AttributeProto, and where its names belong. Each use reads it again, so that the limits count
/// a graph that functions hand on as often as it appears.
struct StoredAttribute {
  string_view message;
  const Context* context;
};
using StoredAttributes = std::map<string_view, StoredAttribute>;

/// Where a message is being read: in the model itself, or in one call of a function.
struct Context {
  const Opsets* opsets = nullptr;
  /// Makes the names inside a call unique. Empty outside any function.
  std::string suffix;
  std::string caller;
  std::map<string_view, string_view> arguments;
  StoredAttributes attributes;
};

/// Follows a reference to the calling node's attribute. Leaves an attribute that is already there,
/// which is how a call overrides a default.
void store_attribute(string_view message, const Context& context, StoredAttributes& attributes) {
  string_view name, reference;
  for_each_field(message, [&](Field& field) {
    if (field.number() == fields::Attribute::name) name = field.bytes();
    if (field.number() == fields::Attribute::reference) reference = field.bytes();
  });
  if (reference.empty()) {
    attributes.emplace(name, StoredAttribute{message, &context});
  } else if (const auto given = context.attributes.find(reference);
             given != context.attributes.end()) {
    attributes.emplace(name, given->second);
  }
}

std::map<std::string, std::string> read_provenance(string_view model, string_view graph) {
  std::map<std::string, std::string> found;
  for_each_field(model, [&](Field& field) {
    switch (field.number()) {
      case fields::Model::producer_name: found["producer_name"] = field.bytes(); break;
      case fields::Model::domain: found["domain"] = field.bytes(); break;
      case fields::Model::version: found["version"] = std::to_string(field.integer()); break;
      case fields::Model::description: found["description"] = field.bytes(); break;
    }
  });
  for_each_field(graph, [&](Field& field) {
    if (field.number() == fields::Graph::name) found["graph_name"] = field.bytes();
    if (field.number() == fields::Graph::description) found["graph_description"] = field.bytes();
  });
  return found;
}

class ModelReader {
 public:
  explicit ModelReader(const std::optional<std::filesystem::path>& folder) : folder_(folder) {}

  SourceModel read(string_view message) {
    SourceModel model;
    std::optional<string_view> graph;
    for_each_field(message, [&](Field& field) {
      switch (field.number()) {
        case fields::Model::ir_version: field.integer(); break;
        case fields::Model::graph: graph = field.bytes(); break;
        case fields::Model::opset_import: read_opset(field.bytes(), opsets_); break;
        case fields::Model::metadata: model.metadata.emplace(read_entry(field.bytes())); break;
        case fields::Model::functions: read_function(field.bytes()); break;
      }
    });
    if (!graph) fail("this is not an ONNX model: it holds no graph");
    digest_ = digest_of(message);
    model.graph = read_graph(*graph, Context{&opsets_}, 0);
    model.graph.unreadable = std::move(unreadable_);
    model.digest = digest_;
    model.provenance = read_provenance(message, *graph);
    apply_cell_metadata(model);
    return model;
  }

 private:
  void read_function(string_view message) {
    LocalFunction function{.byte_count = message.size()};
    string_view domain, name, overload;
    for_each_field(message, [&](Field& field) {
      switch (field.number()) {
        case fields::Function::name: name = field.bytes(); break;
        case fields::Function::domain: domain = canonical_domain(field.bytes()); break;
        case fields::Function::overload: overload = field.bytes(); break;
        case fields::Function::input: function.inputs.push_back(field.bytes()); break;
        case fields::Function::output: function.outputs.push_back(field.bytes()); break;
        case fields::Function::node: function.nodes.push_back(field.bytes()); break;
        case fields::Function::default_attribute: function.defaults.push_back(field.bytes()); break;
        case fields::Function::opset_import: read_opset(field.bytes(), function.opsets); break;
      }
    });
    functions_[{domain, name, overload}] = std::move(function);
  }

  SourceGraph read_graph(string_view message, const Context& context, int depth) {
    SourceGraph graph;
    std::vector<DeclaredValue> inputs, outputs;
    for_each_field(message, [&](Field& field) {
      switch (field.number()) {
        case fields::Graph::node: read_node(field.bytes(), context, depth, graph.nodes); break;
        case fields::Graph::initializer: {
          const StoredTensor stored(field.bytes());
          graph.initializers[rename(context, stored.name())] = load(stored);
          break;
        }
        case fields::Graph::input: inputs.push_back(read_value_info(field.bytes())); break;
        case fields::Graph::output: outputs.push_back(read_value_info(field.bytes())); break;
        case fields::Graph::sparse_initializer: {
          const auto stored = StoredSparseTensor::from(field.bytes());
          graph.initializers[rename(context, stored.values.name())] = load(stored);
          break;
        }
      }
    });
    // A body takes its types from its arguments, so only the model's own declarations matter.
    const bool is_model = depth == 0;
    for (DeclaredValue& input : inputs) {
      input.info.name = rename(context, input.info.name);
      if (graph.initializers.contains(input.info.name)) continue;
      if (is_model && !is_foreign("input", input) && !input.has_type) {
        fail("input \"{}\" has no element type", input.info.name);
      }
      graph.inputs.push_back(std::move(input.info));
    }
    for (DeclaredValue& output : outputs) {
      output.info.name = rename(context, output.info.name);
      if (is_model) is_foreign("output", output);
      graph.outputs.push_back(std::move(output.info));
    }
    sort_nodes(graph);
    return graph;
  }

  /// Also records the value as unreadable.
  bool is_foreign(string_view role, const DeclaredValue& value) {
    if (value.foreign_type.empty()) return false;
    unreadable_.push_back(
        fmt::format("type {} ({} \"{}\")", value.foreign_type, role, value.info.name));
    return true;
  }

  void read_node(string_view message, const Context& context, int depth,
                 std::vector<SourceNode>& nodes) {
    if (depth > limits::nesting) {
      fail("graphs and functions nest deeper than the limit of {}", limits::nesting);
    }
    if (++node_count_ > limits::source_nodes) {
      fail("the model has more nodes than the limit of {}", limits::source_nodes);
    }
    SourceNode node;
    string_view overload;
    StoredAttributes attributes;
    for_each_field(message, [&](Field& field) {
      switch (field.number()) {
        case fields::Node::input: node.inputs.push_back(rename(context, field.bytes())); break;
        case fields::Node::output: node.outputs.push_back(rename(context, field.bytes())); break;
        case fields::Node::name: node.name = field.bytes(); break;
        case fields::Node::op_type: node.op = field.bytes(); break;
        case fields::Node::domain: node.domain = canonical_domain(field.bytes()); break;
        case fields::Node::overload: overload = field.bytes(); break;
        case fields::Node::attribute: store_attribute(field.bytes(), context, attributes); break;
      }
    });
    if (!context.caller.empty()) {
      node.name = context.caller + "/" +
                  (node.name.empty() ? fmt::format("{}_{}", node.op, node_count_) : node.name);
      count_inlined(node.name.size());
    }
    const auto function = functions_.find({node.domain, node.op, overload});
    if (function != functions_.end()) {
      return inline_call(node, std::move(attributes), function->second, depth + 1, nodes);
    }
    for (const auto& [name, stored] : attributes) {
      if (stored.context != &context) count_inlined(stored.message.size());
      node.attributes.emplace(name, read_attribute(name, stored, depth));
    }
    node.opset = opset_of(node, context);
    nodes.push_back(std::move(node));
  }

  int opset_of(const SourceNode& node, const Context& context) const {
    for (const Opsets* opsets : {context.opsets, &opsets_}) {
      if (const auto found = opsets->find(node.domain); found != opsets->end())
        return found->second;
    }
    if (node.domain.empty()) fail("the model names no ONNX opset; the file may be truncated");
    return 0;
  }

  void inline_call(const SourceNode& call, StoredAttributes attributes,
                   const LocalFunction& function, int depth, std::vector<SourceNode>& nodes) {
    if (call.inputs.size() > function.inputs.size() ||
        call.outputs.size() > function.outputs.size()) {
      fail("{}: it has more inputs or outputs than the function that it calls", describe(call));
    }
    count_inlined(function.byte_count);
    Context context{&function.opsets, fmt::format("#{}", node_count_), display_name(call)};
    for (size_t index = 0; index < function.inputs.size(); ++index) {
      context.arguments[function.inputs[index]] =
          index < call.inputs.size() ? call.inputs[index] : string_view();
    }
    for (string_view fallback : function.defaults) store_attribute(fallback, context, attributes);
    context.attributes = std::move(attributes);

    for (string_view node : function.nodes) read_node(node, context, depth, nodes);
    for (size_t index = 0; index < call.outputs.size(); ++index) {
      if (call.outputs[index].empty()) continue;
      nodes.push_back({.name = fmt::format("{}/output_{}", context.caller, index),
                       .op = "Identity",
                       .opset = 1,
                       .inputs = {rename(context, function.outputs[index])},
                       .outputs = {call.outputs[index]}});
    }
  }

  Attribute read_attribute(string_view name, const StoredAttribute& stored, int depth) {
    using Kind = fields::AttributeType;
    string_view bytes;
    int64_t kind = Kind::undefined, integer = 0;
    float real = 0;
    std::vector<int64_t> integers;
    std::vector<float> reals;
    std::vector<std::string> texts;
    for_each_field(stored.message, [&](Field& field) {
      switch (field.number()) {
        case fields::Attribute::type: kind = field.integer(); break;
        case fields::Attribute::real: real = field.scalar<float>(); break;
        case fields::Attribute::integer: integer = field.integer(); break;
        case fields::Attribute::text:
        case fields::Attribute::tensor:
        case fields::Attribute::sparse_tensor:
        case fields::Attribute::graph:
          // Some writers set every field, so an empty one must not hide the one in use.
          if (const string_view found = field.bytes(); !found.empty()) bytes = found;
          break;
        case fields::Attribute::reals: field.append_to(reals); break;
        case fields::Attribute::integers: field.append_to(integers); break;
        case fields::Attribute::texts: texts.emplace_back(field.bytes()); break;
      }
    });
    switch (kind) {
      case Kind::undefined: fail("attribute \"{}\" has no type", name);
      case Kind::real: return real;
      case Kind::integer: return integer;
      case Kind::text: return std::string(bytes);
      case Kind::tensor: return load(StoredTensor(bytes));
      case Kind::sparse_tensor: return load(StoredSparseTensor::from(bytes));
      case Kind::graph:
        return std::make_shared<const SourceGraph>(read_graph(bytes, *stored.context, depth + 1));
      case Kind::reals: return reals;
      case Kind::integers: return integers;
      case Kind::texts: return texts;
    }
    unreadable_.push_back(fmt::format("the type of attribute \"{}\"", name));
    return {};
  }

  Weights load(const StoredTensor& stored) {
    const auto place = [&] { return fmt::format("tensor \"{}\"", stored.name()); };
    if (stored.type_code() != 0 && !type_numbered(stored.type_code())) {
      unreadable_.push_back(
          fmt::format("type {} ({})", name_of_type_numbered(stored.type_code()), place()));
      return {};
    }
    return located(place, [&] {
      if ((weight_bytes_ += stored.byte_count()) > limits::weight_bytes) {
        fail("the weights pass the limit of {} GiB", limits::weight_bytes >> 30);
      }
      Weights weights(stored.load(folder_));
      if (stored.is_external()) digest_ = combine(digest_, weights.digest);
      return weights;
    });
  }

  Weights load(const StoredSparseTensor& stored) {
    const size_t refusals = unreadable_.size();
    const Tensor values = load(stored.values).tensor;
    // With no values, the indices may be left out.
    const Tensor indices = stored.indices.type_code() == 0 ? Tensor() : load(stored.indices).tensor;
    if (unreadable_.size() > refusals) return {};
    return located([&] { return fmt::format("sparse tensor \"{}\"", stored.values.name()); },
                   [&] { return Weights(from_indices(stored.shape, indices, values)); });
  }

  std::string rename(const Context& context, string_view name) {
    if (context.suffix.empty() || name.empty()) return std::string(name);
    const auto argument = context.arguments.find(name);
    if (argument == context.arguments.end()) return std::string(name) + context.suffix;
    count_inlined(argument->second.size());
    return std::string(argument->second);
  }

  void count_inlined(size_t bytes) {
    if ((inlined_bytes_ += static_cast<int64_t>(bytes)) > limits::inlined_bytes) {
      fail("the model's functions expand past the limit of {} MiB", limits::inlined_bytes >> 20);
    }
  }

  const std::optional<std::filesystem::path>& folder_;
  Opsets opsets_;
  std::map<FunctionKey, LocalFunction> functions_;
  std::vector<std::string> unreadable_;
  Digest digest_;
  int64_t node_count_ = 0;
  int64_t weight_bytes_ = 0;
  int64_t inlined_bytes_ = 0;
};

void check_names(const SourceGraph& graph) {
  if (graph.outputs.empty()) fail("the model has no outputs");
  std::unordered_set<string_view> inputs;
  for (const TensorInfo& input : graph.inputs) {
    if (!inputs.insert(input.name).second) fail("two inputs are named \"{}\"", input.name);
  }
  const std::vector<string_view> undefined = captured_names(graph);
  if (undefined.empty() || !graph.unreadable.empty()) return;
  for (const SourceNode& node : graph.nodes) {
    if (std::ranges::contains(names_read(node), undefined[0])) {
      fail("{}: it reads \"{}\", which nothing produces", describe(node), undefined[0]);
    }
  }
  fail("nothing produces output \"{}\"", undefined[0]);
}

template <class Read>
auto read_message(string_view what, Read read) {
  try {
    return read();
  } catch (const protobuf::Malformed& malformed) {
    if (malformed.is_truncated) fail("the file is truncated, or is not an ONNX {}", what);
    fail("the file is damaged, or is not an ONNX {}", what);
  }
}

}  // namespace

SourceModel read_onnx(std::span<const std::byte> bytes,
                      const std::optional<std::filesystem::path>& folder) {
  const string_view message = protobuf::as_text(bytes);
  refuse_foreign_file(message);
  SourceModel model = read_message("model", [&] { return ModelReader(folder).read(message); });
  check_names(model.graph);
  return model;
}

Tensor read_onnx_tensor(std::span<const std::byte> bytes) {
  return read_message("tensor", [&] {
    const StoredTensor stored(protobuf::as_text(bytes));
    return located([] { return "ONNX tensor"; }, [&] { return stored.load({}); });
  });
}

}  // namespace runnel
