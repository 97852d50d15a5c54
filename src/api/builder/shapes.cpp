// Layers that only rearrange elements.
#include <algorithm>

#include "api/builder/writer.h"
#include "ops/onnx/call.h"

namespace runnel::builder {

Flow write(Writer& out, const layers::Flatten& /*layer*/) {
  return write(out, layers::Reshape{{open}});
}

Flow write(Writer& out, const layers::Reshape& layer) {
  const Flow& x = out.input();
  Shape known = layer.shape;
  const size_t unknown = std::erase(known, open);
  if (unknown > 1 || std::ranges::any_of(known, [](int64_t size) { return size < 1; }))
    fail("its sizes must be positive, but for one that may be -1");
  Shape shape = layer.shape;
  if (const auto sample = std::span(x.shape).subspan(1); !std::ranges::contains(sample, open)) {
    const int64_t count = element_count(sample), stated = element_count(known);
    if (unknown > 0 ? count % stated != 0 : count != stated) {
      fail("\"{}\" has {} elements after its batch, which do not make {}", x.name, count,
           to_string(shape));
    }
    std::ranges::replace(shape, open, count / stated);
  }
  shape.insert(shape.begin(), x.shape[0]);
  // ONNX reads a 0 as the input's length.
  Shape target = layer.shape;
  target.insert(target.begin(), 0);
  return {out.add("Reshape", {x.name, out.integers(target)}), x.type, shape};
}

Flow write(Writer& out, const layers::Permute& layer) {
  const Flow& x = out.input();
  if (!std::ranges::is_permutation(layer.axes, axis_range(1, x.rank())))
    fail("its axes must be an order of 1 to {}, not {}", x.rank() - 1, to_string(layer.axes));
  Axes order(layer.axes.begin(), layer.axes.end());
  order.insert(order.begin(), 0);
  return {out.transpose(x.name, order), x.type, permuted(x.shape, order)};
}

Flow write(Writer& out, const layers::Concatenate& layer) {
  if (out.inputs.size() < 2) fail("it takes two inputs or more, not {}", out.inputs.size());
  const Flow& first = out.inputs[0];
  const int axis = onnx::resolve_axis(layer.axis, first.rank());
  Shape shape = with_size(first.shape, axis, open);
  int64_t total = 0;
  Names parts;
  for (const Flow& x : out.inputs) {
    if (x.type != first.type || !std::ranges::equal(x.shape, shape, agree)) {
      fail("\"{}\" is {} {}, which cannot join {} {} along axis {}", x.name, name_of(x.type),
           to_string(x.shape), name_of(first.type), to_string(first.shape), axis);
    }
    total = total == open || x.shape[axis] == open ? open : total + x.shape[axis];
    std::ranges::transform(with_size(x.shape, axis, open), shape, shape.begin(), std::ranges::max);
    parts.push_back(x.name);
  }
  return {out.add("Concat", parts, {{"axis", int64_t{axis}}}), first.type,
          with_size(shape, axis, total)};
}

}  // namespace runnel::builder
