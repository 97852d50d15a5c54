#include "formats/tflite/flatbuffer.h"

#include <bit>

#include "graph/fail.h"
#include "graph/limits.h"

namespace runnel::tflite {
namespace {

static_assert(std::endian::native == std::endian::little, "vectors are copied as they are stored");

/// Real files take up to about ten times their size, when they hold little but operators.
constexpr size_t most_expansion = 32;
constexpr size_t least_allowance = size_t{256} << 20;

std::span<const std::byte> aligned(std::span<const std::byte> bytes, std::vector<uint64_t>& copy) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % alignof(uint64_t) == 0) return bytes;
  copy.resize(bytes.size() / sizeof(uint64_t) + 1);
  std::memcpy(copy.data(), bytes.data(), bytes.size());
  return std::as_bytes(std::span(copy)).first(bytes.size());
}

}  // namespace

void verify(bool is_sound) {
  if (!is_sound) fail("the TFLite file is damaged or truncated");
}

FlatBuffer::FlatBuffer(std::span<const std::byte> bytes)
    : bytes_(aligned(bytes, aligned_)),
      // In a larger file, only weights lie beyond the reach of an offset.
      verifier_(reinterpret_cast<const uint8_t*>(bytes_.data()),
                std::min<size_t>(bytes_.size(), FLATBUFFERS_MAX_BUFFER_SIZE - 1), limits::nesting,
                UINT32_MAX),
      allowance_(std::min<size_t>(least_allowance + most_expansion * bytes.size(),
                                  limits::weight_bytes)) {}

Table FlatBuffer::root() { return {*this, 0}; }

std::span<const std::byte> FlatBuffer::region(uint64_t offset, uint64_t size) const {
  verify(offset <= bytes_.size() && size <= bytes_.size() - offset);
  return bytes_.subspan(offset, size);
}

void FlatBuffer::spend(size_t bytes) {
  if (bytes > allowance_) fail("the model needs more memory than a file of its size is allowed");
  allowance_ -= bytes;
}

Table::Table(FlatBuffer& buffer, size_t position) : buffer_(&buffer) {
  const flatbuffers::uoffset_t offset = buffer.verifier_.VerifyOffset(position);
  verify(offset != 0);
  const auto* start = reinterpret_cast<const uint8_t*>(buffer.bytes_.data()) + position + offset;
  verify(buffer.verifier_.VerifyTableStart(start) && buffer.verifier_.EndTable());
  table_ = reinterpret_cast<const flatbuffers::Table*>(start);
}

size_t Table::position_of(const void* address) const {
  return static_cast<const std::byte*>(address) - buffer_->bytes_.data();
}

std::span<const std::byte> Table::bytes(int field, size_t element_size) const {
  if (!has(field)) return {};
  verify(table_->VerifyOffset(buffer_->verifier_, slot(field)));
  const auto* vector = table_->GetPointer<const uint8_t*>(slot(field));
  size_t end = 0;
  verify(buffer_->verifier_.VerifyVectorOrString(vector, element_size, &end));
  return buffer_->bytes_.first(end).subspan(position_of(vector) + sizeof(flatbuffers::uoffset_t));
}

std::vector<int64_t> Table::integers(int field) const {
  const std::vector<int32_t> values = list<int32_t>(field);
  return {values.begin(), values.end()};
}

std::string Table::text(int field) const {
  const std::vector<char> letters = list<char>(field);
  return {letters.begin(), letters.end()};
}

Table Table::table(int field) const {
  if (!has(field)) return {};
  return {*buffer_, position_of(table_) + table_->GetOptionalFieldOffset(slot(field))};
}

std::vector<Table> Table::tables(int field) const {
  // Covers the description that the reader keeps of each.
  constexpr size_t bytes_per_table = 256;
  constexpr size_t offset_size = sizeof(flatbuffers::uoffset_t);
  const std::span<const std::byte> offsets = bytes(field, offset_size);
  std::vector<Table> items;
  for (size_t at = 0; at < offsets.size(); at += offset_size) {
    buffer_->spend(bytes_per_table);
    items.push_back({*buffer_, position_of(&offsets[at])});
  }
  return items;
}

}  // namespace runnel::tflite
