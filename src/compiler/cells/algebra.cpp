#include "compiler/cells/algebra.h"

#include <algorithm>
#include <cmath>

#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/product.h"

namespace runnel::cells {
namespace {

using kernels::ActivationKind;
using ops::Function;
using ops::is_map;

/// No cell's expression has more nodes; this keeps matching linear in the size of the graph.
constexpr int max_expression_nodes = 24;
constexpr size_t max_monomials = 8;

std::optional<double> second_number(Value value) {
  return value.node().inputs.size() == 2 ? ops::uniform_number(value.input(1)) : std::nullopt;
}

/// The factor, if the value is its first input times a constant number.
std::optional<double> scale_of(Value value) {
  if (is_map(value, Function::negate)) return -1;
  const bool divides = is_map(value, Function::divide);
  if (!divides && !is_map(value, Function::multiply)) return {};
  const std::optional<double> number = second_number(value);
  if (!number || *number == 0 || !std::isfinite(*number)) return {};
  return divides ? 1 / *number : *number;
}

/// The sign of its second input, if the value is a sum or a difference.
std::optional<double> sign_of(Value value) {
  if (is_map(value, Function::add)) return 1;
  if (is_map(value, Function::subtract)) return -1;
  return {};
}

/// The terms, if the piece is part of a dense layer's output.
std::optional<std::vector<Term>> product_terms(const Piece& piece, double scale) {
  const auto* product = piece.source.made_by<ops::Product>();
  if (product == nullptr || product->depth_rank != 1) return {};
  const Value input = piece.source.input(0);
  const Value weights = piece.source.input(1);
  const int64_t depth = weights.dim(-1);
  const int64_t outputs = weights.size() / depth;
  if (!weights.is_constant() || weights.rank() < 2 || weights.dim(-2) != outputs) return {};
  if (input.size() / depth * outputs != piece.source.size()) return {};
  const int64_t first_row = piece.offset % outputs;
  if (piece.row_stride % outputs != 0 || first_row + piece.columns > outputs) return {};

  std::vector<Term> terms;
  int64_t column = 0;
  const Piece rows = {input, piece.offset / outputs * depth, piece.row_stride / outputs * depth,
                      piece.rows, depth};
  for (const Piece& part : split_columns(resolved(rows))) {
    terms.push_back({part, {weights, depth, first_row, column, part.columns, scale}});
    column += part.columns;
  }
  return terms;
}

bool add_affine(Affine& sum, const std::optional<Piece>& found, double scale, int& budget) {
  if (!found || --budget < 0) return false;
  const Piece& piece = *found;
  if (const auto row = constant_row(piece)) {
    for (size_t i = 0; i < row->size(); ++i) sum.bias[i] += static_cast<float>(scale * (*row)[i]);
    return true;
  }
  if (piece.source.is_constant()) return false;
  if (const auto sign = sign_of(piece.source)) {
    return add_affine(sum, operand_of(piece, 0), scale, budget) &&
           add_affine(sum, operand_of(piece, 1), scale * *sign, budget);
  }
  if (const auto factor = scale_of(piece.source)) {
    // A gate times a bias that happens to be one number stays whole, as any other such product
    // does.
    Affine scaled = sum;
    if (add_affine(scaled, operand_of(piece, 0), scale * *factor, budget)) {
      sum = std::move(scaled);
      return true;
    }
  }
  if (const auto terms = product_terms(piece, scale)) {
    sum.terms.append_range(*terms);
    return true;
  }
  sum.others.push_back(piece);
  return scale == 1;
}

struct Clamp {
  Piece input;
  double high;
};

/// min(max(x, 0), high), nested either way.
std::optional<Clamp> unit_clamp(const Piece& piece) {
  const bool min_outside = is_map(piece.source, Function::min);
  if (piece.source.is_constant() || (!min_outside && !is_map(piece.source, Function::max)))
    return {};
  const std::optional<Piece> inner = operand_of(piece, 0);
  if (!inner || !is_map(inner->source, min_outside ? Function::max : Function::min)) return {};
  const std::optional<double> high = second_number(min_outside ? piece.source : inner->source);
  const std::optional<Piece> input = operand_of(*inner, 0);
  if (second_number(min_outside ? inner->source : piece.source) != 0.0 || !high || !(*high > 0) ||
      std::isinf(*high) || !input)
    return {};
  return Clamp{*input, *high};
}

void add_monomial(Polynomial& sum, Monomial added) {
  const auto like = std::ranges::find_if(sum, [&](const Monomial& monomial) {
    return std::ranges::is_permutation(monomial.atoms, added.atoms);
  });
  if (like == sum.end()) {
    if (added.coefficient != 0) sum.push_back(std::move(added));
  } else if ((like->coefficient += added.coefficient) == 0) {
    sum.erase(like);
  }
}

class Expander {
 public:
  explicit Expander(const UseCounts& uses) : uses_(uses) {}
  bool failed() const { return budget_ < 0; }

  Polynomial expand(const std::optional<Piece>& found, bool is_root = false) {
    if (!found || --budget_ < 0) return fail();
    const Piece& piece = *found;
    if (piece.source.is_constant()) {
      const std::optional<double> number = ops::uniform_number(piece.source);
      return number == 0.0 ? Polynomial()
             : number      ? Polynomial{{*number}}
                           : Polynomial{{1, {piece}}};
    }
    if (const auto factor = scale_of(piece.source))
      return multiply(expand(operand_of(piece, 0)), {{*factor}});
    if (const auto clamp = unit_clamp(piece)) return {{clamp->high, {piece}}};
    const std::optional<double> sign = sign_of(piece.source);
    if ((!sign && !is_map(piece.source, Function::multiply)) ||
        !(is_root || uses_.is_exclusive(piece.source)) || hold_form(piece.source)) {
      return {{1, {piece}}};
    }
    Polynomial first = expand(operand_of(piece, 0));
    const Polynomial second = expand(operand_of(piece, 1));
    if (!sign) return multiply(first, second);
    for (const Monomial& monomial : second)
      add_monomial(first, {*sign * monomial.coefficient, monomial.atoms});
    return first;
  }

 private:
  Polynomial fail() {
    budget_ = -1;
    return {};
  }

  Polynomial multiply(const Polynomial& first, const Polynomial& second) {
    if (first.size() * second.size() > max_monomials) return fail();
    Polynomial product;
    for (const Monomial& left : first) {
      for (const Monomial& right : second) {
        Monomial both = {left.coefficient * right.coefficient, left.atoms};
        both.atoms.append_range(right.atoms);
        add_monomial(product, std::move(both));
      }
    }
    return product;
  }

  const UseCounts& uses_;
  int budget_ = max_expression_nodes;
};

}  // namespace

Value Block::matrix(int64_t rows) const {
  const Value all = ops::reshape(weights, {weights.size() / row_length, row_length});
  const Value block = ops::slice(ops::slice(all, 0, first_row, rows), 1, first_column, columns);
  return scale == 1 ? block : ops::map(Function::multiply, block, scale);
}

std::optional<Affine> affine_form(const Piece& piece) {
  Affine sum{std::vector<float>(piece.columns)};
  int budget = max_expression_nodes;
  if (!add_affine(sum, piece, 1, budget)) return {};
  return sum;
}

std::optional<Gate> gate_form(const Piece& atom) {
  if (atom.source.is_constant()) return {};
  kernels::Activation activation;
  std::optional<Piece> input;
  if (const auto clamp = unit_clamp(atom)) {
    activation = {ActivationKind::hard_sigmoid, static_cast<float>(1 / clamp->high)};
    input = clamp->input;
  } else if (is_map(atom.source, Function::sigmoid)) {
    activation.kind = ActivationKind::sigmoid;
  } else if (is_map(atom.source, Function::max) && second_number(atom.source) == 0.0) {
    activation.kind = ActivationKind::relu;
  } else if (!is_map(atom.source, Function::tanh)) {
    return {};
  }
  if (!input) input = operand_of(atom, 0);
  std::optional<Affine> sum = input ? affine_form(*input) : std::nullopt;
  if (!sum) return {};
  return Gate{activation, std::move(*sum)};
}

std::optional<Hold> hold_form(Value value) {
  const auto behind_reshape = [](Value x) {
    return x.made_by<ops::Reshape>() != nullptr ? x.input() : x;
  };
  // Of x * float(mask), the mask and x.
  const auto masked = [&](Value product) -> std::pair<Value, Value> {
    for (size_t i = 0; i < 2 && is_map(product, Function::multiply); ++i) {
      const Value factor = behind_reshape(product.input(i));
      const bool is_mask =
          factor.made_by<ops::Cast>() != nullptr && factor.input().type() == DataType::boolean;
      if (is_mask && product.input(i).dim(-1) == 1)
        return {behind_reshape(factor.input()), product.input(1 - i)};
    }
    return {};
  };
  if (value.rank() == 0) return {};
  std::optional<Hold> hold;
  if (is_map(value, Function::select) && value.input().dim(-1) == 1)
    hold = {value.input(0), value.input(1), value.input(2)};
  for (size_t i = 0; i < 2 && is_map(value, Function::add); ++i) {
    const auto [mask, taken] = masked(value.input(i));
    const auto [inverse, old] = masked(value.input(1 - i));
    if (mask && inverse && is_map(inverse, Function::equal) && second_number(inverse) == 0.0 &&
        behind_reshape(inverse.input()) == mask) {
      hold = {mask, taken, old};
    }
  }
  if (!hold || hold->taken.shape() != value.shape() ||
      hold->mask.size() != value.size() / value.dim(-1))
    return {};
  return Hold{hold->mask, hold->taken, ops::broadcast(hold->old, value.shape())};
}

Polynomial polynomial_form(const Piece& piece, const UseCounts& uses) {
  Expander expander(uses);
  Polynomial result = expander.expand(piece, true);
  return expander.failed() ? Polynomial() : result;
}

bool is_rescaled(const Piece& atom) {
  const std::optional<Clamp> clamp = unit_clamp(atom);
  return clamp && clamp->high != 1;
}

bool is_about(double value, double expected) {
  return std::abs(value - expected) <= 2e-7 * std::max(1.0, std::abs(expected));
}

}  // namespace runnel::cells
