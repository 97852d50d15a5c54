// Control flow that is decided at run time. A body is a graph of its own, and sees only the values
// that are passed to it.
#pragma once

#include <memory>

#include "graph/graph.h"

namespace runnel::ops {

/// As a scalar. Throws unless it is one bool.
Value as_condition(Value condition);

/// Both bodies take `arguments`, and their outputs must agree in type and shape.
Values branch(Value condition, std::shared_ptr<Graph> if_true, std::shared_ptr<Graph> if_false,
              const Values& arguments);

/// Runs `body` while the condition holds, at most `trip_count` times.
///
/// The body takes (the iteration as an int64 scalar, carried..., fixed...) and gives (the next
/// condition, carried..., scanned...). The results are (carried..., scanned...), each scanned one
/// stacked along a new axis 0 of length `trip_count`; rows past an early end are zeros.
Values loop(int64_t trip_count, Value condition, std::shared_ptr<Graph> body, const Values& carried,
            const Values& fixed);

struct Branch final : Op {
  Branch(std::shared_ptr<Graph> chosen, std::shared_ptr<Graph> otherwise)
      : if_true(std::move(chosen)), if_false(std::move(otherwise)) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  std::shared_ptr<Graph> if_true, if_false;
};

struct Loop final : Op {
  Loop(int64_t most, std::shared_ptr<Graph> repeated, size_t carried)
      : trip_count(most), body(std::move(repeated)), carried_count(carried) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  int64_t trip_count;
  std::shared_ptr<Graph> body;
  size_t carried_count;
};

}  // namespace runnel::ops
