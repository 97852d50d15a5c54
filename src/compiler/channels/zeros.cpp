#include "compiler/channels/zeros.h"

#include <algorithm>
#include <cmath>

#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/view.h"

namespace runnel::channels {
namespace {

/// Weights are a few views, conversions and scales away from the file's tensors.
constexpr int max_nodes_searched = 48;

/// The elements at each position along one axis of a tensor.
template <class T>
struct Slices {
  Slices(std::span<const T> all, const Shape& shape, int axis)
      : elements(all), count(shape[axis]), run(element_count(std::span(shape).subspan(axis + 1))) {}

  T first(int64_t position) const { return elements[position * run]; }
  bool is_uniform(int64_t position) const {
    const auto is_first = [wanted = first(position)](T element) { return element == wanted; };
    for (size_t start = position * run; start < elements.size(); start += count * run) {
      if (!std::ranges::all_of(elements.subspan(start, run), is_first)) return false;
    }
    return true;
  }

  std::span<const T> elements;
  int64_t count, run;
};

/// Zeros may be stored as a zero point, so any uniform slice counts, unless it is one number.
template <class T>
bool has_telling_slice(const Tensor& tensor) {
  const std::span elements(reinterpret_cast<const T*>(tensor.bytes().data()), tensor.size());
  for (int axis = 0; axis < std::ssize(tensor.shape()); ++axis) {
    const Slices<T> slices(elements, tensor.shape(), axis);
    const bool are_numbers = slices.count == std::ssize(elements);
    for (int64_t i = 0; slices.count > 1 && i < slices.count; ++i) {
      if (are_numbers ? slices.first(i) == 0 : slices.is_uniform(i)) return true;
    }
  }
  return false;
}

bool search(Value constant, int& budget) {
  if (constant.size() <= 1 || --budget < 0) return false;
  if (const std::optional<Tensor>& known = constant.node().evaluated[constant.index()]) {
    if (known->type() == DataType::float32) return has_telling_slice<float>(*known);
    if (known->type() == DataType::float16) return has_telling_slice<uint16_t>(*known);
    return size_of(known->type()) == 1 && has_telling_slice<uint8_t>(*known);
  }
  const bool all_count =
      ops::is_map(constant, ops::Function::multiply) || constant.made_by<ops::Concat>() != nullptr;
  const Values& inputs = constant.node().inputs;
  return std::any_of(inputs.begin(),
                     all_count || inputs.empty() ? inputs.end() : inputs.begin() + 1,
                     [&](Value input) { return search(input, budget); });
}

template <class T>
std::vector<double> numbers_of(const Tensor& tensor, int axis) {
  const Slices<T> slices(tensor.values<T>(), tensor.shape(), axis);
  std::vector<double> numbers(slices.count);
  for (int64_t i = 0; i < slices.count; ++i)
    numbers[i] = slices.is_uniform(i) ? static_cast<double>(slices.first(i)) : NAN;
  return numbers;
}

}  // namespace

bool may_have_zero_slices(Value weights) {
  int budget = max_nodes_searched;
  return search(weights, budget);
}

std::vector<bool> zero_slices(Value weights, int axis) {
  std::vector<bool> zeros(weights.dim(axis));
  if (!may_have_zero_slices(weights)) return zeros;
  const std::vector<double> numbers = uniform_slices(weights, axis);
  std::transform(numbers.begin(), numbers.end(), zeros.begin(),
                 [](double number) { return number == 0; });
  return zeros;
}

std::vector<double> uniform_slices(Value constant, int axis) {
  const Tensor tensor = ops::evaluate(constant);
  return tensor.type() == DataType::int8 ? numbers_of<int8_t>(tensor, axis)
                                         : numbers_of<float>(tensor, axis);
}

}  // namespace runnel::channels
