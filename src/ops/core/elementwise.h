// Functions of each element, with NumPy's broadcasting. Operands must share a type.
#pragma once

#include "graph/graph.h"
#include "kernels/params/codes.h"

namespace runnel::ops {

using kernels::Function;

/// Comparisons give bool. Float16 has only `cast`: compute in float32.
Value map(Function function, Values inputs);
/// A float goes to an integer by truncation, and anything to bool by comparison with zero.
Value cast(Value x, DataType type);

inline Value map(Function function, Value x) { return map(function, Values{x}); }
inline Value map(Function function, Value a, Value b) { return map(function, Values{a, b}); }
Value map(Function function, Value a, double b);
inline Value select(Value condition, Value chosen, Value otherwise) {
  return map(Function::select, Values{condition, chosen, otherwise});
}
Value logical_not(Value x);
Value clamp(Value x, double low, double high);

inline Value operator-(Value x) { return map(Function::negate, x); }
inline Value operator+(Value a, Value b) { return map(Function::add, a, b); }
inline Value operator-(Value a, Value b) { return map(Function::subtract, a, b); }
inline Value operator*(Value a, Value b) { return map(Function::multiply, a, b); }
inline Value operator/(Value a, Value b) { return map(Function::divide, a, b); }
inline Value operator+(Value a, double b) { return map(Function::add, a, b); }
inline Value operator-(Value a, double b) { return map(Function::subtract, a, b); }
inline Value operator*(Value a, double b) { return map(Function::multiply, a, b); }
inline Value operator/(Value a, double b) { return map(Function::divide, a, b); }
Value operator-(double a, Value b);
Value operator/(double a, Value b);

/// Every input has the output's rank.
struct Map final : Op {
  explicit Map(Function applied) : function(applied) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  Function function;
};

struct Cast final : Op {
  explicit Cast(DataType target) : type(target) {}
  std::string describe() const override;
  Values apply(const Values& inputs) const override;
  void lower(Lowering& lowering, Node& node) const override;

  DataType type;
};

bool commutes(Function function);
bool is_map(Value value, Function function);
const char* name_of(Function function);

}  // namespace runnel::ops
