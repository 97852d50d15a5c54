#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "compiler/specialise.h"
#include "graph/fork_safe_mutex.h"
#include "graph/source.h"
#include "ops/weight_cache.h"
#include "plan/plan.h"
#include "runnel/model.h"
#include "streaming/make_step.h"

namespace runnel {

/// A source model with its options checked and applied: what every plan of it is made from.
class ConfiguredModel {
 public:
  ConfiguredModel(SourceModel source, Options options);

  const SourceModel& source() const { return source_; }
  /// Their `state` includes the source's variables.
  const Options& options() const { return options_; }
  /// The source's, without constants and variables, and with the shapes that the options fix.
  const std::vector<TensorInfo>& inputs() const { return inputs_; }
  /// The source's, without the variables.
  std::vector<TensorInfo> outputs() const;
  /// Of the file, the constants, the state pairs and the streaming: what gives a saved state its
  /// meaning.
  Digest identity() const;

  /// One for each of `inputs()`; throws if a shape is open.
  std::vector<InputBinding> fixed_bindings() const;
  /// Whether the source's variables are a graph's last inputs and outputs, or are constants.
  enum class Variables { carried, initial };
  /// `bindings` follows `inputs()`. May throw ValuesNeeded, with positions in `inputs()`.
  std::unique_ptr<Graph> graph(const std::vector<InputBinding>& bindings,
                               Variables variables = Variables::carried) const;
  /// The graph of a stream's step. Throws if it depends on an open shape or on an input's value.
  std::unique_ptr<Graph> step_graph() const;
  /// With length 1 along its stream axis, if it has one.
  TensorInfo without_time(TensorInfo input) const;
  /// Whether every dimension that a step needs is fixed. A stream axis may stay open.
  bool has_step_shapes() const;
  /// With `stream_axis` and such shapes: the step and its timing. May throw ValuesNeeded.
  streaming::StepGraph streamed_step(bool has_rings = true) const;

  /// Consumes the graph. Plans for one target share their weights. With `stream_axis`, a step's
  /// state is what streaming added to it, whatever `state` says.
  std::shared_ptr<const Plan> plan(Graph& graph, const std::map<std::string, std::string>& state,
                                   const Target& target) const;

 private:
  void check_stream_options();
  /// `state`, or for a streamed step the pairs that streaming has put in their place.
  std::map<std::string, std::string> step_state(
      const Graph& graph, const std::map<std::string, std::string>& state) const;
  void check_fixed(bool needs_time) const;
  std::unique_ptr<Graph> offline_graph(const streaming::Lengths& lengths) const;

  SourceModel source_;
  Options options_;
  std::vector<TensorInfo> inputs_;
  std::mutex& weights_mutex_ = fork_safe_mutex(Hold::lengthy);
  mutable WeightCache weights_;
};

/// `Options::weights`, as Python and the command line spell it.
DataType weights_named(std::string_view name);
bool is_fixed(const TensorInfo& input);
/// The position of `name`, or an error that lists the names that there are.
size_t find_named(const std::vector<TensorInfo>& tensors, std::string_view name, const char* kind);
/// Throws unless the tensor has the input's type, and its shape wherever that is fixed.
void check_input(const TensorInfo& input, TensorView tensor);

}  // namespace runnel
