#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "runnel/tensor.h"

namespace runnel {

using Entries = std::map<std::string_view, std::string_view>;

/// A TensorProto whose elements are still in the file, so that they are copied only once.
class StoredTensor {
 public:
  explicit StoredTensor(std::string_view message);

  const std::string& name() const { return name_; }
  int64_t type_code() const { return type_code_; }
  bool is_external() const { return is_external_; }
  /// Throws on an unsupported type or an impossible shape.
  int64_t byte_count() const;
  /// External data must lie inside `folder`.
  Tensor load(const std::optional<std::filesystem::path>& folder) const;

 private:
  DataType type() const;
  Tensor load_raw() const;
  Tensor load_typed() const;
  Tensor load_external(const std::optional<std::filesystem::path>& folder) const;

  std::string_view message_;
  std::string name_;
  int64_t type_code_ = 0;
  Shape shape_;
  std::optional<std::string_view> raw_;
  bool is_external_ = false;
  Entries external_;
};

/// A SparseTensorProto, which goes by the name of its values.
struct StoredSparseTensor {
  static StoredSparseTensor from(std::string_view message);

  StoredTensor values, indices;
  Shape shape;
};

/// The key and value of a StringStringEntryProto.
std::pair<std::string_view, std::string_view> read_entry(std::string_view message);

}  // namespace runnel
