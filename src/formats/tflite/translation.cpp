#include "formats/tflite/translation.h"

#include <algorithm>

#include "formats/tflite/operators.h"
#include "graph/fail.h"
#include "graph/limits.h"

namespace runnel::tflite {
namespace {

const Subgraph& subgraph_numbered(const File& file, int64_t index) {
  if (index < 0 || index >= std::ssize(file.subgraphs)) {
    fail("it refers to subgraph {}, but the file has {}", index, file.subgraphs.size());
  }
  return file.subgraphs[index];
}

const Operator* find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> table;
    for (const Operators family :
         {layer_operators(), recurrent_operators(), elementwise_operators(), reduction_operators(),
          layout_operators(), slicing_operators(), image_operators(), spectrum_operators(),
          control_operators()}) {
      for (const Operator& op : family) table[op.name] = &op;
    }
    return table;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

}  // namespace

Scope::Scope(Translation& translation, GraphBuilder& builder)
    : translation_(translation), builder_(builder), subgraph_(translation.file.subgraphs[0]) {
  const auto reserve = [&](int64_t tensor) {
    if (reserved_.contains(tensor)) return;
    reserved_[tensor] = translation.ledger.claim(subgraph_.tensors[tensor].name);
  };
  std::ranges::for_each(subgraph_.inputs, reserve);
  std::ranges::for_each(subgraph_.outputs, reserve);
  for (int64_t tensor = 0; tensor < std::ssize(subgraph_.tensors); ++tensor) reserve(tensor);
}

Scope::Scope(const Scope& outer, int64_t index, Role role, GraphBuilder& builder)
    : translation_(outer.translation_),
      builder_(builder),
      subgraph_(subgraph_numbered(translation_.file, index)),
      role_(role),
      depth_(outer.depth_ + 1) {
  if (depth_ > limits::nesting) fail("subgraphs nest deeper than the limit of {}", limits::nesting);
}

Name Scope::name_for(int64_t tensor) {
  auto reserved = reserved_.extract(tensor);
  return reserved ? reserved.mapped() : translation_.ledger.claim(subgraph_.tensors[tensor].name);
}

Name Scope::read(int64_t tensor) {
  if (const auto found = values_.find(tensor); found != values_.end()) {
    translation_.ledger.spend(sizeof(Name) + found->second.size());
    return found->second;
  }
  const FileTensor& stated = subgraph_.tensors[tensor];
  if (stated.unsupported_storage) unsupported("{}", stated.unsupported_storage);
  if (!stated.is_constant()) fail("tensor \"{}\" is read before it has a value", stated.name);
  translation_.ledger.spend(stated.data.size());
  Weights weights = stated.weights();
  const Name& name = values_[tensor] = name_for(tensor);
  builder_.graph.initializers.emplace(name, std::move(weights));
  return name;
}

void Scope::write(const std::vector<int64_t>& tensors, const Names& values, size_t first_node) {
  Names computed, names;
  for (size_t index = 0; index < tensors.size(); ++index) {
    const int64_t tensor = tensors[index];
    if (subgraph_.tensors[tensor].is_resource()) {
      values_[tensor] = values[index];
      continue;
    }
    computed.push_back(values[index]);
    names.push_back(values_[tensor] = name_for(tensor));
  }
  builder_.name_results(first_node, computed, names);
}

Names Scope::run(const Names& arguments) {
  if (arguments.size() != subgraph_.inputs.size()) {
    fail("a subgraph takes {} inputs, but is given {}", subgraph_.inputs.size(), arguments.size());
  }
  for (size_t index = 0; index < arguments.size(); ++index) {
    values_[subgraph_.inputs[index]] = arguments[index];
  }
  const std::string prefix = builder_.prefix;
  for (const FileOperator& op : subgraph_.operators) translate(op);
  builder_.prefix = prefix;
  Names results;
  for (const int64_t tensor : subgraph_.outputs) results.push_back(read(tensor));
  return results;
}

void Scope::translate(const FileOperator& op) {
  translation_.ledger.count_node();
  const std::string& name = op.outputs.empty() ? op.name : subgraph_.tensors[op.outputs[0]].name;
  translation_.ledger.spend(name.size() + sizeof(Name) * (op.inputs.size() + op.outputs.size()));
  builder_.prefix = name;
  const size_t first_node = builder_.graph.nodes.size();
  const auto translated = [&] {
    const Operator* known = find_operator(op.name);
    if (!known) return refuse(op, op.name);
    try {
      // As in LiteRT, options that belong to another operator count as none.
      Call call(*this, op, op.options_kind == known->options_kind ? op.options : Table());
      Names results = known->translate(call);
      if (results.size() != op.outputs.size()) {
        fail("it has {} outputs, but gives {}", op.outputs.size(), results.size());
      }
      return results;
    } catch (const UnsupportedError& error) {
      return refuse(op, fmt::format("{} with {}", op.name, error.what()));
    }
  };
  write(op.outputs,
        located([&] { return fmt::format("node \"{}\" ({})", name, op.name); }, translated),
        first_node);
}

/// Leaves a node of another domain, so that `check_supported` lists it with all the others.
Names Scope::refuse(const FileOperator& op, const std::string& feature) {
  Names inputs;
  // The search for unsupported nodes starts from the outputs, and would miss such an operator.
  bool has_side_effects = op.outputs.empty();
  for (const int64_t tensor : op.inputs) {
    if (is_written(tensor)) inputs.push_back(read(tensor));
    has_side_effects |= tensor != omitted && subgraph_.tensors[tensor].is_resource();
  }
  if (has_side_effects) {
    translation_.ledger.spend(feature.size());
    translation_.unreadable.push_back("operator tflite." + feature);
    return builder_.add_with_outputs(op.outputs.size(), "Identity", std::move(inputs));
  }
  Names outputs = builder_.add_with_outputs(op.outputs.size(), feature, std::move(inputs));
  builder_.graph.nodes.back().domain = "tflite";
  return outputs;
}

}  // namespace runnel::tflite
