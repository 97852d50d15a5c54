#include "quantize/comparison.h"

#include <algorithm>

#include "graph/fail.h"
#include "quantize/converters.h"
#include "quantize/layers.h"

namespace runnel::quantiser {
namespace {

bool correspond(const Side& own, const std::string& name, const Side& other,
                const std::string& other_name) {
  const Value value = own.facts.value(name);
  return value && !value.is_constant() && other.facts.is_activation(other_name) &&
         value.shape() == other.facts.value(other_name).shape();
}

/// Whether the tensor only shows, in another order, values that were rounded before.
bool was_rounded(const Side& side, const std::string& name) {
  const SourceNode* maker = side.makers.of(name);
  if (maker == nullptr) return false;
  const Names moved = moved_inputs(*maker, side.facts);
  return maker->op == "DequantizeLinear" || (moved.size() == 1 && was_rounded(side, moved[0]));
}

}  // namespace

ComparedTensor::ComparedTensor(std::string own, std::string other, const SourceNode* maker,
                               std::optional<ops::Quantisation> form)
    : own_(std::move(own)), form_(form), error_{.tensor = std::move(other)} {
  if (maker == nullptr) return;
  error_.layer = display_name(*maker);
  error_.op = maker->op;
}

void ComparedTensor::add(std::span<const float> own, std::span<const float> other) {
  if (own.size() != other.size())
    fail("\"{}\" has {} elements, but {} in the other model", other_name(), own.size(),
         other.size());
  count_ += std::ssize(other);
  if (!form_) return difference_.add(own, other);
  const float scale = form_->scale, zero_point = static_cast<float>(form_->zero_point);
  reals_.resize(own.size());
  std::ranges::transform(own, reals_.begin(),
                         [&](float integer) { return (integer - zero_point) * scale; });
  difference_.add(reals_, other);
  // Rounding the zero point moves a range by up to half a step, and rounding a value by as much.
  saturated_ += std::ranges::count_if(other, [&](float real) {
    const double steps = real / scale + zero_point;
    return steps < form_->least() - 1 || steps > form_->most() + 1;
  });
}

TensorError ComparedTensor::result() const {
  TensorError error = error_;
  error.snr_db = difference_.snr_db();
  error.max_error = difference_.max_error();
  error.saturated =
      static_cast<double>(saturated_) / static_cast<double>(std::max<int64_t>(count_, 1));
  return error;
}

std::vector<ComparedTensor> pair_outputs(const Side& own, const Side& other, const Names& outputs) {
  std::vector<ComparedTensor> pairs;
  for (const std::string& name : outputs) {
    const Value mine = own.facts.value(name), theirs = other.facts.value(name);
    if (!theirs) fail("the other model has no output \"{}\"", name);
    if (mine.shape() != theirs.shape()) {
      fail("output \"{}\" has shape {}, but {} in the other model", name, to_string(mine.shape()),
           to_string(theirs.shape()));
    }
    pairs.emplace_back(name, name, other.makers.of(name), std::nullopt);
  }
  return pairs;
}

std::vector<ComparedTensor> pair_layers(const Side& own, const Side& other) {
  std::vector<ComparedTensor> pairs;
  Renames dequantised;
  for (const Converter& inverse : find_converters(own.graph, "DequantizeLinear")) {
    const std::string& after = inverse.node->outputs[0];
    if (other.facts.is_activation(after)) dequantised[inverse.node->inputs[0]] = after;
  }
  for (const auto& [node, form] : find_converters(own.graph, "QuantizeLinear")) {
    if (was_rounded(own, node->inputs[0])) continue;
    // The float model's name is on one side of the pair or the other.
    const auto after = dequantised.find(node->outputs[0]);
    const std::string& name = after != dequantised.end() ? after->second : node->inputs[0];
    if (correspond(own, node->outputs[0], other, name))
      pairs.emplace_back(node->outputs[0], name, other.makers.of(name), form);
  }
  if (!pairs.empty()) return pairs;
  for (const std::string& name : own.facts.activations()) {
    const SourceNode* maker = own.makers.of(name);
    if (maker != nullptr && moved_inputs(*maker, own.facts).empty() &&
        correspond(own, name, other, name)) {
      pairs.emplace_back(name, name, maker, std::nullopt);
    }
  }
  return pairs;
}

}  // namespace runnel::quantiser
