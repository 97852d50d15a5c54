#include "cli/formats/numbers.h"

#include <fmt/format.h>

#include <cmath>

namespace runnel::cli {
namespace {

template <class T>
std::string format_number(T value, NumberStyle style) {
  if constexpr (std::is_floating_point_v<T>) {
    if (style == NumberStyle::brief) return fmt::format("{:.6g}", value);
    if (!std::isfinite(value)) return "null";
  }
  return fmt::format("{}", value);
}

template <class T>
std::vector<std::string> format_as(const Tensor& tensor, NumberStyle style) {
  const Tensor typed = tensor.cast(data_type_of<T>());
  std::vector<std::string> texts;
  for (const T value : typed.values<T>()) texts.push_back(format_number(value, style));
  return texts;
}

}  // namespace

std::vector<std::string> format_elements(const Tensor& tensor, NumberStyle style) {
  switch (tensor.type()) {
    case DataType::float16:
    case DataType::float32: return format_as<float>(tensor, style);
    case DataType::float64: return format_as<double>(tensor, style);
    case DataType::boolean: return format_as<bool>(tensor, style);
    case DataType::uint64: return format_as<uint64_t>(tensor, style);
    default: return format_as<int64_t>(tensor, style);
  }
}

}  // namespace runnel::cli
