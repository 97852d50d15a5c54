#include "api/builder/writer.h"
#include "ops/core/view.h"

namespace runnel::builder {
namespace {

/// A kernel in the model, as [features, units].
struct Matrix {
  Name name;
  int64_t units;
};

/// Checks a kernel's shape, which is in the user's layout.
int64_t units_of(const Writer& out, const Shape& kernel) {
  const Flow& x = out.input();
  const int64_t features = fixed_length(x, x.rank() - 1, "number of features");
  if (kernel.size() != 2 || kernel[out.is_keras() ? 0 : 1] != features) {
    fail("\"{}\" has {} features, so the kernel must be {}, not {}", x.name, features,
         out.is_keras() ? fmt::format("[{}, units]", features)
                        : fmt::format("[units, {}]", features),
         to_string(kernel));
  }
  return kernel[out.is_keras() ? 1 : 0];
}

Matrix matrix_of(Writer& out, const layers::Matrix& given) {
  const Value kernel = out.weights("kernel", given, out.input().type);
  const int64_t units = units_of(out, kernel.shape());
  return {out.constant("kernel", out.is_keras() ? kernel : ops::transpose(kernel, {1, 0})), units};
}

}  // namespace

Flow write(Writer& out, const layers::Dense& layer) {
  const Flow& x = out.input();
  if (x.type != DataType::float32 && x.type != DataType::int32)
    fail("it takes float32 or int32, but \"{}\" is {}", x.name, name_of(x.type));
  if (x.rank() < 2) fail("\"{}\" has no axis after its batch", x.name);
  const auto [kernel, units] = matrix_of(out, layer.kernel);
  Name y = out.add("MatMul", {x.name, kernel});
  if (is_given(layer.bias))
    y = out.add("Add", {y, out.constant("bias", out.weights("bias", layer.bias, {units}, x.type))});
  return {activate(out, layer.activation, y, -1, x.type), x.type,
          with_size(x.shape, x.rank() - 1, units)};
}

}  // namespace runnel::builder
