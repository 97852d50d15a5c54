#include "cli/formats/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>

namespace runnel::cli {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr size_t version_bytes = 2;

constexpr std::pair<std::string_view, DataType> type_codes[] = {
    {"f2", DataType::float16}, {"f4", DataType::float32}, {"f8", DataType::float64},
    {"i1", DataType::int8},    {"i2", DataType::int16},   {"i4", DataType::int32},
    {"i8", DataType::int64},   {"u1", DataType::uint8},   {"u2", DataType::uint16},
    {"u4", DataType::uint32},  {"u8", DataType::uint64},  {"b1", DataType::boolean},
};

/// Removes `count` bytes from the front of `rest`.
std::string_view take(std::string_view& rest, size_t count) {
  if (rest.size() < count) {
    fail("the array is cut short: {} bytes are missing", count - rest.size());
  }
  const std::string_view taken = rest.substr(0, count);
  rest.remove_prefix(count);
  return taken;
}

/// The header is a Python dict literal. This is its text from the value of `key` on.
std::string_view value_of(std::string_view header, std::string_view key) {
  const size_t start = header.find(key);
  const size_t value = header.find_first_not_of(": ", header.find(':', start));
  if (value == std::string_view::npos) fail("the .npy header has no \"{}\"", key);
  return header.substr(value);
}

DataType parse_type(std::string_view description) {
  const std::string_view quoted = description.substr(0, description.find(','));
  for (const auto& [code, type] : type_codes) {
    // A quote, the byte order, the code, a quote.
    if (quoted.size() == code.size() + 3 && quoted.substr(2, code.size()) == code) return type;
  }
  fail("the array's type is {}, but only integers, floats and bool can be read", quoted);
}

Shape parse_shape(std::string_view tuple) {
  Shape shape;
  // Python 2 wrote an L after each size.
  for (size_t next = 0; (next = tuple.find_first_not_of("(, L", next)) != std::string_view::npos;) {
    if (tuple[next] == ')') return shape;
    const auto [stop, error] =
        std::from_chars(&tuple[next], tuple.data() + tuple.size(), shape.emplace_back());
    if (error != std::errc()) break;
    next = static_cast<size_t>(stop - tuple.data());
  }
  fail("the .npy header has a damaged shape");
}

void copy_from_fortran_order(const char* source, Tensor& tensor) {
  const Shape& shape = tensor.shape();
  const size_t width = size_of(tensor.type());
  std::byte* target = tensor.bytes().data();
  for (size_t element = 0; element < tensor.size(); ++element) {
    size_t rest = element;
    size_t position = 0;
    for (size_t axis = shape.size(); axis-- > 0;) {
      position = position * shape[axis] + rest % shape[axis];
      rest /= shape[axis];
    }
    std::memcpy(target + element * width, source + position * width, width);
  }
}

void swap_byte_order(Tensor& tensor) {
  const size_t width = size_of(tensor.type());
  for (size_t element = 0; element < tensor.size(); ++element) {
    std::ranges::reverse(tensor.bytes().subspan(element * width, width));
  }
}

}  // namespace

Tensor read_npy(std::span<const std::byte> bytes) {
  std::string_view rest(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  if (!rest.starts_with(magic)) fail("this is not a .npy file, as numpy.save writes");
  const char major_version = take(rest, magic.size() + version_bytes)[magic.size()];
  const std::string_view size_field = take(rest, major_version == 1 ? 2 : 4);
  uint32_t header_size = 0;
  std::memcpy(&header_size, size_field.data(), size_field.size());
  const std::string_view header = take(rest, header_size);

  const std::string_view description = value_of(header, "descr");
  const DataType type = parse_type(description);
  Shape shape = parse_shape(value_of(header, "shape"));
  const std::string_view data = take(rest, element_count(shape) * size_of(type));
  Tensor tensor = Tensor::uninitialised(type, std::move(shape));
  if (value_of(header, "fortran_order").starts_with("True")) {
    copy_from_fortran_order(data.data(), tensor);
  } else {
    std::ranges::copy(std::as_bytes(std::span(data)), tensor.bytes().begin());
  }
  if (description[1] == '>') swap_byte_order(tensor);
  return tensor;
}

void write_npy(std::FILE* file, const Recording& recording) {
  const auto* entry = std::ranges::find(type_codes, recording.type(),
                                        &std::pair<std::string_view, DataType>::second);
  const Shape& shape = recording.shape();
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{})}}", entry->first,
                  fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
  // Spaces and a newline bring the elements to a multiple of 64 bytes, as the format asks.
  constexpr size_t alignment = 64;
  constexpr size_t lead = magic.size() + version_bytes + sizeof(uint16_t);
  header.append(alignment - 1 - (lead + header.size()) % alignment, ' ').push_back('\n');

  std::string start(magic);
  start += {1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)};
  start += header;
  write_bytes(file, std::as_bytes(std::span(start)));
  recording.for_each_block([&](const Tensor& block) { write_bytes(file, block.bytes()); });
  flush(file);
}

}  // namespace runnel::cli
