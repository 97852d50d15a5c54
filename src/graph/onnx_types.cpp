#include "graph/onnx_types.h"

#include <map>

namespace runnel {

std::optional<DataType> type_numbered(int64_t code) {
  constexpr int64_t string_code = 8;
  if (code < 1 || code > static_cast<int64_t>(DataType::uint64) || code == string_code) return {};
  return static_cast<DataType>(code);
}

std::string name_of_type_numbered(int64_t code) {
  if (const auto type = type_numbered(code)) return name_of(*type);
  static const std::map<int64_t, const char*> others = {
      {0, "undefined"},       {8, "string"},      {14, "complex64"},
      {15, "complex128"},     {16, "bfloat16"},   {17, "float8e4m3fn"},
      {18, "float8e4m3fnuz"}, {19, "float8e5m2"}, {20, "float8e5m2fnuz"},
      {21, "uint4"},          {22, "int4"},       {23, "float4e2m1"},
      {24, "float8e8m0"},     {25, "uint2"},      {26, "int2"}};
  const auto found = others.find(code);
  return found == others.end() ? "number " + std::to_string(code) : found->second;
}

}  // namespace runnel
