#include "formats/onnx_value_info.h"

#include <algorithm>

#include "formats/onnx_fields.h"
#include "formats/protobuf.h"
#include "graph/onnx_types.h"

namespace runnel {
namespace {

namespace fields = onnx_fields;
using protobuf::Field;
using protobuf::for_each_field;

void read_dimension(std::string_view message, TensorInfo& info) {
  int64_t& length = info.shape.emplace_back(-1);
  std::string& name = info.dimension_names.emplace_back();
  for_each_field(message, [&](Field& field) {
    if (field.number() == fields::Dimension::value) length = std::max<int64_t>(field.integer(), -1);
    if (field.number() == fields::Dimension::name) name = field.bytes();
  });
}

void read_shape(std::string_view message, TensorInfo& info) {
  info.has_rank = true;
  info.shape.clear();
  info.dimension_names.clear();
  for_each_field(message, [&](Field& field) {
    if (field.number() == fields::Shape::dimension) read_dimension(field.bytes(), info);
  });
  if (std::ranges::all_of(info.dimension_names, &std::string::empty)) info.dimension_names.clear();
}

void read_tensor_type(std::string_view message, DeclaredValue& value) {
  for_each_field(message, [&](Field& field) {
    if (field.number() == fields::TensorType::shape) read_shape(field.bytes(), value.info);
    if (field.number() != fields::TensorType::element_type) return;
    const int64_t code = field.integer();
    value.has_type = code != 0;
    if (const auto type = type_numbered(code)) {
      value.info.type = *type;
    } else if (value.has_type) {
      value.foreign_type = name_of_type_numbered(code);
    }
  });
}

void read_type(std::string_view message, DeclaredValue& value) {
  for_each_field(message, [&](Field& field) {
    switch (field.number()) {
      case fields::Type::tensor: read_tensor_type(field.bytes(), value); break;
      case fields::Type::sequence: value.foreign_type = "sequence"; break;
      case fields::Type::map: value.foreign_type = "map"; break;
      case fields::Type::sparse_tensor: value.foreign_type = "sparse tensor"; break;
      case fields::Type::optional: value.foreign_type = "optional"; break;
    }
  });
}

}  // namespace

DeclaredValue read_value_info(std::string_view message) {
  DeclaredValue value;
  value.info.has_rank = false;
  for_each_field(message, [&](Field& field) {
    if (field.number() == fields::ValueInfo::name) value.info.name = field.bytes();
    if (field.number() == fields::ValueInfo::type) read_type(field.bytes(), value);
  });
  return value;
}

}  // namespace runnel
