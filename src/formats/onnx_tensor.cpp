#include "formats/onnx_tensor.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <fstream>

#include "formats/onnx_fields.h"
#include "formats/protobuf.h"
#include "graph/fail.h"
#include "graph/onnx_types.h"
#include "graph/shape.h"

namespace runnel {
namespace {

namespace fields = onnx_fields;
namespace fs = std::filesystem;
using protobuf::Field;
using protobuf::for_each_field;

static_assert(std::endian::native == std::endian::little, "ONNX stores elements little-endian");

/// The field that holds the elements of this type when they are not raw.
uint32_t typed_field(DataType type) {
  switch (type) {
    case DataType::float32: return fields::Tensor::float_data;
    case DataType::float64: return fields::Tensor::double_data;
    case DataType::int64: return fields::Tensor::int64_data;
    case DataType::uint32:
    case DataType::uint64: return fields::Tensor::uint64_data;
    default: return fields::Tensor::int32_data;
  }
}

uint64_t parse_byte_count(const Entries& entries, std::string_view key, uint64_t fallback) {
  if (!entries.contains(key)) return fallback;
  const std::string_view text = entries.at(key);
  uint64_t count = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, count);
  if (error != std::errc() || stop != end) {
    fail("the {} of external data is \"{}\", which is not a number of bytes", key, text);
  }
  return count;
}

/// Follows links before comparing, so that none leads out of the folder.
fs::path confined(const fs::path& folder, const std::string& location) {
  const auto refuse = [&] {
    fail("external data \"{}\" lies outside the model's folder; copy it beside the model",
         location);
  };
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.has_root_path() || (!relative.empty() && *relative.begin() == "..")) refuse();

  std::error_code error;
  const fs::path root = fs::canonical(folder.empty() ? "." : folder, error);
  const fs::path file = error ? fs::path() : fs::canonical(root / relative, error);
  if (error) {
    fail("cannot open external data \"{}\", which belongs beside the model: {}", location,
         error.message());
  }
  if (std::ranges::mismatch(root, file).in1 != root.end()) refuse();
  if (!fs::is_regular_file(file, error)) fail("external data \"{}\" is not a file", location);
  return file;
}

}  // namespace

std::pair<std::string_view, std::string_view> read_entry(std::string_view message) {
  std::pair<std::string_view, std::string_view> entry;
  for_each_field(message, [&](Field& field) {
    if (field.number() == fields::Entry::key) entry.first = field.bytes();
    if (field.number() == fields::Entry::value) entry.second = field.bytes();
  });
  return entry;
}

StoredTensor::StoredTensor(std::string_view message) : message_(message) {
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case fields::Tensor::dims: field.append_to(shape_); break;
      case fields::Tensor::data_type: type_code_ = field.integer(); break;
      case fields::Tensor::name: name_ = field.bytes(); break;
      case fields::Tensor::raw_data: raw_ = field.bytes(); break;
      case fields::Tensor::external_data: external_.insert(read_entry(field.bytes())); break;
      case fields::Tensor::data_location: is_external_ = field.integer() != 0; break;
    }
  });
}

StoredSparseTensor StoredSparseTensor::from(std::string_view message) {
  std::string_view values, indices;
  Shape shape;
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case fields::SparseTensor::values: values = field.bytes(); break;
      case fields::SparseTensor::indices: indices = field.bytes(); break;
      case fields::SparseTensor::dims: field.append_to(shape); break;
    }
  });
  return {StoredTensor(values), StoredTensor(indices), std::move(shape)};
}

DataType StoredTensor::type() const {
  if (type_code_ == 0) fail("it has no element type");
  if (const auto type = type_numbered(type_code_)) return *type;
  unsupported("element type {} is not supported", name_of_type_numbered(type_code_));
}

int64_t StoredTensor::byte_count() const {
  if (shape_.size() > max_rank) {
    unsupported("it has {} axes, and the limit is {}", shape_.size(), max_rank);
  }
  return element_count(shape_) * static_cast<int64_t>(size_of(type()));
}

Tensor StoredTensor::load(const std::optional<fs::path>& folder) const {
  Tensor tensor = is_external_ ? load_external(folder) : raw_ ? load_raw() : load_typed();
  if (tensor.type() == DataType::boolean) {
    // Any other byte would be undefined behaviour when read as a bool.
    for (std::byte& byte : tensor.bytes()) byte = std::byte{byte != std::byte{0}};
  }
  return tensor;
}

Tensor StoredTensor::load_raw() const {
  if (std::ssize(*raw_) != byte_count()) {
    fail("it holds {} bytes, but {} {} needs {}", raw_->size(), name_of(type()), to_string(shape_),
         byte_count());
  }
  return Tensor(TensorView{type(), shape_, raw_->data()});
}

Tensor StoredTensor::load_typed() const {
  const DataType element_type = type();
  const size_t width = size_of(element_type);
  const size_t count = byte_count() / width;
  const auto mismatch = [&] { fail("its elements do not match its shape {}", to_string(shape_)); };
  // An element takes at least a byte, so a false shape is caught before it is allocated.
  if (count > message_.size()) mismatch();

  Tensor tensor = Tensor::uninitialised(element_type, shape_);
  std::byte* const elements = tensor.bytes().data();
  size_t stored = 0;
  // Narrow integers and float16 are the low bytes of a varint.
  const auto store = [&](auto element) {
    if (stored == count) mismatch();
    if (width == sizeof element) {
      std::memcpy(elements + stored++ * width, &element, sizeof element);
    } else {
      std::memcpy(elements + stored++ * width, &element, std::min(width, sizeof element));
    }
  };
  for_each_field(message_, [&](Field& field) {
    if (field.number() != typed_field(element_type)) return;
    switch (element_type) {
      case DataType::float32: return field.each<float>(store);
      case DataType::float64: return field.each<double>(store);
      default: return field.each<int64_t>(store);
    }
  });
  if (stored != count) mismatch();
  return tensor;
}

Tensor StoredTensor::load_external(const std::optional<fs::path>& folder) const {
  const std::string location(external_.contains("location") ? external_.at("location") : "");
  if (!folder) {
    fail("its elements are in the file \"{}\", so load the model from its path", location);
  }
  const uint64_t needed = byte_count();
  const uint64_t offset = parse_byte_count(external_, "offset", 0);
  const uint64_t length = parse_byte_count(external_, "length", needed);
  if (length != needed) {
    fail("its external data has {} bytes, but {} {} needs {}", length, name_of(type()),
         to_string(shape_), needed);
  }
  std::ifstream file(confined(*folder, location), std::ios::binary | std::ios::ate);
  if (!file) fail("cannot open external data \"{}\"", location);
  const uint64_t available = file.tellg();
  if (offset > available || needed > available - offset) {
    fail("external data \"{}\" is truncated: it has {} bytes, and {} are needed from offset {}",
         location, available, needed, offset);
  }
  Tensor tensor = Tensor::uninitialised(type(), shape_);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(tensor.bytes().data()), static_cast<std::streamsize>(needed));
  if (!file) fail("cannot read external data \"{}\"", location);
  return tensor;
}

}  // namespace runnel
