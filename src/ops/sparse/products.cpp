#include "ops/sparse/products.h"

#include <algorithm>

#include "kernels/params/sparse_product.h"
#include "ops/core/constant.h"
#include "ops/core/elementwise.h"
#include "ops/core/integer.h"
#include "ops/core/sum_tiling.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "ops/sparse/choice.h"
#include "plan/loops.h"

namespace runnel::ops {
namespace {

using kernels::ProductParams;
using kernels::SparseIntegerProductParams;

/// The result's axis of output channels, if the weights are one matrix that every row shares.
std::optional<int> channel_axis(Value a, Value weights, int rank) {
  if (!weights || a.is_constant() || !weights.is_constant()) return {};
  Axes axes = axis_range(0, rank);
  std::erase_if(axes, [&](int axis) { return weights.dim(axis) == 1; });
  if (axes.size() != 1 || a.dim(axes[0]) > 1 || weights.size() == weights.dim(axes[0]) ||
      !is_sparse_candidate(weights))
    return {};
  return axes[0];
}

/// The summed axes that are longer than 1, in the order in which they lie.
Axes depth_order(const View& input, int rank) {
  Axes order = input.memory_order();
  std::erase_if(order, [&](int axis) { return axis < rank || input.shape[axis] == 1; });
  return order;
}

/// Whether the inputs of one row can serve as the columns of a matrix where they lie: the innermost
/// adjacent, none twice, and none before the first.
bool lies_in_columns(const View& input, int rank) {
  const Axes order = depth_order(input, rank);
  int64_t span = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    if (input.strides[*axis] < span) return false;
    span += input.strides[*axis] * (input.shape[*axis] - 1);
  }
  return input.strides[order.back()] == 1;
}

int longest_depth_axis(Value a, int rank) {
  return std::ranges::max(axis_range(rank, a.rank()), {}, [&](int axis) { return a.dim(axis); });
}

/// The result's other axes, in the order in which the input lies.
Axes row_axes(const View& input, int rank, int channels) {
  Axes rows = input.memory_order();
  std::erase_if(rows, [&](int axis) { return axis >= rank || axis == channels; });
  return rows;
}

SparseJob job_for(const View& input, Value weights, const Shape& result, int axis) {
  const Axes order = depth_order(input, static_cast<int>(result.size()));
  Shape shape = permuted(weights.shape(), order);
  shape.insert(shape.begin(), weights.dim(axis));
  int64_t together = 1;
  for (const auto& loop :
       loops_over<1>(result, row_axes(input, static_cast<int>(result.size()), axis), {input},
                     StrideUnit::elements))
    together = std::max<int64_t>(together, loop.size);
  return {.weights =
              reshape(transpose(weights, moved_last(axis_range(0, weights.rank()), order)), shape),
          .strides = permuted(input.strides, order),
          .rows = element_count(result) / result[axis],
          .rows_together = together};
}

class SparseLowering {
 public:
  SparseLowering(Lowering& lowering, Value a, Value weights, Value result)
      : lowering_(lowering), a_(a), weights_(weights), result_(result) {}

  /// If it returns true, the input is in place.
  bool chooses_sparse() {
    const std::optional<int> axis = lowering_.weight_cache() != nullptr
                                        ? channel_axis(a_, weights_, result_.rank())
                                        : std::nullopt;
    if (!axis) return false;
    axis_ = *axis;
    View& input = views_[ProductParams::a] = lowering_.view(a_);
    if (lies_in_columns(input, result_.rank())) return choose(input, 0);

    const int longest = longest_depth_axis(a_, result_.rank());
    const Axes order = moved_last(axis_range(0, a_.rank()), {longest});
    const View packed = packed_view(-1, a_.type(), a_.shape(), order);
    const int64_t rearranged = lowering_.elements_to_rearrange(a_, longest);
    // The result will most likely be turned back too.
    if (!choose(packed, (rearranged > 0 ? rearranged : a_.size()) + result_.size())) return false;
    input = lowering_.contiguous(a_, longest);
    if (lies_in_columns(input, result_.rank()) && choose(input, 0)) return true;
    input = lowering_.arranged(a_, order);
    return choose(input, 0);
  }

  const SparseChoice& choice() const { return *choice_; }

  /// `others` are the operands from the bias on, which broadcast to the result.
  template <class Params>
  Step& emit(Params params, const Values& others) {
    const Axes rows = row_axes(views_[ProductParams::a], result_.rank(), axis_);
    const Axes order = moved_last(rows, {axis_});
    const bool is_float = result_.type() == DataType::float32;
    for (size_t i = 0; i < others.size(); ++i) {
      if (!others[i]) continue;
      const Value spread =
          broadcast(others[i], with_size(others[i].shape(), axis_, result_.dim(axis_)));
      const bool lies_well = !spread.is_constant() && lowering_.view(spread).packs({axis_});
      views_[ProductParams::bias + i] =
          lies_well ? lowering_.view(spread) : lowering_.arranged(spread, order);
    }
    const View& output = views_[ProductParams::output] = lowering_.allocate(result_, order, 1);

    const StrideUnit unit = is_float ? StrideUnit::elements : StrideUnit::bytes;
    auto loops = loops_over(result_.shape(), rows, views_, unit);
    params.rows = take_loop(
        loops, std::ranges::max_element(loops, {}, [](const auto& loop) { return loop.size; }));
    assign(params.batch, loops);
    const int lanes = lowering_.geometry().lanes;
    params.panels = loops_over(result_.shape(), {axis_}, views_, unit).front();
    for (kernels::Index& stride : params.panels.stride) stride *= lanes;
    params.panels.size = divide_up(result_.dim(axis_), lanes);
    params.last_columns = static_cast<int>(result_.dim(axis_) - (params.panels.size - 1) * lanes);
    params.sparse = choice_->form();

    views_[ProductParams::b] = lowering_.view(choice_->packed());
    std::vector<Operand> operands(views_.begin(), views_.end());
    operands.emplace_back();
    if (const int64_t room = choice_->room(); room > 0)
      operands[kernels::sparse_room_operand] = lowering_.temporary(DataType::float32, {room});
    Step& step = lowering_.emit(params, std::move(operands), output);
    step.macs = result_.size() / result_.dim(axis_) * choice_->census().nonzeros;
    for (const int addend : {ProductParams::bias, ProductParams::residual}) {
      if (is_float && lies_as(views_[addend], output))
        step.operands[ProductParams::output].may_overwrite |= 1U << addend;
    }
    return step;
  }

 private:
  bool choose(const View& input, int64_t copied) {
    SparseJob job = job_for(input, weights_, result_.shape(), axis_);
    job.copied = copied;
    choice_.emplace(std::move(job), lowering_.geometry(), lowering_.weight_cache());
    return choice_->form() != SparseForm::dense;
  }

  Lowering& lowering_;
  Value a_, weights_, result_;
  int axis_ = 0;
  std::optional<SparseChoice> choice_;
  std::array<View, ProductParams::operand_count> views_;
};

}  // namespace

bool lower_sparse_sum(Lowering& lowering, const Sum& sum, Value result) {
  const DataType type = result.type();
  if (!sum.b || sum.b.type() != type || (type != DataType::float32 && type != DataType::int32))
    return false;
  SparseLowering sparse(lowering, sum.a, sum.b, result);
  if (!sparse.chooses_sparse()) return false;
  if (type == DataType::float32) {
    kernels::SparseProductParams params;
    set_epilogue(params, sum.epilogue);
    sparse.emit(params, {sum.epilogue.bias, sum.epilogue.residual, sum.epilogue.slope});
  } else {
    using enum SparseIntegerProductParams::Factors;
    SparseIntegerProductParams params;
    params.rescales = false;
    params.factors = sparse.choice().census().weight_bytes == 1 ? words_by_bytes : words;
    sparse.emit(params, {with_rank(scalar_like(result, 0), result.rank())});
  }
  return true;
}

bool lower_sparse_integer_sum(Lowering& lowering, Node& node,
                              const kernels::IntegerProductParams& params) {
  const Value a = node.inputs[ProductParams::a], weights = node.inputs[ProductParams::b];
  SparseLowering sparse(lowering, a, weights, node.output());
  if (!sparse.chooses_sparse()) return false;
  Values others(node.inputs.begin() + ProductParams::bias, node.inputs.end());
  others[0] = others[0] - weight_sums(weights, a.rank() - node.output().rank()) *
                              lowering.geometry().byte_offset;
  sparse.emit(SparseIntegerProductParams{params}, others);
  return true;
}

bool is_sparse_integer_sum(const Values& inputs, const Shape& result,
                           const kernels::Geometry& geometry) {
  const Value a = inputs[ProductParams::a], weights = inputs[ProductParams::b];
  const std::optional<int> axis = channel_axis(a, weights, static_cast<int>(result.size()));
  if (!axis) return false;
  const SparseJob job = job_for(dense_view(-1, a.type(), a.shape()), weights, result, *axis);
  return SparseChoice(job, geometry, nullptr).form() != SparseForm::dense;
}

double sparse_convolution_gain(Value windows, Value weights, const Shape& result,
                               const kernels::Geometry& geometry) {
  const auto rank = static_cast<int>(result.size());
  const std::optional<int> axis = channel_axis(windows, weights, rank);
  if (!axis) return 1;
  const Axes order = moved_last(axis_range(0, windows.rank()), {longest_depth_axis(windows, rank)});
  SparseJob job =
      job_for(packed_view(-1, windows.type(), windows.shape(), order), weights, result, *axis);
  // Where they really lie, windows have gaps that the batched form would have to copy.
  job.rows_together = 1;
  return SparseChoice(job, geometry, nullptr).gain();
}

}  // namespace runnel::ops
