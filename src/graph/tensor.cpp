#include "runnel/tensor.h"

#include <fmt/format.h>

#include <cstring>
#include <limits>

#include "graph/fail.h"
#include "graph/memory.h"
#include "kernels/number.h"

namespace runnel {

const char* name_of(DataType type) noexcept {
  switch (type) {
    case DataType::float32: return "float32";
    case DataType::uint8: return "uint8";
    case DataType::int8: return "int8";
    case DataType::uint16: return "uint16";
    case DataType::int16: return "int16";
    case DataType::int32: return "int32";
    case DataType::int64: return "int64";
    case DataType::boolean: return "bool";
    case DataType::float16: return "float16";
    case DataType::float64: return "float64";
    case DataType::uint32: return "uint32";
    case DataType::uint64: return "uint64";
  }
  return "unknown";
}

size_t size_of(DataType type) noexcept {
  return kernels::bytes_of(static_cast<kernels::Type>(type));
}

int64_t element_count(std::span<const int64_t> shape) {
  // The limit holds for the other axes of an empty tensor too, so that no stride can overflow.
  constexpr int64_t limit = std::numeric_limits<int32_t>::max();
  int64_t count = 1;
  bool empty = false;
  for (const int64_t size : shape) {
    if (size < 0)
      fail("shape {} has a negative dimension", fmt::format("[{}]", fmt::join(shape, ", ")));
    empty = empty || size == 0;
    if (size > limit || (count *= std::max<int64_t>(size, 1)) > limit) {
      fail("shape {} has more than the limit of {} elements", to_string(shape), limit);
    }
  }
  return empty ? 0 : count;
}

std::string to_string(std::span<const int64_t> shape) {
  std::string text = "[";
  for (const int64_t size : shape) {
    if (text.size() > 1) text += ", ";
    text += size < 0 ? "?" : std::to_string(size);
  }
  return text + "]";
}

Tensor Tensor::uninitialised(DataType type, Shape shape) {
  Tensor tensor;
  tensor.type_ = type;
  tensor.size_ = element_count(shape);
  tensor.shape_ = std::move(shape);
  tensor.storage_ = allocate_for_kernels(tensor.size_ * size_of(type));
  return tensor;
}

Tensor::Tensor(DataType type, Shape shape) : Tensor(uninitialised(type, std::move(shape))) {
  std::memset(storage_.get(), 0, bytes().size());
}

Tensor::Tensor(TensorView view)
    : Tensor(uninitialised(view.type, {view.shape.begin(), view.shape.end()})) {
  std::copy_n(static_cast<const std::byte*>(view.data), bytes().size(), storage_.get());
}

Tensor Tensor::reshaped(Shape shape) const {
  if (element_count(shape) != static_cast<int64_t>(size_)) {
    fail("cannot reshape {} to {}", to_string(shape_), to_string(shape));
  }
  Tensor result = *this;
  result.shape_ = std::move(shape);
  return result;
}

Tensor Tensor::cast(DataType type) const {
  if (type == type_) return *this;
  Tensor result = uninitialised(type, shape_);
  const auto from_type = static_cast<kernels::Type>(type_);
  const auto to_type = static_cast<kernels::Type>(type);
  const auto* from = reinterpret_cast<const kernels::Byte*>(storage_.get());
  auto* to = reinterpret_cast<kernels::Byte*>(result.storage_.get());
  const kernels::Index from_size = kernels::bytes_of(from_type);
  const kernels::Index to_size = kernels::bytes_of(to_type);
  kernels::with_wide_type(from_type, [&](auto wide) {
    constexpr size_t block = 64;
    decltype(wide) values[block];
    for (size_t first = 0; first < size_; first += block) {
      const auto count = static_cast<kernels::Index>(std::min(block, size_ - first));
      kernels::load_numbers(values, from_type, from + first * from_size, from_size, count);
      kernels::store_numbers(values, to_type, to + first * to_size, to_size, count);
    }
  });
  return result;
}

void Tensor::check_type(DataType wanted) const {
  if (wanted != type_) fail("the tensor is {}, not {}", name_of(type_), name_of(wanted));
}

void Tensor::check_count(size_t count) const {
  if (count != size_) fail("{} values do not fill shape {}", count, to_string(shape_));
}

}  // namespace runnel
