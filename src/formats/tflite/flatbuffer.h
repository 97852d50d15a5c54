// FlatBuffers tables, read by field number. Each field is verified as it is read, so the reader
// needs no generated code and never trusts a byte that it has not checked.
#pragma once

#include <flatbuffers/flatbuffers.h>

#include <cstring>
#include <span>
#include <string>
#include <vector>

namespace runnel::tflite {

class Table;

class FlatBuffer {
 public:
  /// The bytes must outlive this and its tables.
  explicit FlatBuffer(std::span<const std::byte> bytes);
  FlatBuffer(const FlatBuffer&) = delete;
  FlatBuffer& operator=(const FlatBuffer&) = delete;

  Table root();
  /// Bytes that are addressed from the start of the file.
  std::span<const std::byte> region(uint64_t offset, uint64_t size) const;
  /// Counts memory taken on the file's behalf. Any number of offsets may point at the same bytes,
  /// so a small file could otherwise expand without bound.
  void spend(size_t bytes);

 private:
  friend class Table;

  /// A copy, if the caller's bytes are not aligned.
  std::vector<uint64_t> aligned_;
  std::span<const std::byte> bytes_;
  flatbuffers::Verifier verifier_;
  size_t allowance_;
};

/// Throws the error for a damaged file unless `is_sound`.
void verify(bool is_sound);

/// An absent table has every field absent.
class Table {
 public:
  Table() = default;
  explicit operator bool() const { return table_ != nullptr; }

  bool has(int field) const { return table_ && table_->CheckField(slot(field)); }
  template <class T>
  T scalar(int field, T fallback = 0) const {
    if (!table_) return fallback;
    verify(table_->VerifyField<T>(buffer_->verifier_, slot(field), sizeof(T)));
    return table_->GetField<T>(slot(field), fallback);
  }
  int64_t integer(int field, int32_t fallback = 0) const { return scalar(field, fallback); }
  bool flag(int field) const { return scalar<uint8_t>(field) != 0; }

  /// The elements of a vector, where they lie in the file.
  std::span<const std::byte> bytes(int field, size_t element_size = 1) const;
  template <class T>
  std::vector<T> list(int field) const {
    const std::span<const std::byte> stored = bytes(field, sizeof(T));
    if (stored.empty()) return {};
    buffer_->spend(stored.size());
    std::vector<T> values(stored.size() / sizeof(T));
    std::memcpy(values.data(), stored.data(), stored.size());
    return values;
  }
  /// A vector of int32.
  std::vector<int64_t> integers(int field) const;
  std::string text(int field) const;
  Table table(int field) const;
  std::vector<Table> tables(int field) const;

 private:
  friend class FlatBuffer;
  /// The table that the offset at this position in the file points to.
  Table(FlatBuffer& buffer, size_t position);

  static flatbuffers::voffset_t slot(int field) {
    return flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(field));
  }
  size_t position_of(const void* address) const;

  FlatBuffer* buffer_ = nullptr;
  const flatbuffers::Table* table_ = nullptr;
};

}  // namespace runnel::tflite
