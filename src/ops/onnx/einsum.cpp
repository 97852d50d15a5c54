#include <algorithm>
#include <string>

#include "graph/text.h"
#include "ops/onnx/compose.h"
#include "ops/onnx/matrix.h"

namespace runnel::onnx {
namespace {

/// The labels that stand for the axes of an ellipsis, which are aligned at its right end.
constexpr std::string_view ellipsis_labels = "01234567";
static_assert(ellipsis_labels.size() == max_rank);

/// A tensor with one label for each axis.
struct Term {
  Value value;
  std::string labels;
};

/// The labels, each once, that satisfy `keep`.
template <class Keep>
std::string labels_where(std::string_view labels, Keep keep) {
  std::string kept;
  for (char label : labels) {
    if (keep(label) && !kept.contains(label)) kept += label;
  }
  return kept;
}

/// The labels of one term of the equation, with `ellipsis` in place of its "...".
std::string spell_out(std::string_view term, std::string_view ellipsis) {
  std::string labels(term);
  const size_t dots = labels.find("...");
  if (dots != labels.npos) labels.erase(dots, 3);
  for (char label : labels) {
    const bool is_letter = (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z');
    if (!is_letter) fail("term \"{}\" of the equation is malformed", term);
  }
  return dots == labels.npos ? labels : labels.insert(dots, ellipsis);
}

/// Takes the diagonal wherever a label repeats.
Term without_repeats(Term term) {
  for (int first = 0; first < term.value.rank(); ++first) {
    const char label = term.labels[first];
    for (size_t second; (second = term.labels.find(label, first + 1)) != term.labels.npos;) {
      const int64_t length = term.value.dim(first);
      if (term.value.shape()[second] != length) {
        fail("label '{}' names axes of different lengths in {}", label,
             to_string(term.value.shape()));
      }
      const Value square = move_axis(term.value, static_cast<int>(second), first + 1);
      term.value = slice(merge_axes(square, first, first + 2), first, 0, length, length + 1);
      term.labels.erase(second, 1);
    }
  }
  return term;
}

Term labelled(Value operand, std::string_view term) {
  const int unnamed = operand.rank() - static_cast<int>(spell_out(term, "").size());
  const std::string labels =
      spell_out(term, ellipsis_labels.substr(max_rank - std::clamp(unnamed, 0, max_rank)));
  if (std::ssize(labels) != operand.rank()) {
    fail("term \"{}\" of the equation does not fit shape {}", term, to_string(operand.shape()));
  }
  return without_repeats({operand, labels});
}

/// The term with exactly these axes: those it lacks have length 1, and its others are summed.
Value arranged(const Term& term, std::string_view labels) {
  Axes order, summed;
  Shape shape;
  for (char label : labels) {
    const size_t axis = term.labels.find(label);
    if (axis != term.labels.npos) order.push_back(static_cast<int>(axis));
    shape.push_back(axis == term.labels.npos ? 1 : term.value.shape()[axis]);
  }
  for (int axis = 0; axis < term.value.rank(); ++axis) {
    if (!labels.contains(term.labels[axis])) summed.push_back(axis);
  }
  order.append_range(summed);
  const Value x = summed.empty() ? term.value : reduce(Reduction::sum, term.value, summed);
  return reshape(transpose(x, std::move(order)), std::move(shape));
}

/// Multiplies two terms, and sums over every label that is not `needed`.
Term contracted(const Term& left, const Term& right, std::string_view needed) {
  const std::string kept = labels_where(needed, [&](char label) {
    return left.labels.contains(label) || right.labels.contains(label);
  });
  // An axis of length 1 broadcasts, so its partner is summed on its own.
  const std::string depth = labels_where(left.labels, [&](char label) {
    if (needed.contains(label) || !right.labels.contains(label)) return false;
    return left.value.shape()[left.labels.find(label)] != 1 &&
           right.value.shape()[right.labels.find(label)] != 1;
  });
  const Value a = arranged(left, kept + depth), b = arranged(right, kept + depth);
  return {depth.empty() ? a * b : product(a, b, static_cast<int>(depth.size())), kept};
}

}  // namespace

Value einsum(std::string_view equation, const Values& operands) {
  std::string compact(equation);
  std::erase(compact, ' ');
  const size_t arrow = compact.find("->");
  const std::string inputs = compact.substr(0, arrow);
  const std::vector<std::string_view> written = split_text(inputs, ',');
  if (written.size() != operands.size()) {
    fail("equation \"{}\" has {} terms for {} inputs", equation, written.size(), operands.size());
  }

  std::vector<Term> terms;
  std::string all;
  for (size_t index = 0; index < operands.size(); ++index) {
    all += terms.emplace_back(labelled(operands[index], written[index])).labels;
  }
  const std::string ellipsis =
      labels_where(ellipsis_labels, [&](char label) { return all.contains(label); });
  std::string output;
  if (arrow == compact.npos) {
    output = labels_where(all, [&](char label) { return std::ranges::count(inputs, label) == 1; });
    std::ranges::sort(output);
    output.insert(0, ellipsis);
  } else {
    output = spell_out(compact.substr(arrow + 2), ellipsis);
  }
  if (labels_where(output, [&](char label) { return all.contains(label); }) != output) {
    fail("the output of equation \"{}\" repeats a label, or has one that no input has", equation);
  }

  Term result = terms[0];
  size_t consumed = result.labels.size();
  for (size_t index = 1; index < terms.size(); ++index) {
    consumed += terms[index].labels.size();
    result = contracted(result, terms[index], output + all.substr(consumed));
  }
  return arranged(result, output);
}

}  // namespace runnel::onnx
