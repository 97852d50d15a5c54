// A channel can go if every product that sums it either gives it weights of zero, or always finds
// one number there, which then joins the bias.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <unordered_map>
#include <utility>

#include "compiler/channels/tracing.h"
#include "compiler/channels/zeros.h"
#include "compiler/passes.h"
#include "compiler/rewrite.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/index.h"
#include "ops/core/integer.h"
#include "ops/core/product.h"
#include "ops/core/reduce.h"

namespace runnel {
namespace channels {
namespace {

using namespace ops;  // NOLINT(google-build-using-namespace): for the arithmetic on values.

/// A layer keeps a multiple of this many filters, since kernels take bytes four at a time.
constexpr int64_t filter_multiple = 4;
/// A filter that read only removed channels, or fed only removed filters, goes in the next round.
constexpr int max_rounds = 4;
/// Constant channels are found by computing them at full size. Past so many elements, they stay.
constexpr int64_t max_evaluated = 1 << 25;

/// The constant at those positions along an axis. Padding stays a repeated number.
Value picked(Value constant, int axis, const std::vector<int64_t>& positions) {
  const int64_t count = std::ssize(positions);
  if (constant.dim(axis) == 1) return constant;
  if (constant.made_by<Broadcast>() != nullptr)
    return broadcast(picked(constant.input(), axis, positions),
                     with_size(constant.shape(), axis, count));
  Graph& graph = constant.graph();
  const Value result = gather(constant, graph.add_constant(Tensor::of({count}, positions)), axis);
  // Otherwise the next round would find the removed zeros behind it.
  evaluate(result);
  return result;
}

class Removal {
 public:
  Removal(Graph& graph, const std::vector<Node*>& live)
      : graph_(graph), live_(live), trace_(graph, live), stays_(trace_.label_count()) {
    stays_[pinned] = true;
  }

  /// False if there was nothing to remove.
  bool run() {
    for (const Node* node : live_) find_constant_channels(*node);
    for (const Node* node : live_) keep_channels_read(*node);
    bool removes = false;
    for (const Node* node : live_) {
      if (trace_.starts_channels(*node)) removes |= round_up_filters(*trace_.of_result(*node));
    }
    if (!removes) return false;
    rewrite(graph_, [&](const Node& node, const Values& inputs, const UseCounts&) {
      return narrowed(node, inputs);
    });
    return true;
  }

 private:
  /// A result is constant where its inputs are, or where a filter of zeros hides the signal.
  void find_constant_channels(const Node& node) {
    const Channels* result = trace_.of_result(node);
    if (result == nullptr) return;
    std::vector<int> varying;
    std::vector<bool> zeros(result->labels.size());
    if (is_weighted_sum(node) && node.inputs[weights].dim(result->axis) > 1)
      zeros = zero_slices(node.inputs[weights], result->axis);
    const bool is_concat = node.as<Concat>() != nullptr;
    for (size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const Value input = node.inputs[operand];
      if (!input || input.is_constant()) continue;
      const bool is_known =
          trace_.of(input) != nullptr && !(operand == signal && trace_.starts_channels(node));
      if (is_concat && !is_known) continue;
      for (size_t i = 0; i < zeros.size(); ++i) {
        const int label = result->labels[i];
        if (operand == signal && zeros[i]) continue;
        if (!is_known || varies(input, label)) varying.push_back(label);
      }
    }
    std::ranges::sort(varying);
    varying_[node.first_id].assign(varying.begin(), std::unique(varying.begin(), varying.end()));
  }

  bool varies(Value value, int label) {
    return std::ranges::binary_search(varying_[value.id()], label);
  }

  void keep_channels_read(const Node& node) {
    const Channels* summed = trace_.summed_by(node);
    if (summed == nullptr) return;
    const Value input = node.inputs[signal];
    const std::vector<bool> unread = zero_slices(node.inputs[weights], summed->axis);
    std::vector<double> numbers;
    for (size_t i = 0; i < unread.size(); ++i) {
      const int label = summed->labels[i];
      if (unread[i] || stays_[label]) continue;
      if (varies(input, label)) {
        stays_[label] = true;
        continue;
      }
      if (numbers.empty()) numbers = numbers_in(input, summed->axis);
      // Padding may differ from the channel's number, which no bias can then stand for.
      stays_[label] = !std::isfinite(numbers[i]);
    }
    if (!numbers.empty()) numbers_[node.first_id] = std::move(numbers);
  }

  /// The number in each constant channel of a value, or NaN where that is not one number.
  std::vector<double> numbers_in(Value value, int axis) {
    const Value silent = with_no_signal(value);
    evaluated_ += value.size();
    if (evaluated_ > max_evaluated) return std::vector<double>(value.dim(axis), NAN);
    return uniform_slices(silent, axis);
  }

  /// A constant that agrees with the value in its constant channels.
  Value with_no_signal(Value wanted) {
    for (Values path = {wanted}; !path.empty();) {
      const Value value = path.back();
      Values inputs = value.node().inputs;
      if (trace_.starts_channels(value.node())) {
        // One term of zero gives the same sums as many.
        for (Value* operand : {&inputs[signal], &inputs[weights]}) {
          Shape shape = operand->shape();
          std::fill(shape.begin() + value.rank(), shape.end(), 1);
          *operand = filled(graph_, operand->type(), shape, 0);
        }
      }
      for (Value& input : inputs) {
        if (!input || input.is_constant()) continue;
        if (trace_.of(input) == nullptr) {
          input = filled(graph_, input.type(), input.shape(), 0);
        } else if (const auto known = silent_.find(input.id()); known != silent_.end()) {
          input = known->second;
        } else {
          path.push_back(input);
        }
      }
      if (path.back() != value) continue;
      silent_[value.id()] = value.node().op->apply(inputs)[0];
      if (as_view(value.node()) == nullptr) evaluated_ += inputs[0].size() + value.size();
      path.pop_back();
    }
    return silent_[wanted.id()];
  }

  std::vector<int64_t> kept_positions(const Channels& channels) const {
    std::vector<int64_t> positions;
    for (int64_t i = 0; i < std::ssize(channels.labels); ++i) {
      if (stays_[channels.labels[i]]) positions.push_back(i);
    }
    return positions;
  }

  /// Returns whether any filter is still to go.
  bool round_up_filters(const Channels& filters) {
    int64_t kept = std::ssize(kept_positions(filters));
    for (const int label : filters.labels) {
      if (kept > 0 && kept % filter_multiple == 0) break;
      if (!stays_[label]) ++kept;
      stays_[label] = true;
    }
    return kept < std::ssize(filters.labels);
  }

  /// What the removed channels add to each of a node's sums, given its weights. Null for nothing.
  Value share_of_removed(const Node& node, const Channels& summed, Value filters) {
    const auto found = numbers_.find(node.first_id);
    if (found == numbers_.end()) return {};
    std::vector<double>& numbers = found->second;
    for (size_t i = 0; i < numbers.size(); ++i) {
      if (stays_[summed.labels[i]] || !std::isfinite(numbers[i])) numbers[i] = 0;
    }
    if (std::ranges::count(numbers, 0) == std::ssize(numbers)) return {};
    const Shape& shape = filters.shape();
    const Value each = graph_.add_constant(
        Tensor::of(with_size(Shape(shape.size(), 1), summed.axis, std::ssize(numbers)), numbers));
    const auto rank = static_cast<int>(node.outputs[0].shape.size());
    // Doubles hold sums of bytes exactly.
    const Value shares = reduce(Reduction::sum, cast(filters, DataType::float64) * each,
                                axis_range(rank, filters.rank()));
    return cast(first_axes(shares, rank),
                is_integer_sum(node) ? DataType::int32 : DataType::float32);
  }

  std::optional<Value> narrowed(const Node& node, Values inputs) {
    Shape shape = node.outputs[0].shape;
    if (const Channels* result = trace_.of_result(node)) {
      const std::vector<int64_t> kept = kept_positions(*result);
      const int64_t length = std::exchange(shape[result->axis], std::ssize(kept));
      for (size_t i = 0; length > std::ssize(kept) && i < aligned_inputs(node).size(); ++i) {
        const Value old = node.inputs[i];
        if (old && old.is_constant() && old.dim(result->axis) == length)
          inputs[i] = picked(old, result->axis, kept);
      }
    }
    if (const Channels* summed = trace_.summed_by(node);
        summed != nullptr && inputs[signal].shape() != node.inputs[signal].shape()) {
      inputs.resize(std::max<size_t>(inputs.size(), bias + 1));
      if (const Value share = share_of_removed(node, *summed, inputs[weights]))
        inputs[bias] = inputs[bias] ? inputs[bias] + share : share;
      inputs[weights] = picked(inputs[weights], summed->axis, kept_positions(*summed));
    }
    if (inputs == node.inputs) return {};
    if (node.as<Reshape>() != nullptr) return reshape(inputs[0], shape);
    if (node.as<Broadcast>() != nullptr) return broadcast(inputs[0], shape);
    if (const auto* fused = node.as<FusedProduct>())
      return fused_product(inputs[signal], inputs[weights], shape, fused->epilogue(inputs));
    if (node.as<Product>() != nullptr && inputs.size() > bias && inputs[bias])
      return fused_product(inputs[signal], inputs[weights], shape, {.bias = inputs[bias]});
    return node.op->apply(inputs)[0];
  }

  Graph& graph_;
  const std::vector<Node*>& live_;
  Trace trace_;
  /// By label.
  std::vector<bool> stays_;
  /// By value: the labels of the channels that depend on an input, sorted.
  std::unordered_map<int, std::vector<int>> varying_;
  /// By value: what `with_no_signal` gave.
  std::unordered_map<int, Value> silent_;
  int64_t evaluated_ = 0;
  /// By sum: the number in each channel that it reads, where that is constant.
  std::unordered_map<int, std::vector<double>> numbers_;
};

}  // namespace
}  // namespace channels

void remove_dead_channels(Graph& graph) {
  if (std::getenv("RUNNEL_KEEP_DEAD_CHANNELS") != nullptr) return;
  const auto may_shrink = [](const Node* node) {
    return channels::is_weighted_sum(*node) &&
           channels::may_have_zero_slices(node->inputs[channels::weights]);
  };
  for (int round = 0; round < channels::max_rounds; ++round) {
    const std::vector<Node*> live = graph.live_nodes();
    if (std::ranges::none_of(live, may_shrink) || !channels::Removal(graph, live).run()) return;
  }
}

}  // namespace runnel
