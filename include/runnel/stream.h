#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runnel/tensor.h"

namespace runnel {

using Tensors = std::map<std::string, Tensor>;

/// How an output of a model with `stream_axis` follows the offline one. Join its steps and its
/// flush along `axis` and drop the first `delay` frames: the rest is the offline output.
struct Timing {
  /// Empty for an output with no time axis, which after each step is the offline result so far.
  std::optional<int> axis;
  int64_t delay = 0;
  /// In each step.
  int64_t frames = 0;
  /// The frames that a flush gives.
  int64_t owed = 0;
  bool operator==(const Timing&) const = default;
};

/// One kernel call, named after the node that it comes from.
struct Layer {
  std::string name;
  std::string op;
  std::string kernel;
  DataType type = DataType::float32;
  Shape shape;
  int64_t macs = 0;
  size_t weight_bytes = 0;
  size_t output_bytes = 0;
  /// Of the intermediate tensors that are alive while it runs.
  size_t live_bytes = 0;
};

/// What one step does and needs.
struct Summary {
  std::string instruction_set;
  std::vector<Layer> layers;
  int64_t macs = 0;
  size_t constant_bytes = 0;
  /// Inputs, outputs and state.
  size_t io_bytes = 0;
  size_t state_bytes = 0;
  size_t scratch_bytes = 0;
};

/// A model with fixed shapes and its own state. Use each stream from one thread at a time.
/// Its buffers keep their addresses for its life, and it may outlive its model.
class Stream {
 public:
  Stream(Stream&&) noexcept;
  Stream& operator=(Stream&&) noexcept;
  ~Stream();

  /// The inputs and outputs that are not state.
  const std::vector<TensorInfo>& inputs() const noexcept;
  const std::vector<TensorInfo>& outputs() const noexcept;

  /// Buffers by position in `inputs()` and `outputs()`. A step leaves its inputs intact.
  std::span<std::byte> input_bytes(size_t index) noexcept;
  std::span<const std::byte> output_bytes(size_t index) const noexcept;

  /// Buffers by name. These throw on a wrong name or element type.
  template <class T = float>
  std::span<T> input(std::string_view name) {
    const auto bytes = input_bytes(find_input(name, data_type_of<T>()));
    return {reinterpret_cast<T*>(bytes.data()), bytes.size() / sizeof(T)};
  }
  template <class T = float>
  std::span<const T> output(std::string_view name) const {
    const auto bytes = output_bytes(find_output(name, data_type_of<T>()));
    return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
  }

  /// Copies a tensor into input `index`. Throws unless its type and shape are the input's.
  void set_input(size_t index, TensorView tensor);

  /// With one thread, makes no allocation, lock or system call. After a failure, reset or restore
  /// the state.
  Status step() noexcept;
  /// Returns to the initial state, also with no allocation.
  void reset() noexcept;

  /// Steps through whole arrays, from the current state or from a saved `initial_state`, and joins
  /// each output's steps. With `stream_axis` that is along the time axes. Otherwise it is along an
  /// extra first axis, and an input without that axis is the same at every step.
  Tensors run(const Tensors& arrays, std::optional<std::span<const std::byte>> initial_state = {},
              std::vector<std::byte>* final_state = nullptr);
  /// Ends the signal: gives the frames still owed, and the last value of an output with no time
  /// axis. Then resets.
  Tensors flush();
  /// As `Model::timing`.
  const std::map<std::string, Timing>& timing() const noexcept;

  std::vector<std::byte> save() const;
  /// Throws, and changes nothing, if `saved` is damaged or comes from another model.
  void restore(std::span<const std::byte> saved);

  Summary summary() const;
  /// Seconds per step for each layer of `summary()`, over `steps` steps on the current inputs.
  /// Leaves the state as it was.
  std::vector<double> profile(int steps);

 private:
  friend class Model;
  friend class Streams;
  struct Impl;
  explicit Stream(std::unique_ptr<Impl> impl);
  size_t find_input(std::string_view name, DataType type) const;
  size_t find_output(std::string_view name, DataType type) const;

  std::unique_ptr<Impl> impl_;
};

}  // namespace runnel
