#include "ops/core/sum_lowering.h"

#include <algorithm>

#include "graph/fail.h"
#include "ops/core/concat.h"
#include "ops/core/sum_tiling.h"
#include "ops/core/view.h"
#include "ops/lowering.h"
#include "ops/sparse/products.h"
#include "plan/loops.h"

namespace runnel::ops {
namespace {

using kernels::ProductForm;
using kernels::ProductParams;

/// One way to run a sum. `a` and `b` are in the kernel's roles, which may swap the product's.
struct Choice {
  ProductForm form;
  Value a, b;
  /// The axis that vectors run along.
  int axis;
  /// Copies the operands so that their summed axes become one loop.
  bool flattens_depth = false;
};

class SumLowering {
 public:
  SumLowering(Lowering& lowering, const Sum& sum, Value result)
      : lowering_(lowering), sum_(sum), result_(result), shape_(result.shape()) {
    shape_.insert(shape_.end(), sum.a.shape().begin() + result.rank(), sum.a.shape().end());
  }

  void lower_floats() {
    const Choice choice = cheapest_choice();
    const SumLayout layout = lay_out(choice, true);
    const std::optional<ProductParams> tiled = tile_sum(layout, lowering_.geometry());
    if (!tiled) unsupported("a sum over {} has too many separate axes", to_string(shape_));
    ProductParams params = *tiled;
    params.reduction = sum_.reduction;
    set_epilogue(params, sum_.epilogue);
    const View& output = layout.views[ProductParams::output];
    const auto emit = [&](const auto& typed) -> Step& {
      return lowering_.emit(typed, {layout.views.begin(), layout.views.end()}, output);
    };
    Step& step = !has_narrow_weights()             ? emit(params)
                 : sum_.b.type() == DataType::int8 ? emit(kernels::ProductInt8Params{params})
                                                   : emit(kernels::ProductF16Params{params});
    step.macs = macs();
    for (const int addend : {ProductParams::bias, ProductParams::residual}) {
      if (lies_as(layout.views[addend], output)) step.operands.back().may_overwrite |= 1U << addend;
    }
  }

  void lower_wide() {
    const std::array views = {lowering_.view(sum_.a), sum_.b ? lowering_.view(sum_.b) : View(),
                              lowering_.allocate(result_, result_axes(), 0)};
    kernels::WideReduceParams params{kernel_type(result_.type()), sum_.reduction,
                                     static_cast<bool>(sum_.b)};
    assign(params.outer, loops_over(shape_, result_axes(), views, StrideUnit::bytes));
    assign(params.depth,
           loops_over<2>(shape_, depth_axes(), {views[0], views[1]}, StrideUnit::bytes));
    lowering_.emit(params, {views.begin(), views.end()}, views.back()).macs = macs();
  }

 private:
  Axes result_axes() const { return axis_range(0, result_.rank()); }
  Axes depth_axes() const { return axis_range(result_.rank(), sum_.a.rank()); }
  int64_t macs() const { return sum_.b ? result_.size() * count_over(shape_, depth_axes()) : 0; }
  bool has_narrow_weights() const { return sum_.b && sum_.b.type() != sum_.a.type(); }
  static bool has(Value value, int axis) { return value && value.dim(axis) > 1; }

  std::vector<Choice> choices() const {
    const Choice flattened = {ProductForm::inner, sum_.a, sum_.b, sum_.a.rank() - 1, true};
    // A 3-D convolution sums over more separate axes than the kernel has loops.
    const auto is_long = [&](int axis) { return shape_[axis] > 1; };
    if (std::ranges::count_if(depth_axes(), is_long) > std::ssize(ProductParams().depth))
      return {flattened};
    std::vector<Choice> found;
    for (const int axis : result_axes()) {
      if (shape_[axis] == 1) continue;
      const bool in_a = has(sum_.a, axis);
      const Value along = in_a ? sum_.a : sum_.b;
      const Value other = in_a ? sum_.b : sum_.a;
      if (other && !has(other, axis)) found.push_back({ProductForm::outer, other, along, axis});
      found.push_back({ProductForm::lanewise, along, other, axis});
    }
    for (const int axis : depth_axes()) {
      if (shape_[axis] > 1) found.push_back({ProductForm::inner, sum_.a, sum_.b, axis});
    }
    found.push_back(flattened);
    if (has_narrow_weights()) {
      std::erase_if(found, [&](const Choice& choice) {
        return choice.form != ProductForm::outer || choice.b != sum_.b;
      });
    }
    return found;
  }

  Choice cheapest_choice() {
    const int lanes = lowering_.geometry().lanes;
    const auto copy_cycles = [&](int64_t elements) {
      constexpr double per_step = 60;
      constexpr double per_vector = 6;
      return elements == 0 ? 0 : per_step + static_cast<double>(elements) * per_vector / lanes;
    };
    const std::optional<int> wanted = lowering_.wanted_axis(result_);
    const std::vector<Choice> all = choices();
    Choice best = all.back();
    double least = std::numeric_limits<double>::infinity();
    for (const Choice& choice : all) {
      const SumLayout layout = lay_out(choice, false);
      const std::optional<ProductParams> params = tile_sum(layout, lowering_.geometry());
      if (!params) continue;
      const Value vectors = choice.form == ProductForm::outer ? choice.b : choice.a;
      const View& view =
          layout.views[choice.form == ProductForm::outer ? ProductParams::b : ProductParams::a];
      const bool aligned =
          vectors.is_constant() || std::ranges::count_if(view.strides, [&](int64_t stride) {
                                     return stride % lanes != 0;
                                   }) <= 1;
      double cycles = estimated_cycles(*params, aligned, lowering_.geometry());
      for (const Value operand : {choice.a, choice.b, sum_.epilogue.bias, sum_.epilogue.residual}) {
        if (!operand || choice.axis >= operand.rank() || operand.is_constant()) continue;
        cycles += copy_cycles(choice.flattens_depth
                                  ? operand.size()
                                  : lowering_.elements_to_rearrange(operand, choice.axis));
      }
      if (wanted && choice.form != ProductForm::inner && *wanted != choice.axis &&
          shape_[*wanted] > 1) {
        cycles += copy_cycles(result_.size());
      }
      if (cycles < least) std::tie(least, best) = std::pair(cycles, choice);
    }
    return best;
  }

  /// Where a run-time operand lies, or would lie, once it is contiguous along the chosen axis.
  View run_time_view(Value value, const Choice& choice, bool emits) {
    if (!value || value.is_constant()) return {};
    const View view = lowering_.view(value);
    if (choice.flattens_depth) {
      return emits ? lowering_.dense(value) : dense_view(-1, view.type, view.shape);
    }
    if (view.is_contiguous_along(choice.axis)) return view;
    if (emits) return lowering_.contiguous(value, choice.axis);
    return packed_view(-1, view.type, view.shape, moved_last(view.memory_order(), {choice.axis}));
  }

  /// The chosen axis, and the axes that continue it in `vectors` and that `other` lacks.
  Axes lane_axes(int axis, const View& vectors, Value other) const {
    Axes axes = {axis};
    if (vectors.rank() == 0 || has(other, axis)) return axes;
    for (bool grown = true; grown;) {
      const int64_t reach = count_over(shape_, axes);
      const auto outputs = vectors.strides.begin() + result_.rank();
      const auto next = static_cast<int>(std::find(vectors.strides.begin(), outputs, reach) -
                                         vectors.strides.begin());
      grown = next < result_.rank() && !has(other, next);
      if (grown) axes.insert(axes.begin(), next);
    }
    return axes;
  }

  /// The summed axes as they lie in `guide`, with the longest run innermost.
  Axes depth_order(const View& guide, const Choice& choice) const {
    Axes order = depth_axes();
    if (guide.rank() == 0 || choice.flattens_depth) {
      return choice.form == ProductForm::inner && !order.empty() ? moved_last(order, {choice.axis})
                                                                 : order;
    }
    order = guide.memory_order();
    std::erase_if(order, [&](int axis) { return axis < result_.rank(); });
    if (choice.form == ProductForm::inner) return moved_last(order, {choice.axis});
    Axes longest, run;
    for (const int axis : order) {
      if (shape_[axis] == 1) continue;
      if (!run.empty() && guide.strides[run.back()] != guide.strides[axis] * shape_[axis])
        run.clear();
      run.push_back(axis);
      if (count_over(shape_, run) >= element_count(permuted(shape_, longest))) longest = run;
    }
    return moved_last(order, longest);
  }

  /// The guide's order. An axis that it lacks follows the one before it, with which a reshape may
  /// then merge it.
  Axes order_like(const View& guide) const {
    Axes order = guide.memory_order();
    for (int axis = 1, before = 0; axis < result_.rank(); ++axis) {
      if (shape_[axis] == 1) continue;
      if (guide.shape[axis] == 1) {
        std::erase(order, axis);
        order.insert(std::ranges::find(order, before) + 1, axis);
      }
      before = axis;
    }
    return order;
  }

  View constant_view(Value value, const Axes& order, bool emits) {
    return emits ? lowering_.arranged(value, order)
                 : packed_view(-1, value.type(), value.shape(), order);
  }

  /// An epilogue's operand, either shared by the lanes or adjacent across them.
  View epilogue_view(Value value, const SumLayout& layout, const Axes& order, bool emits) {
    if (!value) return {};
    if (std::ranges::any_of(layout.lane_axes, [&](int axis) { return has(value, axis); })) {
      Shape shape = value.shape();
      for (const int axis : layout.lane_axes) shape[axis] = shape_[axis];
      if (!emits) return packed_view(-1, value.type(), shape, order);
      value = broadcast(value, shape);
      if (!value.is_constant() && lowering_.view(value).packs(layout.lane_axes))
        return lowering_.view(value);
      return lowering_.arranged(value, order);
    }
    return value.is_constant() ? constant_view(value, order, emits) : lowering_.view(value);
  }

  /// With `emits`, also makes the copies and allocations that the choice needs.
  SumLayout lay_out(const Choice& choice, bool emits) {
    SumLayout layout{choice.form, shape_};
    View& a = layout.views[ProductParams::a] = run_time_view(choice.a, choice, emits);
    View& b = layout.views[ProductParams::b] = run_time_view(choice.b, choice, emits);
    if (choice.form == ProductForm::outer) layout.lane_axes = lane_axes(choice.axis, b, choice.a);
    if (choice.form == ProductForm::lanewise)
      layout.lane_axes = lane_axes(choice.axis, a, choice.b);
    const View guide = a.rank() > 0 ? a : b;
    layout.depth_axes = depth_order(guide, choice);
    layout.row_axes = guide.rank() > 0 ? order_like(guide) : result_axes();
    std::erase_if(layout.row_axes, [&](int axis) {
      return axis >= result_.rank() || std::ranges::contains(layout.lane_axes, axis);
    });
    const Axes order = moved_last(layout.row_axes, layout.lane_axes);

    const Axes constant_order =
        moved_last(moved_last(layout.row_axes, layout.depth_axes), layout.lane_axes);
    if (choice.a.is_constant()) a = constant_view(choice.a, constant_order, emits);
    if (choice.b && choice.b.is_constant()) {
      const bool in_panels = choice.form != ProductForm::inner && has(choice.b, choice.axis);
      b = constant_view(choice.b, constant_order, emits && !in_panels);
      if (in_panels) pack_panels(lowering_, choice.b, layout, emits);
    }
    layout.views[ProductParams::bias] = epilogue_view(sum_.epilogue.bias, layout, order, emits);
    layout.views[ProductParams::residual] =
        epilogue_view(sum_.epilogue.residual, layout, order, emits);
    layout.views[ProductParams::slope] = epilogue_view(sum_.epilogue.slope, layout, order, emits);
    layout.views[ProductParams::output] =
        emits ? lowering_.allocate(result_, order, static_cast<int>(layout.lane_axes.size()))
              : packed_view(-1, result_.type(), result_.shape(), order);
    return layout;
  }

  Lowering& lowering_;
  const Sum& sum_;
  Value result_;
  /// The result's axes, then the summed ones.
  Shape shape_;
};

}  // namespace

void pack_panels(Lowering& lowering, Value b, SumLayout& layout, bool emits) {
  const int axis = layout.lane_axes.back();
  const int64_t width =
      int64_t{panel_vectors(layout, lowering.geometry())} * lowering.geometry().lanes;
  const auto lane = static_cast<int>(layout.shape.size());
  Shape shape = with_size(b.shape(), axis, divide_up(b.dim(axis), width));
  shape.insert(shape.begin() + lane, width);
  const Axes order = moved_last(moved_last(moved_last(layout.row_axes, {axis}), layout.depth_axes),
                                axis_range(lane, b.rank() + 1));
  View packed = packed_view(-1, b.type(), shape, order);
  if (emits) {
    Shape split = with_size(b.shape(), axis, shape[axis]);
    split.insert(split.begin() + axis + 1, width);
    const Value padded = pad(b, axis, 0, shape[axis] * width - b.dim(axis));
    packed = lowering.arranged(move_axis(reshape(padded, split), axis + 1, lane), order);
  }
  layout.packed_panel_stride = packed.strides[axis];
  packed.strides[axis] = 1;
  layout.views[ProductParams::b] = packed;
}

void lower_sum(Lowering& lowering, const Sum& sum, Value result) {
  if (lower_sparse_sum(lowering, sum, result)) return;
  SumLowering lowered(lowering, sum, result);
  result.type() == DataType::float32 ? lowered.lower_floats() : lowered.lower_wide();
}

}  // namespace runnel::ops
