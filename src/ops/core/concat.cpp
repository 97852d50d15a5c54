#include "ops/core/concat.h"

#include <algorithm>
#include <utility>

#include "graph/fail.h"
#include "ops/core/constant.h"
#include "ops/core/view.h"
#include "ops/lowering.h"

namespace runnel::ops {
namespace {

/// A part that was cut from a larger value.
struct Cut {
  Value source;
  Slice slice;
  /// One index of the source's axis, reshaped to be stacked.
  bool restacked;
};

std::optional<Cut> cut_of(Value part, int axis) {
  const Value inner = part.made_by<Reshape>() != nullptr ? part.input() : part;
  const auto* slice = inner.made_by<Slice>();
  if (slice == nullptr) return {};
  if (inner == part && slice->axis == axis) return Cut{inner.input(), *slice, false};
  if (slice->count == 1 && part.dim(axis) == 1) return Cut{inner.input(), *slice, true};
  return {};
}

/// Extends `run` if `next` carries on where it ends.
bool extend(Cut& run, const std::optional<Cut>& next) {
  if (!next || next->source != run.source || next->restacked != run.restacked ||
      next->slice.axis != run.slice.axis) {
    return false;
  }
  // Two single elements make a run only if they are neighbours, forwards or backwards.
  const int64_t step = run.slice.count > 1                   ? run.slice.step
                       : next->slice.start < run.slice.start ? -1
                                                             : 1;
  if (next->slice.start != run.slice.start + run.slice.count * step) return false;
  if (next->slice.count > 1 && next->slice.step != step) return false;
  run.slice.count += next->slice.count;
  run.slice.step = step;
  return true;
}

/// Puts back together the neighbours that were cut from one value, as unrolled loops leave them.
Values rejoined(const Values& parts, int axis) {
  Values result;
  for (size_t first = 0, end = 1; first < parts.size(); first = end++) {
    std::optional<Cut> run = cut_of(parts[first], axis);
    while (run && end < parts.size() && extend(*run, cut_of(parts[end], axis))) ++end;
    if (end == first + 1) {
      result.push_back(parts[first]);
      continue;
    }
    Value whole = run->slice.apply({run->source})[0];
    if (run->restacked) {
      Shape shape = parts[first].shape();
      shape.erase(shape.begin() + axis);
      shape.insert(shape.begin(), run->slice.count);
      whole = move_axis(reshape(move_axis(whole, run->slice.axis, 0), shape), 0, axis);
    }
    result.push_back(whole);
  }
  return result;
}

}  // namespace

Value concat(Values parts, int axis) {
  if (parts.empty()) fail("there is nothing to concatenate");
  const Value first = parts.front();
  check_axis(first, axis);
  for (const Value part : parts) {
    if (part.type() != first.type()) {
      fail("cannot concatenate {} and {}", name_of(first.type()), name_of(part.type()));
    }
    if (part.rank() != first.rank() ||
        with_size(part.shape(), axis, first.dim(axis)) != first.shape()) {
      fail("cannot concatenate {} and {} along axis {}", to_string(first.shape()),
           to_string(part.shape()), axis);
    }
  }
  std::erase_if(parts, [&](Value part) { return part.dim(axis) == 0; });
  parts = rejoined(parts, axis);
  if (parts.size() <= 1) return parts.empty() ? first : parts.front();
  Shape starts;
  int64_t length = 0;
  for (const Value part : parts) starts.push_back(std::exchange(length, length + part.dim(axis)));
  return emit(Concat(axis, std::move(starts)), std::move(parts), first.type(),
              with_size(first.shape(), axis, length));
}

Value stack(Values parts, int axis) {
  for (Value& part : parts) part = unsqueeze(part, axis);
  return concat(std::move(parts), axis);
}

Value pad(Value x, int axis, int64_t before, int64_t after, Value fill) {
  check_axis(x, axis);
  const auto border = [&](int64_t length) {
    return broadcast(reshape(fill, {}), with_size(x.shape(), axis, std::max<int64_t>(length, 0)));
  };
  if (before == 0 && after == 0) return x;
  const Value padded = concat({border(before), x, border(after)}, axis);
  const int64_t length = padded.dim(axis);
  if (before < -length || after < -length || x.dim(axis) + before + after < 0) {
    fail("padding of {} and {} crops more than axis {} of {} holds", before, after, axis,
         to_string(x.shape()));
  }
  return slice(padded, axis, std::max<int64_t>(-before, 0), x.dim(axis) + before + after);
}

Value pad(Value x, int axis, int64_t before, int64_t after, double fill) {
  return pad(x, axis, before, after, scalar_like(x, fill));
}

Value replace_slice(Value x, int axis, int64_t start, Value part) {
  check_axis(part, axis);
  const Value before = slice(x, axis, 0, start);
  const int64_t end = start + part.dim(axis);
  return concat({before, part, slice(x, axis, end, x.dim(axis) - end)}, axis);
}

std::string Concat::describe() const { return fmt::format("concat axis={}", axis); }
Values Concat::apply(const Values& inputs) const { return {concat(inputs, axis)}; }

void Concat::lower(Lowering& lowering, Node& node) const {
  const Value largest = std::ranges::max(node.inputs, {}, [](Value part) {
    return part.made_by<Broadcast>() != nullptr ? 0 : part.size();
  });
  const View whole = lowering.allocate(node.output(), lowering.view(largest).memory_order(), 0);
  for (size_t i = 0; i < starts.size(); ++i) {
    const Value part = node.inputs[i];
    lowering.copy(lowering.view(part), whole.sliced(axis, starts[i], part.dim(axis)));
  }
}

}  // namespace runnel::ops
