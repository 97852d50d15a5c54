#pragma once

#include "graph/graph.h"

namespace runnel::ops {

/// `count` runs of `rows` rows, each starting `spacing` rows after the one before.
struct Taps {
  int64_t rows = 1;
  int64_t count = 1;
  int64_t spacing = 1;
  int64_t extent() const { return (count - 1) * spacing + rows; }
  auto operator<=>(const Taps&) const = default;
};

struct HistoryOutputs {
  Value taps;  ///< [count, rows, width]
  Value ring;
  Value oldest;
};

/// Reads taps from the rows of `ring` followed by those of `frames`, then pushes `frames` into the
/// ring, which is at least as long. Both are [rows, width]; `oldest`, an int32, is the ring's first
/// row. `ring` and `oldest` are updated where they lie, so they must be state that nothing else
/// reads.
HistoryOutputs history(Value frames, Value ring, Value oldest, const Taps& taps);

/// `state`, or where the bool `is_first` holds, `fill` broadcast to its shape. It is filled where
/// it lies, at no cost to other steps, so it must be state that nothing else reads.
Value primed(Value state, Value is_first, Value fill);

/// Whether `next` ends up in the memory of `state` with no copy.
bool is_left_in_place(Value next, Value state);

struct Prime final : Op {
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;
};

struct History final : Op {
  explicit History(const Taps& wanted) : taps(wanted) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  Taps taps;
};

}  // namespace runnel::ops
