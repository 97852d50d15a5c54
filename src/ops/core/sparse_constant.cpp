#include "ops/core/sparse_constant.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/quantise.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

using Nonzeros = std::shared_ptr<const SparseTensor>;

/// Shapes and other tiny constants must be literals to fold at once.
constexpr int64_t max_made_dense = 64;

/// A constant with no inputs, whose dense elements are made when something asks for them.
struct Deferred final : Op {
  std::string describe() const override { return recipe; }
  Values apply(const Values& /*inputs*/) const override { fail("a constant has no inputs"); }
  void lower(Lowering& lowering, Node& node) const override {
    const Value made = node.output();
    node.graph->budget->spend_bytes(made.size() * size_of(made.type()));
    lowering.bind(made, lowering.view(node.graph->share_constant(Weights(compute()))));
  }

  std::string recipe;
  std::function<Tensor()> compute;
  /// If that is what they are made from.
  Nonzeros sparse;
};

Value add_deferred(Graph& graph, std::string recipe, const TensorType& type,
                   std::function<Tensor()> compute, Nonzeros sparse) {
  const auto op = std::make_shared<Deferred>();
  std::tie(op->recipe, op->compute, op->sparse) = std::tie(recipe, compute, sparse);
  return graph.add_node(op, {}, {type}).output();
}

Nonzeros given_in(const Node& node) {
  const auto* deferred = node.as<Deferred>();
  return deferred != nullptr ? deferred->sparse : nullptr;
}

/// Whether `test` holds for a source that could make up much of the constant. Smaller sources are
/// scales and zero points.
template <class Test>
bool any_large_source(Value constant, Test test) {
  // The gates of a layer may each come from a tensor of their own, in both directions.
  constexpr int64_t most_parts = 8;
  return std::ranges::any_of(
      nodes_behind({constant}, [](const Node&) { return false; }), [&](Node* node) {
        return node->inputs.empty() && node->output().size() * most_parts >= constant.size() &&
               test(*node);
      });
}

/// No sparse kernel wins with under half zeros, and with half this is true 999 times in 1,000.
bool sample_has_zeros(const Tensor& tensor) {
  constexpr uint64_t samples = 64;
  constexpr int enough = 20;
  // Steps of the golden ratio fall evenly, and in step with no block or row.
  constexpr uint32_t golden_step = 0x9e3779b9;
  std::array<int, 256> tally = {};
  for (uint32_t i = 0; i < samples; ++i) {
    const size_t index = (uint64_t{i * golden_step} * tensor.size()) >> 32;
    // Any byte may be a zero point.
    if (size_of(tensor.type()) == 1) {
      ++tally[static_cast<size_t>(tensor.bytes()[index])];
    } else {
      tally[0] += is_zero_at(tensor, index);
    }
  }
  return std::ranges::max(tally) >= enough;
}

/// Where each element of a shape lies under other strides.
class Strider {
 public:
  Strider(const Shape& shape, const Shape& strides) {
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] > 1) axes_.emplace_back(shape[axis], strides[axis]);
    }
  }
  uint32_t operator()(uint32_t position) const {
    uint32_t moved = 0;
    for (const auto& [length, stride] : axes_) {
      moved += position % length * stride;
      position /= length;
    }
    return moved;
  }

 private:
  std::vector<std::pair<uint32_t, uint32_t>> axes_;
};

/// `move` gives an element's new position, or a negative number to drop it.
template <class Move>
SparseTensor moved(const SparseTensor& from, const Shape& shape, Move move) {
  std::vector<Placement> placements;
  placements.reserve(from.positions.size());
  for (uint32_t index = 0; index < from.positions.size(); ++index) {
    const int64_t position = move(from.positions[index]);
    if (position >= 0) placements.push_back({static_cast<uint32_t>(position), index});
  }
  return placed(shape, std::move(placements), from.values);
}

/// Computes constants without their zeros, where it knows how.
class SparseEvaluator {
 public:
  Nonzeros of(Value x, int depth = 0) {
    if (Nonzeros given = given_in(x.node())) return given;
    if (Nonzeros known = known_[x.id()].lock()) return known;
    std::optional<SparseTensor> result;
    if (x.made_by<Broadcast>() != nullptr && uniform_number(x) == 0.0) {
      result = {x.shape(), {}, Tensor(x.type(), {0})};
    } else if (depth < max_depth && is_given_sparse(x)) {
      result = from_inputs(x, depth + 1);
    }
    auto shared =
        std::make_shared<const SparseTensor>(result ? std::move(*result) : to_sparse(evaluate(x)));
    x.graph().budget->spend_operations(std::ssize(shared->positions) + operations_per_node);
    known_[x.id()] = shared;
    return shared;
  }

 private:
  /// Bounds the recursion. Real weights pass through a few nodes.
  static constexpr int max_depth = 64;
  static constexpr int64_t operations_per_node = 1000;

  std::optional<SparseTensor> from_inputs(Value x, int depth) {
    if (x.made_by<Reshape>() != nullptr) {
      const Nonzeros input = of(x.input(), depth);
      return SparseTensor{x.shape(), input->positions, input->values};
    }
    if (const auto* transpose = x.made_by<Transpose>()) {
      const Shape strides =
          permuted(dense_strides(x.shape()), inverse_permutation(transpose->permutation));
      return moved(*of(x.input(), depth), x.shape(), Strider(x.input().shape(), strides));
    }
    if (const auto* slice = x.made_by<Slice>()) return sliced(x, *slice, depth);
    if (const auto* concat = x.made_by<Concat>()) return joined(x, *concat, depth);
    const bool is_elementwise = x.made_by<Map>() != nullptr || x.made_by<Cast>() != nullptr ||
                                x.made_by<Quantise>() != nullptr ||
                                x.made_by<Dequantise>() != nullptr;
    return is_elementwise ? mapped(x, depth) : std::nullopt;
  }

  SparseTensor sliced(Value x, const Slice& cut, int depth) {
    const int64_t inner = count_over(x.shape(), axis_range(cut.axis + 1, x.rank()));
    const int64_t length = x.input().dim(cut.axis);
    return moved(*of(x.input(), depth), x.shape(), [&](int64_t position) -> int64_t {
      const int64_t line = position / inner;
      const int64_t distance = line % length - cut.start;
      const int64_t place = distance / cut.step;
      if (distance % cut.step != 0 || place < 0 || place >= cut.count) return -1;
      return (line / length * cut.count + place) * inner + position % inner;
    });
  }

  SparseTensor joined(Value x, const Concat& concat, int depth) {
    const int64_t inner = count_over(x.shape(), axis_range(concat.axis + 1, x.rank()));
    std::vector<Placement> placements;
    std::vector<std::byte> bytes;
    for (size_t i = 0; i < concat.starts.size(); ++i) {
      const Nonzeros part = of(x.input(i), depth);
      x.graph().budget->spend_bytes(part->positions.size() * sizeof(Placement));
      const int64_t run = inner * x.input(i).dim(concat.axis);
      for (const int64_t position : part->positions) {
        const int64_t line = position / run * x.dim(concat.axis) + concat.starts[i];
        placements.push_back({static_cast<uint32_t>(line * inner + position % run),
                              static_cast<uint32_t>(placements.size())});
      }
      bytes.append_range(part->values.bytes());
    }
    const Shape count = {std::ssize(placements)};
    return placed(x.shape(), std::move(placements), Tensor({x.type(), count, bytes.data()}));
  }

  /// Runs the ordinary kernels on the listed values, if the function takes zeros to zeros.
  std::optional<SparseTensor> mapped(Value x, int depth) {
    const Values& inputs = x.node().inputs;
    const auto sparse = std::ranges::find_if(
        inputs, [&](Value input) { return input.shape() == x.shape() && is_given_sparse(input); });
    if (sparse == inputs.end()) return {};
    Graph scratch;
    const auto result_of = [&](Tensor in_its_place, auto other) {
      Values operands;
      for (const Value input : inputs)
        operands.push_back(scratch.add_constant(input == *sparse ? in_its_place : other(input)));
      return evaluate(x.node().op->apply(operands)[0]);
    };
    if (!nonzero_indices(result_of(Tensor(sparse->type(), {}), evaluate)).empty()) return {};

    const Nonzeros listed = of(*sparse, depth);
    if (listed->positions.empty()) return SparseTensor{x.shape(), {}, Tensor(x.type(), {0})};
    const Tensor values = result_of(listed->values, [&](Value other) {
      const View spread = dense_view(-1, other.type(), other.shape()).broadcast_to(x.shape());
      std::vector<uint32_t> indices(listed->positions.size());
      std::ranges::transform(listed->positions, indices.begin(),
                             Strider(x.shape(), spread.strides));
      return picked(evaluate(other), indices);
    });
    return SparseTensor{x.shape(), listed->positions, values};
  }

  /// Weak, so that a chain of views holds two results at a time.
  std::unordered_map<int, std::weak_ptr<const SparseTensor>> known_;
};

}  // namespace

Value constant_of(Graph& graph, const Weights& weights) {
  const Nonzeros sparse = weights.sparse;
  if (!sparse) return graph.add_constant(weights);
  graph.budget->allow_for(weights);
  if (element_count(sparse->shape) <= max_made_dense) return graph.add_constant(to_dense(*sparse));
  return add_deferred(
      graph,
      fmt::format("sparse {} {} {:x}.{:x}", name_of(sparse->type()), to_string(sparse->shape),
                  weights.digest.high, weights.digest.low),
      {sparse->type(), sparse->shape}, [sparse] { return to_dense(*sparse); }, sparse);
}

Value deferred_constant(Graph& graph, const std::string& recipe, const TensorType& type,
                        std::function<Tensor()> compute) {
  return add_deferred(graph, recipe, type, std::move(compute), nullptr);
}

bool is_given_sparse(Value constant) {
  return any_large_source(constant, [](const Node& node) { return given_in(node) != nullptr; });
}

bool may_be_sparse(Value constant) {
  return any_large_source(constant, [](Node& node) {
    return node.op ? given_in(node) != nullptr : sample_has_zeros(evaluate(node.output()));
  });
}

Nonzeros nonzeros_of(Value constant) {
  Nonzeros listed = SparseEvaluator().of(constant);
  std::vector<uint32_t> kept = nonzero_indices(listed->values);
  if (kept.size() == listed->positions.size()) return listed;
  Tensor values = picked(listed->values, kept);
  for (uint32_t& index : kept) index = listed->positions[index];
  return std::make_shared<const SparseTensor>(
      SparseTensor{listed->shape, std::move(kept), std::move(values)});
}

Value sparse_row_sums(Value weights, int rank) {
  const Shape rows(weights.shape().begin(), weights.shape().begin() + rank);
  const std::string recipe = fmt::format("row_sums {} {}", rank, recipe_of(weights));
  return deferred_constant(weights.graph(), recipe, {DataType::int32, rows}, [=] {
    Tensor sums(DataType::int32, rows);
    const Nonzeros listed = nonzeros_of(weights);
    const size_t depth = weights.size() / sums.size();
    const std::span<int32_t> totals = sums.values<int32_t>();
    const Tensor wide = listed->values.cast(DataType::int32);
    const int32_t* weight = wide.values<int32_t>().data();
    for (const uint32_t position : listed->positions) totals[position / depth] += *weight++;
    return sums;
  });
}

Weights weights_of(Value constant) {
  Weights weights;
  const Nonzeros listed = is_given_sparse(constant) ? nonzeros_of(constant) : nullptr;
  if (listed && 2 * std::ssize(listed->positions) <= constant.size()) {
    weights.sparse = listed;
  } else {
    weights.tensor = listed ? to_dense(*listed) : evaluate(constant);
  }
  weights.digest = combine(*constant.node().recipe, {0, static_cast<uint64_t>(constant.index())});
  return weights;
}

}  // namespace runnel::ops
