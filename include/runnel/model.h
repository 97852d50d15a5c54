#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runnel/function.h"
#include "runnel/stream.h"
#include "runnel/streams.h"
#include "runnel/tensor.h"

namespace runnel {

struct Options {
  /// Fixes an input's shape. `run` needs none; `stream` needs every open dimension.
  std::map<std::string, Shape> shapes{};
  /// Fixes an input's value; it stops being an input. The value is converted to the input's type
  /// (an integer input refuses a value that it cannot hold), and one element fills any fixed shape.
  Tensors constants{};
  /// Input to output: a stream feeds that output back to that input, starting from zeros.
  std::map<std::string, std::string> state{};
  /// Input to time axis: a stream takes `chunk` frames of these at each step, and keeps whatever
  /// history the offline model needs. `shapes` and `run` still mean the offline model.
  std::map<std::string, int> stream_axis{};
  int64_t chunk = 1;
  /// False runs each operator on its own, with no fusion or cell recovery, to help find a fault.
  bool optimise = true;
  /// Builds each plan's kernels for its exact sizes with the system's compiler, and caches them.
  bool jit = false;
  /// The most threads that one step or run uses. Results do not depend on it.
  int threads = 1;
  /// Float16 or int8 stores the large weights of float layers in that type. Activations stay float.
  DataType weights = DataType::float32;
  /// For Lambda layers by their function's name, and for custom operators by "domain.Operator".
  std::map<std::string, UserFunction> functions{};
  /// Called with each layer's output in every run and step. Layers are then not fused.
  AfterLayer after_layer{};
};

class ConfiguredModel;
class Execution;
class ExecutionPool;
struct SourceModel;

/// The outputs of one run, in buffers borrowed from the model until this is destroyed.
class Results {
 public:
  Results(Results&&) noexcept;
  Results& operator=(Results&&) = delete;
  ~Results();

  /// By position in `Model::outputs()`.
  TensorView operator[](size_t index) const noexcept;

 private:
  friend class Model;
  explicit Results(std::shared_ptr<ExecutionPool> pool);

  std::shared_ptr<ExecutionPool> pool_;
  std::unique_ptr<Execution> execution_;
};

/// A loaded network. It is immutable: copies share it, and any number of threads may use it.
class Model {
 public:
  static Model load(const std::filesystem::path& path, const Options& options = {});
  /// Keeps no reference to `bytes`. A model with external data must be loaded from its path.
  static Model load(std::span<const std::byte> bytes, const Options& options = {});

  /// State included, constants left out, with the shapes that the options fix.
  const std::vector<TensorInfo>& inputs() const noexcept;
  /// As the file declares them, or exact once the inputs' shapes are fixed.
  const std::vector<TensorInfo>& outputs() const noexcept;
  const std::map<std::string, std::string>& metadata() const noexcept;
  /// Input and output pairs that look like state: candidates for `Options::state`.
  std::map<std::string, std::string> likely_state() const;

  /// Stateless: all inputs in, all outputs back.
  Tensors run(const Tensors& inputs) const;
  /// The same by position in `inputs()`, with no allocation for shapes that it has seen.
  Results run_views(std::span<const TensorView> inputs) const;

  /// Throws if an input's shape is open, or if its value decides a shape and is not a constant.
  Stream stream() const;
  /// So many streams that can step together.
  Streams streams(size_t count) const;
  /// By output, with `stream_axis`; otherwise empty. Throws as `stream` does.
  const std::map<std::string, Timing>& timing() const;
  /// One step of the stream as an ONNX file for any runtime, with its state as inputs and outputs.
  std::vector<std::byte> step_onnx() const;

  /// The whole model as an ONNX file, to which no option applies.
  std::vector<std::byte> onnx() const;
  /// Replaces the file only once the new one is whole.
  void save(const std::filesystem::path& path) const;

  /// For Runnel's own tools.
  static Model of(SourceModel source, const Options& options);
  const ConfiguredModel& configured() const noexcept;

 private:
  struct Impl;
  explicit Model(std::shared_ptr<Impl> impl);

  std::shared_ptr<Impl> impl_;
};

/// The instruction set that models run on: the best one that this CPU and RUNNEL_ISA allow.
const char* instruction_set();
const char* version() noexcept;

}  // namespace runnel
