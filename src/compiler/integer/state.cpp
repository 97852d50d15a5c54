#include <algorithm>
#include <unordered_map>

#include "compiler/integer/forms.h"
#include "compiler/passes.h"
#include "compiler/rewrite.h"
#include "ops/core/constant.h"
#include "ops/core/view.h"

namespace runnel {
namespace integer {
namespace {

/// A tensor whose parts may be in different forms, as an LSTM's two states are when stacked.
struct Mixed {
  Value integers;
  /// A constant of the same shape: each element's place in the list of forms.
  Value forms;
};

int place_of(const Quantisation& form, std::vector<Quantisation>& forms) {
  if (!std::ranges::contains(forms, form)) forms.push_back(form);
  return static_cast<int>(std::ranges::find(forms, form) - forms.begin());
}

std::optional<Mixed> written_integers(Value x, std::vector<Quantisation>& forms, int depth = 0) {
  if (const auto* op = x.made_by<ops::Dequantise>()) {
    const int place = place_of(op->quantisation, forms);
    if (op->quantisation.type != forms[0].type) return {};
    return Mixed{x.input(), ops::filled(x.graph(), DataType::float32, x.shape(), place)};
  }
  const auto parts = look_through(
      x, depth, [&](Value part, int next) { return written_integers(part, forms, next); });
  if (parts.empty()) return {};
  return Mixed{reapplied(x, parts, &Mixed::integers), reapplied(x, parts, &Mixed::forms)};
}

Tensor zero_points_of(const Mixed& mixed, const std::vector<Quantisation>& forms) {
  std::vector<int64_t> points = ops::evaluate_integers(mixed.forms);
  for (int64_t& point : points) point = forms[point].zero_point;
  return Tensor::of(mixed.forms.shape(), points).cast(forms[0].type);
}

/// Retypes the state if it is only ever read by quantising each part as it was dequantised. Returns
/// the integers that then stand for zeros, unless they are zeros too.
std::optional<Tensor> keep_in_integers(Graph& graph, size_t input, size_t output) {
  std::vector<Quantisation> forms;
  const std::optional<Mixed> written = written_integers(graph.outputs[output].value, forms);
  const NamedValue real = graph.inputs[input];
  if (!written || written->integers.shape() != real.value.shape()) return {};
  const Value integers = graph.add_input(real.name, forms[0].type, real.value.shape());
  graph.inputs.pop_back();

  std::unordered_map<int, Mixed> views = {{real.value.id(), {integers, written->forms}}};
  Replacements replacements;
  for (Node* node : graph.live_nodes()) {
    const auto is_state = [&](Value value) { return value && views.contains(value.id()); };
    if (std::ranges::none_of(node->inputs, is_state)) continue;
    const auto* op = node->as<ops::Quantise>();
    if (op == nullptr && !is_view(node->output())) return {};
    const Mixed read = views.at(node->inputs[0].id());
    if (op == nullptr) {
      views[node->first_id] = {reapplied(node->output(), read.integers),
                               reapplied(node->output(), read.forms)};
    } else if (ops::uniform_number(read.forms) == place_of(op->quantisation, forms)) {
      replacements[node->first_id] = read.integers;
    } else {
      return {};
    }
  }
  if (std::ranges::any_of(graph.outputs,
                          [&](const NamedValue& each) { return views.contains(each.value.id()); }))
    return {};
  graph.inputs[input].value = integers;
  graph.outputs[output].value = written->integers;
  replace(graph, replacements);
  if (std::ranges::count(forms, 0, &Quantisation::zero_point) == std::ssize(forms)) return {};
  return zero_points_of(*written, forms);
}

}  // namespace
}  // namespace integer

InitialState keep_state_in_integers(Graph& graph, const std::map<std::string, std::string>& state) {
  const auto position = [](const std::vector<NamedValue>& values, const std::string& name) {
    return std::ranges::find(values, name, &NamedValue::name) - values.begin();
  };
  InitialState initial;
  for (const auto& [input, output] : state) {
    // Its other inputs would still be float.
    if (std::ranges::count(state, output, [](const auto& pair) { return pair.second; }) > 1)
      continue;
    const std::optional<Tensor> zeros = integer::keep_in_integers(
        graph, position(graph.inputs, input), position(graph.outputs, output));
    if (zeros) initial.emplace(input, *zeros);
  }
  return initial;
}

}  // namespace runnel
