#include "formats/tflite/file.h"

#include <algorithm>

#include "formats/tflite/builtin_names.h"
#include "formats/tflite/sparsity.h"
#include "graph/fail.h"
#include "graph/shape.h"

namespace runnel::tflite {
namespace {

struct ElementType {
  std::string_view name;
  std::optional<DataType> type;
};

/// By the file's number for each. Int4 is widened as it is read.
constexpr ElementType element_types[] = {{"float32", DataType::float32},
                                         {"float16", DataType::float16},
                                         {"int32", DataType::int32},
                                         {"uint8", DataType::uint8},
                                         {"int64", DataType::int64},
                                         {"string"},
                                         {"bool", DataType::boolean},
                                         {"int16", DataType::int16},
                                         {"complex64"},
                                         {"int8", DataType::int8},
                                         {"float64", DataType::float64},
                                         {"complex128"},
                                         {"uint64", DataType::uint64},
                                         {"resource"},
                                         {"variant"},
                                         {"uint32", DataType::uint32},
                                         {"uint16", DataType::uint16},
                                         {"int4", DataType::int8},
                                         {"bfloat16"}};

bool has_type(const FileTensor& tensor, std::string_view name) {
  return tensor.type_code < std::ssize(element_types) &&
         element_types[tensor.type_code].name == name;
}

/// Two to a byte, the lower half first.
void widen_int4(std::span<const std::byte> packed, std::span<int8_t> values) {
  for (size_t index = 0; index < values.size(); ++index) {
    const int half = std::to_integer<int>(packed[index / 2] >> (index % 2 * 4)) & 15;
    values[index] = static_cast<int8_t>(half < 8 ? half : half - 16);
  }
}

void check_index(int64_t index, size_t count, const char* kind) {
  if (index < 0 || index >= static_cast<int64_t>(count)) {
    fail("the TFLite file is damaged: it refers to {} {}, but has {}", kind, index, count);
  }
}

std::span<const std::byte> parse_buffer(const FlatBuffer& buffer, const Table& table) {
  enum Field { inline_data, offset, size };
  // An offset of 1 is what the converter writes before it knows the real one.
  const auto start = table.scalar<uint64_t>(offset);
  return start > 1 ? buffer.region(start, table.scalar<uint64_t>(size)) : table.bytes(inline_data);
}

void parse_quantisation(const Table& table, FileTensor& tensor) {
  enum Field { scales = 2, zero_points, other_scheme, axis = 6 };
  if (table.flag(other_scheme)) tensor.unsupported_storage = "blockwise or custom quantisation";
  Quantisation stated{table.list<float>(scales), table.list<int64_t>(zero_points)};
  // Old converters give plain tensors a scale of 0, and leave scales on float ones.
  if (stated.scales.empty() || stated.scales == std::vector{0.0f}) return;
  if (has_type(tensor, "float32") || has_type(tensor, "float16") || has_type(tensor, "bool"))
    return;
  // They also give a bias the axis of its weights.
  if (stated.scales.size() > 1 && tensor.rank() > 1) stated.axis = table.integer(axis);
  if (stated.zero_points.size() == 1) {
    stated.zero_points = Shape(stated.scales.size(), stated.zero_points[0]);
  }
  tensor.quantisation = std::move(stated);
}

using Buffers = std::vector<std::span<const std::byte>>;

FileTensor parse_tensor(const Table& table, const Buffers& buffers) {
  enum Field { shape, type, buffer, name, quantisation, is_variable, sparsity, external = 10 };
  FileTensor tensor{table.text(name), table.scalar<uint8_t>(type), table.integers(shape)};
  tensor.is_variable = table.flag(is_variable);
  // Buffer 0 stands for none.
  if (const auto index = table.scalar<uint32_t>(buffer); index != 0) {
    check_index(index, buffers.size(), "buffer");
    if (!tensor.is_variable) tensor.data = buffers[index];
  }
  parse_quantisation(table.table(quantisation), tensor);
  tensor.sparsity = table.table(sparsity);
  if (tensor.sparsity && has_type(tensor, "int4"))
    tensor.unsupported_storage = "sparse int4 weights";
  if (table.scalar<uint32_t>(external) != 0) tensor.unsupported_storage = "weights in another file";
  return tensor;
}

std::string parse_operator_name(const Table& table) {
  enum Field { byte_code, custom_name, code = 3 };
  // The code outgrew its byte. Old files have only that, and new ones stop it at 127.
  const std::string name =
      builtin_name(std::max<int64_t>(table.scalar<int8_t>(byte_code), table.integer(code)));
  return name == "CUSTOM" ? fmt::format("CUSTOM \"{}\"", table.text(custom_name)) : name;
}

std::vector<int64_t> tensor_list(const Table& table, int field, const Subgraph& subgraph,
                                 bool may_omit = false) {
  std::vector<int64_t> positions = table.integers(field);
  for (const int64_t position : positions) {
    if (!may_omit || position != omitted) check_index(position, subgraph.tensors.size(), "tensor");
  }
  return positions;
}

FileOperator parse_operator(const Table& table, const std::vector<Table>& codes,
                            const Subgraph& subgraph) {
  enum Field { code, inputs, outputs, options_kind, options, intermediates = 8 };
  const auto index = table.scalar<uint32_t>(code);
  check_index(index, codes.size(), "operator code");
  return {parse_operator_name(codes[index]),     tensor_list(table, inputs, subgraph, true),
          tensor_list(table, outputs, subgraph), tensor_list(table, intermediates, subgraph),
          table.scalar<uint8_t>(options_kind),   table.table(options)};
}

Subgraph parse_subgraph(const Table& table, const std::vector<Table>& codes,
                        const Buffers& buffers) {
  enum Field { tensors, inputs, outputs, operators };
  Subgraph subgraph;
  for (const Table& each : table.tables(tensors)) {
    FileTensor& tensor = subgraph.tensors.emplace_back(parse_tensor(each, buffers));
    if (tensor.name.empty()) tensor.name = fmt::format("tensor_{}", subgraph.tensors.size() - 1);
  }
  subgraph.inputs = tensor_list(table, inputs, subgraph);
  subgraph.outputs = tensor_list(table, outputs, subgraph);
  for (const Table& each : table.tables(operators)) {
    subgraph.operators.push_back(parse_operator(each, codes, subgraph));
  }
  return subgraph;
}

}  // namespace

DataType FileTensor::type() const {
  if (unsupported_storage) unsupported("{}", unsupported_storage);
  if (type_code >= std::ssize(element_types)) unsupported("element type {}", type_code);
  const ElementType& known = element_types[type_code];
  if (!known.type || (known.name == "int4" && data.empty())) unsupported("type {}", known.name);
  return *known.type;
}

bool FileTensor::is_resource() const { return has_type(*this, "resource"); }
bool FileTensor::is_complex() const { return has_type(*this, "complex64"); }
bool FileTensor::is_empty() const { return std::ranges::contains(shape, 0); }

const Shape& FileTensor::checked_shape() const {
  if (rank() > max_rank) unsupported("more than {} axes", max_rank);
  located([&] { return fmt::format("tensor \"{}\"", name); }, [&] { element_count(shape); });
  return shape;
}

Weights FileTensor::weights() const {
  if (!sparsity) return Weights(elements());
  const FileTensor listed = {
      name, type_code, {static_cast<int64_t>(data.size() / size_of(type()))}, data};
  const Tensor values = listed.elements();
  const Shape& whole = checked_shape();
  return located([&] { return fmt::format("tensor \"{}\"", name); },
                 [&] { return Weights(sparse_elements(sparsity, whole, values)); });
}

Tensor FileTensor::elements() const {
  if (sparsity) unsupported("a sparse tensor where a size, an index or a state is needed");
  const size_t count = element_count(checked_shape());
  const bool is_packed = has_type(*this, "int4");
  const size_t needed = is_packed ? (count + 1) / 2 : count * size_of(type());
  if (data.size() != needed) {
    fail("tensor \"{}\" has {} bytes, but {} {} needs {}", name, data.size(), name_of(type()),
         to_string(shape), needed);
  }
  Tensor tensor = Tensor::uninitialised(type(), shape);
  if (is_packed) {
    widen_int4(data, tensor.values<int8_t>());
  } else if (type() == DataType::boolean) {
    std::ranges::transform(data, tensor.values<bool>().begin(),
                           [](std::byte stored) { return stored != std::byte{0}; });
  } else {
    std::copy_n(data.data(), data.size(), tensor.bytes().data());
  }
  return tensor;
}

File parse_file(FlatBuffer& buffer) {
  enum Field { version, codes, subgraphs, description, buffers };
  constexpr uint32_t known_version = 3;
  const Table root = buffer.root();
  if (const auto stated = root.scalar<uint32_t>(version); stated != known_version) {
    fail("the TFLite file is damaged, or its schema version is {} and not {}", stated,
         known_version);
  }
  Buffers contents;
  for (const Table& each : root.tables(buffers)) contents.push_back(parse_buffer(buffer, each));
  const std::vector<Table> code_tables = root.tables(codes);
  File file{root.text(description)};
  for (const Table& each : root.tables(subgraphs)) {
    file.subgraphs.push_back(parse_subgraph(each, code_tables, contents));
  }
  if (file.subgraphs.empty()) fail("the TFLite file has no graph");
  return file;
}

}  // namespace runnel::tflite
