// The state of a step that is being built. All of it starts as zeros.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <vector>

#include "graph/graph.h"
#include "ops/core/history.h"

namespace runnel::streaming {

struct StepForm {
  /// False leaves out all that only a flush needs.
  bool flushes = true;
  /// False keeps every history as a concatenation and a slice, which any runtime has.
  bool has_rings = true;
  bool operator==(const StepForm&) const = default;
};

class StepState {
 public:
  StepState(Graph& graph, StepForm form) : graph_(graph), form_(form) {}

  bool flushes() const { return form_.flushes; }
  bool has_rings() const { return form_.has_rings; }

  /// Named after the node that is being converted, and `role`.
  Value add(std::string_view role, DataType type, const Shape& shape);
  void set_next(Value state, Value next);

  /// Taps from the `past` rows before `frames` and from `frames`, which are [rows, width]. They are
  /// [count, rows, width]. Before the first step every row is `fill`, or zeros if that is null.
  Value history(Value frames, int64_t past, const ops::Taps& taps, Value fill);
  /// A bool.
  Value is_first_step();

  /// The steps taken before this one, as an int64. It stops at the largest `horizon` asked for.
  Value steps_taken(int64_t horizon);
  /// The same with no limit but that of an int64.
  Value all_steps_taken();
  /// 0 until the signal ends, then 1 in the first step of the flush, 2 in the second, and so on.
  Value flush_step();

  /// What `values` would be if the signal ended now and `steps` steps of a flush followed. It needs
  /// a form without rings, and all state complete.
  Values after_flush(const Values& values, int64_t steps);

  /// Adds the state that the graph's outputs depend on to its inputs and outputs.
  void finish();

 private:
  struct Slot {
    std::string name;
    Value current;
    Value next;
    /// A ring's.
    Value oldest, next_oldest;
  };

  Value add_named(std::string name, DataType type, const Shape& shape);
  Value unlisted_input(DataType type, const Shape& shape);
  Slot& slot_of(Value state);
  Value ring_history(Slot& slot, Value frames, Value ring, const ops::Taps& taps);
  static Value plain_history(Slot& slot, Value frames, Value past, const ops::Taps& taps);
  std::vector<Slot> live_slots() const;

  Graph& graph_;
  StepForm form_;
  std::vector<Slot> slots_;
  /// By the id of the state.
  std::map<int, size_t> positions_;
  /// By the id of the frames, the length of the past, the taps and the id of the fill.
  std::map<std::tuple<int, int64_t, ops::Taps, int>, Value> histories_;
  Value steps_, all_steps_, flush_;
  int64_t horizon_ = 0;
};

/// An int64 constant.

}  // namespace runnel::streaming
