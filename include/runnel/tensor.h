#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "runnel/error.h"

namespace runnel {

/// Element types, numbered as ONNX numbers them.
enum class DataType {
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
};

/// NumPy's name for the type, such as "float32" or "bool".
const char* name_of(DataType type) noexcept;
size_t size_of(DataType type) noexcept;

template <class T>
constexpr DataType data_type_of() {
  using enum DataType;
  if constexpr (std::is_same_v<T, bool>) {
    return boolean;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == 4 ? float32 : float64;
  } else if constexpr (std::is_signed_v<T>) {
    return sizeof(T) == 1 ? int8 : sizeof(T) == 2 ? int16 : sizeof(T) == 4 ? int32 : int64;
  } else {
    return sizeof(T) == 1 ? uint8 : sizeof(T) == 2 ? uint16 : sizeof(T) == 4 ? uint32 : uint64;
  }
}

using Shape = std::vector<int64_t>;

/// Throws on a negative dimension, or past the limit of 2^31 - 1 elements.
int64_t element_count(std::span<const int64_t> shape);

/// As "[1, 576]"; an unknown (negative) dimension is "?".
std::string to_string(std::span<const int64_t> shape);

/// Dense row-major elements that belong to someone else.
struct TensorView {
  DataType type = DataType::float32;
  std::span<const int64_t> shape;
  const void* data = nullptr;
};

/// Dense row-major elements. Copies share them.
class Tensor {
 public:
  Tensor() = default;
  /// Filled with zeros.
  Tensor(DataType type, Shape shape);
  /// Copies the viewed elements.
  explicit Tensor(TensorView view);

  template <class T>
  static Tensor of(Shape shape, const std::vector<T>& values) {
    Tensor tensor(data_type_of<T>(), std::move(shape));
    tensor.check_count(values.size());
    std::copy(values.begin(), values.end(), tensor.values<T>().begin());
    return tensor;
  }
  template <class T>
  static Tensor scalar(T value) {
    return of<T>({}, {value});
  }
  /// For a caller that is about to write every element.
  static Tensor uninitialised(DataType type, Shape shape);

  DataType type() const noexcept { return type_; }
  const Shape& shape() const noexcept { return shape_; }
  size_t size() const noexcept { return size_; }
  TensorView view() const noexcept { return {type_, shape_, storage_.get()}; }

  std::span<std::byte> bytes() noexcept { return {storage_.get(), size_ * size_of(type_)}; }
  std::span<const std::byte> bytes() const noexcept {
    return {storage_.get(), size_ * size_of(type_)};
  }

  /// Throws unless T is the element type.
  template <class T>
  std::span<T> values() {
    check_type(data_type_of<T>());
    return {reinterpret_cast<T*>(storage_.get()), size_};
  }
  template <class T>
  std::span<const T> values() const {
    check_type(data_type_of<T>());
    return {reinterpret_cast<const T*>(storage_.get()), size_};
  }

  /// The same elements, shared, under another shape.
  Tensor reshaped(Shape shape) const;
  /// The elements converted as ONNX's Cast converts them.
  Tensor cast(DataType type) const;

 private:
  void check_type(DataType wanted) const;
  void check_count(size_t count) const;

  DataType type_ = DataType::float32;
  Shape shape_{0};
  size_t size_ = 0;
  std::shared_ptr<std::byte> storage_;
};

/// An input or output of a model.
struct TensorInfo {
  std::string name;
  DataType type = DataType::float32;
  /// A dimension that the file leaves open is -1.
  Shape shape;
  /// The file's name for each dimension, or "". Empty when it names none.
  std::vector<std::string> dimension_names;
  /// False when the file does not state the rank; `shape` is then empty.
  bool has_rank = true;
};

}  // namespace runnel
