#include "ops/onnx/matrix.h"

#include "ops/onnx/compose.h"

namespace runnel::onnx {

Value multiply_inputs(const Call& call, Value a, size_t left, Value b, size_t right) {
  call.input_of_rank(left, 1);
  call.input_of_rank(right, 1);
  const int64_t depth = b.dim(b.rank() == 1 ? 0 : -2);
  if (a.dim(-1) != depth) {
    fail("input \"{}\" has {} features, but \"{}\" expects {}", call.input_name(left), a.dim(-1),
         call.input_name(right), depth);
  }
  return matmul(a, b);
}

namespace {

/// Other integers wrap round alike when they are multiplied as int64 and cast back.
Value multipliable(Value x) {
  return is_floating(x.type()) || x.type() == DataType::int32 ? x : cast(x, DataType::int64);
}

Operands matrix_product(const Call& call) {
  const Value a = call.input(0), b = call.input(1);
  return {cast(multiply_inputs(call, multipliable(a), 0, multipliable(b), 1), a.type())};
}

Operands general_product(const Call& call) {
  Value a = call.input(0), b = call.input_of_rank(1, 2, 2);
  if (call.flag("transA") && a.rank() > 1) a = move_axis(a, a.rank() - 2, a.rank() - 1);
  if (call.flag("transB")) b = transpose(b, {1, 0});
  const float alpha = call.real("alpha", 1), beta = call.real("beta", 1);
  // Integers are scaled in float64, and truncated once.
  const bool is_exact = is_floating(a.type()) || (alpha == 1 && beta == 1);
  const DataType working = is_exact ? a.type() : DataType::float64;
  const Value y =
      cast(multiply_inputs(call, multipliable(a), 0, multipliable(b), 1), working) * alpha;
  if (!call.has_input(2) || beta == 0) return {cast(y, a.type())};
  const Value c = call.input(2);
  if (broadcast_shapes(y.shape(), c.shape()) != y.shape()) {
    fail("input \"{}\" has shape {}, which is larger than the product's {}", call.input_name(2),
         to_string(c.shape()), to_string(y.shape()));
  }
  return {cast(y + cast(c, working) * beta, a.type())};
}

Operands einstein_sum(const Call& call) {
  Values operands = call.inputs();
  for (Value& operand : operands) operand = multipliable(operand);
  return {cast(einsum(call.attribute<std::string>("equation"), operands), call.input(0).type())};
}

constexpr Operator matrix_table[] = {
    {"Einsum", einstein_sum, Operator::any_number, "equation",
     "Operands are contracted from left to right."},
    {"Gemm", general_product, 3, "alpha beta transA transB"},
    {"MatMul", matrix_product, 2},
};

}  // namespace

Family matrix_family() { return {"Matrix products", matrix_table}; }

}  // namespace runnel::onnx
