// Walks protobuf messages. A field whose wire type does not suit its reader is an error.
#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstddef>
#include <span>
#include <string_view>
#include <type_traits>

#include "graph/fail.h"

namespace runnel::protobuf {

/// The file is not protobuf, or not the expected message. Whoever knows the file words the error.
struct Malformed {
  bool is_truncated = false;
};

class Field {
 public:
  explicit Field(protozero::pbf_reader& reader) : reader_(reader) {}

  uint32_t number() const { return number_; }

  /// A string, or a nested message.
  std::string_view bytes() {
    take(Wire::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }

  /// T is int64_t for every kind of varint, float or double.
  template <class T>
  T scalar() {
    if constexpr (std::is_same_v<T, float>) {
      take(Wire::fixed32);
      return reader_.get_float();
    } else if constexpr (std::is_same_v<T, double>) {
      take(Wire::fixed64);
      return reader_.get_double();
    } else {
      take(Wire::varint);
      return reader_.get_int64();
    }
  }
  int64_t integer() { return scalar<int64_t>(); }

  /// Visits the elements of a repeated field, which a writer may pack or not.
  template <class T, class Visit>
  void each(Visit visit) {
    if (reader_.wire_type() != Wire::length_delimited) return visit(scalar<T>());
    take(Wire::length_delimited);
    if constexpr (std::is_same_v<T, float>) {
      for (float element : reader_.get_packed_float()) visit(element);
    } else if constexpr (std::is_same_v<T, double>) {
      for (double element : reader_.get_packed_double()) visit(element);
    } else {
      for (int64_t element : reader_.get_packed_int64()) visit(element);
    }
  }
  template <class T>
  void append_to(std::vector<T>& list) {
    each<T>([&](T element) { list.push_back(element); });
  }

  void skip_unless_read() {
    if (!was_read_) reader_.skip();
  }

 private:
  using Wire = protozero::pbf_wire_type;

  void take(Wire expected) {
    if (reader_.wire_type() != expected) throw Malformed{};
    was_read_ = true;
  }

  protozero::pbf_reader& reader_;
  uint32_t number_ = reader_.tag();
  bool was_read_ = false;
};

/// Calls `visit` with each field in turn; it may leave a field unread.
template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
  try {
    protozero::pbf_reader reader(message.data(), message.size());
    while (reader.next()) {
      Field field(reader);
      visit(field);
      field.skip_unless_read();
    }
  } catch (const protozero::end_of_buffer_exception&) {
    throw Malformed{.is_truncated = true};
  } catch (const protozero::exception&) {
    throw Malformed{};
  }
}

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace runnel::protobuf
