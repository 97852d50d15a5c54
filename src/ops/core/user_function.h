// The primitives that run the user's code.
#pragma once

#include "graph/graph.h"
#include "runnel/function.h"

namespace runnel::ops {

/// Asks its function for the outputs' shapes whenever it is applied.
struct CallFunction final : Op {
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  std::string name;
  std::shared_ptr<const UserFunction> function;
  std::vector<FunctionAttribute> attributes;
  size_t output_count = 1;
  /// Those of the latest `apply`, as text: one function may serve Lambdas of several shapes.
  std::string results;
};

/// x, after `earlier`, which may be null, has been computed. On the way a callback that is not null
/// sees x under that name.
Value watch(Value earlier, Value x, std::string name, std::shared_ptr<const AfterLayer> callback);

}  // namespace runnel::ops
