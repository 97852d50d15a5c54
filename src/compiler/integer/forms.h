// Finds the integers behind real values, and turns real factors into integer ones.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "kernels/params/integer.h"
#include "ops/core/integer.h"
#include "ops/core/quantise.h"

namespace runnel::integer {

using ops::Quantisation;

/// Bounds the recursion through views; real chains are a few nodes long.
constexpr int max_depth = 24;

/// So many products of two bytes cannot overflow 32 bits, and their weights sum exactly in a float.
constexpr int64_t max_terms = 1 << 15;

/// The depth of x's inputs. A concatenation counts for more the more ways it branches, so that a
/// hostile nest of them cannot take exponential time.
int deeper(Value x, int depth);

bool is_view(Value value);
/// Whether x is a view or a concatenation, and a walk at that depth may go on to its inputs.
bool can_look_through(Value x, int depth);

/// What `find(input, depth)` gives for each input of such an x. Empty unless all give something.
template <class Find>
auto look_through(Value x, int depth, Find find) {
  std::vector<typename std::invoke_result_t<Find, Value, int>::value_type> parts;
  if (!can_look_through(x, depth)) return parts;
  const int next = deeper(x, depth);
  for (const Value input : x.node().inputs) {
    auto part = find(input, next);
    if (!part) return decltype(parts)();
    parts.push_back(std::move(*part));
  }
  return parts;
}

/// The node that makes x, built again over `pick` of each part.
template <class Part, class Pick = std::identity>
Value reapplied(Value x, const std::vector<Part>& parts, Pick pick = {}) {
  Values inputs(parts.size());
  std::ranges::transform(parts, inputs.begin(), pick);
  return x.node().op->apply(inputs)[0];
}
/// The same for a node of one input.
Value reapplied(Value value, Value input);

struct Integers {
  Value values;
  Quantisation form;
};
/// If x is dequantised, perhaps then viewed, joined with its like, or padded with a number that the
/// integers hold exactly. With `saturates`, infinite padding will do too, as under a maximum.
std::optional<Integers> integers_behind(Value x, bool saturates = false, int depth = 0);

/// Whole numbers as int8. Uint8 weights less their zero point take nine bits, but span only eight.
struct Bytes {
  Value values;
  /// Null, or int32 that must be added to them. It broadcasts over the axes that are not summed.
  Value offsets;
};
std::optional<Bytes> as_bytes(Value whole_numbers, int depth_rank);

struct IntegerWeights : Bytes {
  /// Float32, and they broadcast over the axes that are not summed.
  Value scales;
};
std::optional<IntegerWeights> integer_weights(Value weights, int depth_rank);

/// What a result must become: a form, and bounds within it.
struct Request {
  Quantisation form;
  int32_t low = form.least();
  int32_t high = form.most();

  /// For a value that is clamped before it meets this request's own bounds.
  Request within(float least, float most) const;
};

/// `extra_bits` of the result's fraction are kept between the two roundings.
kernels::Rescale rescale_by(double factor, int extra_bits = 0);
ops::Rescaling rescaling_by(Graph& graph, const Shape& shape, const std::vector<double>& factors,
                            const Request& request, int extra_bits = 0);
/// Empty if a value is past `limit`.
std::optional<Value> rounded_to_int32(Value reals, double limit);

}  // namespace runnel::integer
