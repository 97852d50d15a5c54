#include "quantize/samples.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "graph/fail.h"
#include "graph/shape.h"

namespace runnel::quantiser {
namespace {

constexpr const char* reset_array = "reset";

/// What follows the samples' axis is the input's shape, with or without a batch axis of 1.
Shape sample_shape(const TensorInfo& input, const Shape& array) {
  Shape rest(array.begin() + 1, array.end());
  if (input.has_rank && fits(rest, input)) return rest;
  for (size_t axis = 0; axis <= rest.size(); ++axis) {
    Shape batched = rest;
    batched.insert(batched.begin() + static_cast<int>(axis), 1);
    if (fits(batched, input)) return batched;
  }
  Shape wanted = input.shape;
  const bool has_larger_batch = !wanted.empty() && fits(with_size(array, 0, wanted[0]), input);
  if (!wanted.empty() && (wanted[0] == 1 || wanted[0] < 0)) wanted.erase(wanted.begin());
  fail(
      "array \"{}\" has shape {}, but the input is {}, so each sample along the first axis must be "
      "{}{}",
      input.name, to_string(array), to_string(input.shape), to_string(wanted),
      has_larger_batch ? "; if its first axis is a batch, export the model with a batch of 1" : "");
}

[[noreturn]] void refuse_missing(const std::string& input, const Tensors& data) {
  std::string names;
  for (const auto& [name, array] : data)
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", name);
  fail(
      "the data has no array for input \"{}\" (it has {}); add one, or give the input with state "
      "(--state) or constants (--const)",
      input, names.empty() ? "none" : names);
}

}  // namespace

Tensor converted_array(const std::string& name, const Tensor& array, DataType type) {
  Tensor converted = array.type() == type ? array : array.cast(type);
  const auto refuse = [&](size_t index, double value, std::string_view why) {
    fail("array \"{}\" holds {} in sample {}{}", name,
         std::isnan(value) ? "NaN" : fmt::format("{}", value),
         index / (array.size() / array.shape()[0]), why);
  };
  if (is_floating(type)) {
    const Tensor singles =
        type == DataType::float32 ? converted : converted.cast(DataType::float32);
    const auto values = singles.values<float>();
    const auto bad =
        std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
    if (bad != values.end()) refuse(bad - values.begin(), *bad, "");
  } else if (array.type() != type) {
    const Tensor before = array.cast(DataType::float64), after = converted.cast(DataType::float64);
    const auto values = before.values<double>();
    const auto bad = std::ranges::mismatch(values, after.values<double>()).in1;
    if (bad != values.end())
      refuse(bad - values.begin(), *bad, fmt::format(", which is no {}", name_of(type)));
  }
  return converted;
}

Samples::Samples(const Tensors& data, const std::vector<TensorInfo>& inputs, Options options)
    : options_(std::move(options)) {
  for (const TensorInfo& input : inputs) {
    const auto array = data.find(input.name);
    if (options_.state.contains(input.name)) {
      if (array != data.end())
        fail("array \"{}\" is for state, which comes from the stream", input.name);
      if (!input.has_rank)
        fail("state \"{}\" has no stated shape; set it with shapes (--shape)", input.name);
      // An open dimension of state is the batch.
      std::ranges::replace(options_.shapes[input.name] = input.shape, -1, 1);
    } else {
      if (array == data.end()) refuse_missing(input.name, data);
      add(input, array->second);
    }
  }
  if (arrays_.empty()) fail("the model has no input for the data to feed");
  choose_chunk(inputs);
  if (const auto resets = data.find(reset_array);
      resets != data.end() && !arrays_.contains(reset_array)) {
    count_samples(reset_array, resets->second);
    if (std::ssize(resets->second) != count_)
      fail("array \"{}\" must hold one flag for each sample", reset_array);
    resets_ = resets->second.cast(DataType::boolean);
  }
}

void Samples::count_samples(const std::string& name, const Tensor& array) {
  if (array.shape().empty()) fail("array \"{}\" has no axis for the samples", name);
  if (array.size() == 0)
    fail("array \"{}\" is empty: its shape is {}", name, to_string(array.shape()));
  if (count_ > 0 && array.shape()[0] != count_) {
    fail("array \"{}\" has {} samples, but \"{}\" has {}", name, array.shape()[0], counted_from_,
         count_);
  }
  count_ = array.shape()[0];
  counted_from_ = name;
}

void Samples::add(TensorInfo input, const Tensor& array) {
  count_samples(input.name, array);
  const auto time = options_.stream_axis.find(input.name);
  if (time != options_.stream_axis.end()) input.shape[time->second] = -1;
  options_.shapes[input.name] = shapes_[input.name] = sample_shape(input, array.shape());
  arrays_[input.name] = converted_array(input.name, array, input.type);
}

void Samples::choose_chunk(const std::vector<TensorInfo>& inputs) {
  if (options_.stream_axis.empty()) return;
  options_.chunk = INT64_MAX;
  for (const auto& [name, axis] : options_.stream_axis)
    options_.chunk = std::min(options_.chunk, shapes_.at(name)[axis]);
  // The offline model may not fit one chunk. It keeps its own length, or gets one past most
  // windows.
  constexpr int64_t long_signal = 4096;
  for (const auto& [name, axis] : options_.stream_axis) {
    const int64_t own = std::ranges::find(inputs, name, &TensorInfo::name)->shape[axis];
    int64_t& length = options_.shapes[name][axis];
    length = own >= 0 ? own : length * divide_up(long_signal, options_.chunk);
  }
}

void Samples::run_offline() {
  for (const auto& [name, shape] : shapes_) options_.shapes[name] = shape;
  options_.stream_axis.clear();
  options_.chunk = 1;
}

TensorView Samples::sample(const std::string& input, int64_t index) const {
  const Tensor& array = arrays_.at(input);
  return {array.type(), shapes_.at(input), &array.bytes()[array.bytes().size() / count_ * index]};
}

bool Samples::restarts(int64_t index) const {
  return resets_.size() > 0 && resets_.values<bool>()[index];
}

}  // namespace runnel::quantiser
