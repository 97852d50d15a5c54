#include "compiler/configured_model.h"

#include <algorithm>

#include "compiler/make_plan.h"
#include "compiler/passes.h"
#include "compiler/scope.h"
#include "compiler/watching.h"
#include "graph/fail.h"
#include "ops/onnx/user_function.h"
#include "streaming/state_names.h"

namespace runnel {
namespace {

/// A length that the file fixes may be changed too; the nodes decide whether the model allows it.
/// That of a streamed input may be left open.
void fix_shape(TensorInfo& input, const Shape& shape, bool is_streamed) {
  Shape known = shape;
  if (is_streamed) std::erase(known, -1);
  located([&] { return fmt::format("input \"{}\"", input.name); }, [&] { element_count(known); });
  if (input.has_rank && shape.size() != input.shape.size()) {
    fail("input \"{}\" has shape {}, so {} has the wrong number of axes", input.name,
         to_string(input.shape), to_string(shape));
  }
  input.shape = shape;
  input.has_rank = true;
}

Tensor as_constant(const TensorInfo& input, const Tensor& given) {
  Tensor value = given.cast(input.type);
  const auto as_doubles = [](const Tensor& tensor) { return tensor.cast(DataType::float64); };
  if (!is_floating(input.type) &&
      !std::ranges::equal(as_doubles(value).values<double>(), as_doubles(given).values<double>())) {
    fail("input \"{}\" is {}, which cannot hold the constant given for it", input.name,
         name_of(input.type));
  }
  if (value.size() == 1 && is_fixed(input)) {
    Tensor filled = Tensor::uninitialised(input.type, input.shape);
    for (size_t i = 0; i < filled.size(); ++i)
      std::ranges::copy(value.bytes(), &filled.bytes()[i * value.bytes().size()]);
    return filled;
  }
  if (value.size() == 1 && input.has_rank) value = value.reshaped(Shape(input.shape.size(), 1));
  check_input(input, value.view());
  return value;
}

void check_engine_options(const Options& options) {
  constexpr int max_threads = 1024;
  if (options.threads < 1 || options.threads > max_threads)
    fail("threads is {}, but must be from 1 to {}", options.threads, max_threads);
  if (options.weights == DataType::float32) return;
  if (options.weights != DataType::float16 && options.weights != DataType::int8)
    fail("weights can be float32, float16 or int8, but not {}", name_of(options.weights));
  if (!options.optimise) fail("narrow weights are an optimisation, so they need optimise to be on");
}

}  // namespace

DataType weights_named(std::string_view name) {
  if (name == "f32") return DataType::float32;
  if (name == "f16") return DataType::float16;
  if (name != "int8") fail("weights must be f32, f16 or int8, not \"{}\"", name);
  return DataType::int8;
}

bool is_fixed(const TensorInfo& input) {
  return input.has_rank && std::ranges::none_of(input.shape, [](int64_t size) { return size < 0; });
}

size_t find_named(const std::vector<TensorInfo>& tensors, std::string_view name, const char* kind) {
  const auto found = std::ranges::find(tensors, name, &TensorInfo::name);
  if (found != tensors.end()) return found - tensors.begin();
  std::string names;
  for (const TensorInfo& tensor : tensors)
    names += fmt::format("{}\"{}\"", names.empty() ? "" : ", ", tensor.name);
  fail("there is no {} \"{}\"; the {}s are: {}", kind, name, kind, names.empty() ? "none" : names);
}

void check_input(const TensorInfo& input, TensorView tensor) {
  if (tensor.type != input.type) {
    fail("input \"{}\" is {}, but the model expects {}", input.name, name_of(tensor.type),
         name_of(input.type));
  }
  if (!fits(tensor.shape, input)) {
    fail("input \"{}\" has shape {}, but the model expects {}", input.name, to_string(tensor.shape),
         to_string(input.shape));
  }
}

ConfiguredModel::ConfiguredModel(SourceModel source, Options options)
    : source_(std::move(source)), options_(std::move(options)), inputs_(source_.graph.inputs) {
  check_engine_options(options_);
  onnx::bind_functions(source_.graph, options_.functions);
  check_supported(source_.graph);
  for (const TensorInfo& output : source_.graph.outputs) {
    if (output.name.starts_with(streaming::watched_prefix))
      fail("output \"{}\" has a name that Runnel keeps for itself; rename it", output.name);
  }
  if (source_.graph.outputs.size() == source_.variables.size())
    fail("the model has no outputs besides its state");
  inputs_.resize(inputs_.size() - source_.variables.size());
  for (const auto& [name, shape] : options_.shapes)
    fix_shape(inputs_[find_named(inputs_, name, "input")], shape,
              options_.stream_axis.contains(name));
  for (auto& [name, value] : options_.constants)
    value = as_constant(inputs_[find_named(inputs_, name, "input")], value);
  for (const auto& [input, output] : options_.state) {
    find_named(inputs_, input, "input");
    find_named(outputs(), output, "output");
    if (options_.constants.contains(input))
      fail("input \"{}\" cannot be both state and a constant", input);
  }
  std::erase_if(inputs_,
                [&](const TensorInfo& input) { return options_.constants.contains(input.name); });
  for (const SourceVariable& variable : source_.variables)
    options_.state[variable.input] = variable.output;
  check_stream_options();
}

std::vector<TensorInfo> ConfiguredModel::outputs() const {
  const std::vector<TensorInfo>& all = source_.graph.outputs;
  return {all.begin(), all.end() - std::ssize(source_.variables)};
}

Digest ConfiguredModel::identity() const {
  Digest digest = source_.digest;
  for (const auto& [name, value] : options_.constants)
    digest = combine(combine(digest, digest_of(name)), digest_of(value));
  for (const auto& [input, output] : options_.state)
    digest = combine(combine(digest, digest_of(input)), digest_of(output));
  for (const auto& [input, axis] : options_.stream_axis)
    digest = combine(digest, digest_of(fmt::format("{} {} {}", input, axis, options_.chunk)));
  return digest;
}

void ConfiguredModel::check_fixed(bool needs_time) const {
  std::string open;
  for (const TensorInfo& input : inputs_) {
    if (!is_fixed(needs_time ? input : without_time(input))) {
      open += fmt::format("{}input \"{}\" has {}", open.empty() ? "" : ", ", input.name,
                          input.has_rank ? "shape " + to_string(input.shape) : "no stated shape");
    }
  }
  if (!open.empty())
    fail("a stream needs fixed shapes, but {}; set them with shapes (--shape)", open);
}

std::vector<InputBinding> ConfiguredModel::fixed_bindings() const {
  check_fixed(true);
  std::vector<InputBinding> bindings;
  for (const TensorInfo& input : inputs_)
    bindings.push_back({input.shape, {}, options_.state.contains(input.name)});
  return bindings;
}

std::unique_ptr<Graph> ConfiguredModel::graph(const std::vector<InputBinding>& bindings,
                                              Variables variables) const {
  std::vector<InputBinding> all;
  std::vector<size_t> positions;
  size_t next = 0;
  const size_t visible = source_.graph.inputs.size() - source_.variables.size();
  for (const TensorInfo& input : std::span(source_.graph.inputs).first(visible)) {
    positions.push_back(next);
    const auto constant = options_.constants.find(input.name);
    all.push_back(constant == options_.constants.end()
                      ? bindings[next++]
                      : InputBinding{constant->second.shape(), constant->second});
  }
  const bool is_carried = variables == Variables::carried;
  for (const SourceVariable& variable : source_.variables) {
    all.push_back({variable.initial.shape(), {}, is_carried});
    if (!is_carried) all.back().value = variable.initial;
  }
  try {
    std::unique_ptr<Graph> graph = specialise(source_.graph, all, [&](const Scope& scope) {
      std::vector<NamedValue>& results = scope.graph().outputs;
      if (!is_carried) results.resize(results.size() - source_.variables.size());
      if (options_.after_layer) add_watched_outputs(source_, scope);
    });
    if (options_.optimise) canonicalise(*graph);
    return graph;
  } catch (ValuesNeeded& needed) {
    for (size_t& input : needed.inputs) input = positions[input];
    throw;
  }
}

std::unique_ptr<Graph> ConfiguredModel::step_graph() const {
  try {
    check_fixed(false);
    return options_.stream_axis.empty() ? graph(fixed_bindings()) : streamed_step().graph;
  } catch (const ValuesNeeded& needed) {
    fail(
        "the value of input \"{}\" decides a shape or a branch, so a stream needs it fixed; set it "
        "with constants (--const)",
        inputs_[needed.inputs.front()].name);
  }
}

std::shared_ptr<const Plan> ConfiguredModel::plan(Graph& graph,
                                                  const std::map<std::string, std::string>& state,
                                                  const Target& target) const {
  drop_watched_outputs(graph);
  const std::map<std::string, std::string> all_state = step_state(graph, state);
  InitialState initial;
  // A pass may change the type of state only if it starts as zeros.
  std::map<std::string, std::string> zeroed = all_state;
  for (const SourceVariable& variable : source_.variables) {
    if (is_zeros(variable.initial)) continue;
    initial[variable.input] = variable.initial;
    zeroed.erase(variable.input);
  }
  if (options_.optimise) initial.merge(fuse(graph, zeroed, options_.weights));
  // In a step with state, results must not depend on where the chunks end, and frames from before
  // the stream's start may hold anything.
  if (options_.optimise && target.geometry.dot_bytes == 0 && all_state.empty())
    use_fast_convolutions(graph, target.geometry);
  const std::scoped_lock lock(weights_mutex_);
  const std::shared_ptr<Plan> plan = make_plan(graph, all_state, target, weights_);
  for (Port& port : plan->state) {
    if (initial.contains(port.info.name)) port.initial = initial[port.info.name];
  }
  return plan;
}

}  // namespace runnel
