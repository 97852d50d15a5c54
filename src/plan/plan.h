// A plan: a flat list of kernel calls over three regions of memory, with every decision made.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "graph/graph.h"
#include "plan/kernel_list.h"
#include "plan/target.h"
#include "plan/view.h"

namespace runnel {

enum class Region {
  constants,
  /// Inputs, outputs and state.
  io,
  /// Dead between steps.
  scratch,
};

struct Buffer {
  Region region = Region::scratch;
  size_t bytes = 0;
  /// In its region, once the plan is placed.
  size_t offset = 0;
  /// A constant's elements, which the plans of a model share.
  std::shared_ptr<const Tensor> elements;
};

/// An operand that the kernel does not use has no buffer.
struct Operand {
  Operand() = default;
  Operand(const View& view)  // NOLINT(google-explicit-constructor)
      : buffer(view.buffer), offset(view.offset * static_cast<int64_t>(size_of(view.type))) {}

  int buffer = -1;
  /// In bytes.
  int64_t offset = 0;
  /// For an output, a bit for each input operand whose buffer could be the same as this one's.
  uint32_t may_overwrite = 0;
  /// False where the kernel is known to touch nothing past the last element.
  bool reads_ahead = true;
  /// Bytes past the last element that the kernel reads, and ignores, whatever `reads_ahead` says.
  int overread = 0;

  /// An output may share an input's memory if it starts at least `lead` bytes before it, since the
  /// kernel goes through both in order.
  struct Follows {
    int input;
    int64_t lead;
  };
  std::optional<Follows> follows;
};

struct Step {
  enum class Kind {
    call,
    jump,
    /// Operand 0 is a bool.
    jump_if_false,
  };

  Kind kind = Kind::call;
  Kernel kernel = Kernel::count;
  /// The kernel's struct in kernel_list.h.
  std::shared_ptr<const void> params;
  /// From the JIT: the kernel with these parameters built in.
  KernelFunction compiled = nullptr;
  std::vector<Operand> operands;
  /// The step that a jump goes to, which may be one past the last.
  size_t destination = 0;

  std::shared_ptr<const Origin> origin;
  TensorType result;
  int64_t macs = 0;
  /// The elements that a reduction or a ranking reads.
  int64_t reduced = 0;
};

/// A dense tensor in the io region.
struct Port {
  TensorInfo info;
  int buffer = -1;
  /// What state starts as, if not zeros.
  std::optional<Tensor> initial;
};

struct Plan {
  const Target* target = nullptr;
  std::vector<Buffer> buffers;
  std::vector<Step> steps;
  /// State is in neither `inputs` nor `outputs`. It is named as its input is.
  std::vector<Port> inputs, outputs, state;
  size_t constant_bytes = 0;
  size_t io_bytes = 0;
  size_t scratch_bytes = 0;
  /// Keeps the steps' compiled kernels loaded.
  std::shared_ptr<void> compiled_code;
};

}  // namespace runnel
