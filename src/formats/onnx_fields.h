// The field numbers of onnx.proto.
#pragma once

namespace runnel::onnx_fields {

struct Model {
  enum {
    ir_version = 1,
    producer_name,
    producer_version,
    domain,
    version,
    description,
    graph = 7,
    opset_import = 8,
    metadata = 14,
    functions = 25,
  };
};
struct Opset {
  enum { domain = 1, version = 2 };
};
struct Entry {
  enum { key = 1, value = 2 };
};
struct Function {
  enum {
    name = 1,
    input = 4,
    output = 5,
    node = 7,
    opset_import = 9,
    domain = 10,
    default_attribute = 11,
    overload = 13,
  };
};
struct Graph {
  enum {
    node = 1,
    name,
    initializer = 5,
    description = 10,
    input = 11,
    output = 12,
    sparse_initializer = 15
  };
};
struct Node {
  enum { input = 1, output, name, op_type, attribute, domain = 7, overload };
};
struct Attribute {
  enum {
    name = 1,
    real,
    integer,
    text,
    tensor,
    graph,
    reals,
    integers,
    texts,
    type = 20,
    reference,
    sparse_tensor,
  };
};
/// The values of Attribute::type.
struct AttributeType {
  enum {
    undefined,
    real,
    integer,
    text,
    tensor,
    graph,
    reals,
    integers,
    texts,
    sparse_tensor = 11
  };
};
struct ValueInfo {
  enum { name = 1, type };
};
struct Type {
  enum { tensor = 1, sequence = 4, map, sparse_tensor = 8, optional };
};
struct TensorType {
  enum { element_type = 1, shape };
};
struct Shape {
  enum { dimension = 1 };
};
struct Dimension {
  enum { value = 1, name };
};
struct Tensor {
  enum {
    dims = 1,
    data_type,
    float_data = 4,
    int32_data,
    int64_data = 7,
    name,
    raw_data,
    double_data,
    uint64_data,
    external_data = 13,
    data_location,
  };
};
struct SparseTensor {
  enum { values = 1, indices, dims };
};

}  // namespace runnel::onnx_fields
