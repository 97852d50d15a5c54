// Turns primitives into steps, and decides where each value lies.
//
// A value is a strided view of a buffer, so most rearrangements emit nothing. A kernel lays its
// output out as suits it; before taking a new buffer it looks ahead, and writes straight into the
// concatenation or model output that the value ends up in.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "plan/plan.h"

namespace runnel {

class WeightCache;

inline kernels::Type kernel_type(DataType type) { return static_cast<kernels::Type>(type); }

/// Whether two views would be the same elements if they were of the same buffer.
inline bool lies_as(const View& first, const View& second) {
  return first.offset == second.offset && first.shape == second.shape &&
         first.strides == second.strides && size_of(first.type) == size_of(second.type);
}

class Lowering {
 public:
  /// With no cache, constants are computed by the plan's own steps: that is how they are folded.
  Lowering(Plan& plan, WeightCache* weights) : plan_(plan), weights_(weights) {}

  /// Computes each of `results` into the matching destination.
  void lower(const Values& results, const std::vector<View>& destinations);
  /// The same for the body of a branch or loop.
  void lower_body(const Graph& body, const std::vector<View>& arguments,
                  const std::vector<View>& destinations);

  const Target& target() const { return *plan_.target; }
  const kernels::Geometry& geometry() const { return plan_.target->geometry; }
  /// Null while constants are being folded.
  WeightCache* weight_cache() const { return weights_; }
  bool is_used(Value value) const;

  // Inputs. A value that an op builds while it is being lowered, such as its packed weights, is
  // lowered on first use, or evaluated if it is constant.

  View view(Value value);
  /// With no gaps, and its axes in `order`, outermost first. Copies if it must.
  View arranged(Value value, const Axes& order);
  View dense(Value value) { return arranged(value, axis_range(0, value.rank())); }
  /// With adjacent elements along `axis`. Copies if it must, and before any windows are unfolded.
  View contiguous(Value value, int axis);
  /// The elements that `contiguous` would copy at run time.
  int64_t elements_to_rearrange(Value value, int axis);

  // Outputs.

  void bind(Value value, View view) { views_[value.id()] = std::move(view); }
  /// Binds a place in which the last `packed_axes` of `order` make one run of adjacent elements.
  View allocate(Value value, const Axes& order, int packed_axes);
  View allocate_dense(Value value) {
    return allocate(value, axis_range(0, value.rank()), value.rank());
  }
  /// The axis along which the value's users are known to need adjacent elements.
  std::optional<int> wanted_axis(Value value) const;
  View temporary(DataType type, const Shape& shape, const Axes& order);
  View temporary(DataType type, const Shape& shape);

  // Steps.

  template <class Params>
  Step& emit(const Params& params, std::vector<Operand> operands, const View& result) {
    return emit(params, {.operands = std::move(operands), .result = {result.type, result.shape}});
  }
  template <class Params>
  Step& emit(const Params& params, Step step) {
    step.kernel = kernel_of<Params>;
    step.params = std::make_shared<const Params>(params);
    return emit(std::move(step));
  }
  Step& emit(Step step);
  /// Returns the step, whose destination is set later.
  size_t emit_jump(const std::optional<View>& unless = {});
  void copy(const View& from, const View& to);
  size_t step_count() const { return plan_.steps.size(); }
  Step& step(size_t index) { return plan_.steps[index]; }

 private:
  struct Use {
    Node* node;
    size_t input;
  };

  bool is_computed(const Node& node) const;
  void lower_node(Node& node);
  View constant_view(Value constant);
  std::optional<View> destination(Value value, const View& wish, const Axes& packed, int depth);
  std::optional<int> wanted_axis(Value value, int depth) const;

  Plan& plan_;
  WeightCache* weights_;
  std::shared_ptr<const Origin> origin_;
  // By value id.
  std::unordered_map<int, View> views_;
  /// Places promised to values that are not computed yet.
  std::unordered_map<int, View> reserved_;
  /// Dense copies of values that lie otherwise.
  std::unordered_map<int, View> copies_;
  std::unordered_map<int, std::vector<Use>> uses_;
};

}  // namespace runnel
