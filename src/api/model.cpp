#include "runnel/model.h"

#include <algorithm>

#include "api/likely_state.h"
#include "api/plan_cache.h"
#include "api/stream_arrays.h"
#include "api/stream_impl.h"
#include "api/streams_impl.h"
#include "compiler/configured_model.h"
#include "engine/dispatch.h"
#include "formats/files.h"
#include "formats/read_model.h"
#include "graph/fail.h"
#include "graph/limits.h"
#include "graph/status.h"
#include "plan/user_call.h"

namespace runnel {

struct Model::Impl {
  Impl(SourceModel source, const Options& options)
      : model(std::move(source), options), outputs(model.outputs()) {
    if (!options.stream_axis.empty()) {
      plan_streamed();
    } else if (std::ranges::all_of(model.inputs(), is_fixed)) {
      plan_ahead();
    }
  }

  void learn_outputs(const Graph& graph) {
    std::ranges::transform(std::span(graph.outputs).first(outputs.size()), outputs.begin(),
                           [](const NamedValue& output) {
                             return TensorInfo{output.name, output.value.type(),
                                               output.value.shape()};
                           });
  }

  /// The offline plan waits for a run, which may never come.
  void plan_streamed() {
    if (!model.has_step_shapes()) return;
    try {
      const streaming::StepGraph step = model.streamed_step();
      timing = step.timing;
      step_plan = runnable_plan(model, *step.graph, {}, target);
      if (std::ranges::all_of(model.inputs(), is_fixed)) {
        learn_outputs(*model.graph(model.fixed_bindings()));
      }
    } catch (const ValuesNeeded&) {
      // Asking for a stream that lacks them will say which.
      return;
    }
  }

  /// Makes the plan that will most likely be used, so that a model's faults show when it is loaded.
  void plan_ahead() {
    try {
      if (model.options().state.empty()) {
        step_plan = plans.add(model.fixed_bindings())->plan();
        std::ranges::transform(step_plan->outputs, outputs.begin(), &Port::info);
        return;
      }
      const std::unique_ptr<Graph> graph = model.graph(model.fixed_bindings());
      learn_outputs(*graph);
      step_plan = runnable_plan(model, *graph, model.options().state, target);
    } catch (const ValuesNeeded&) {
      // Each run brings the values that its plan needs.
      return;
    }
  }

  const Target& target = host_target();
  ConfiguredModel model;
  std::vector<TensorInfo> outputs;
  /// Null for one thread.
  std::shared_ptr<Workers> workers = model.options().threads > 1
                                         ? std::make_shared<Workers>(model.options().threads)
                                         : nullptr;
  PlanCache plans{model, target, workers};
  /// Null while a shape or a keyed input is open.
  std::shared_ptr<const Plan> step_plan;
  streaming::StreamTiming timing;
};

Results::Results(std::shared_ptr<ExecutionPool> pool)
    : pool_(std::move(pool)), execution_(pool_->borrow()) {}
Results::Results(Results&&) noexcept = default;
Results::~Results() {
  if (execution_) pool_->give_back(std::move(execution_));
}

TensorView Results::operator[](size_t index) const noexcept {
  const Port& port = execution_->plan().outputs[index];
  return {port.info.type, port.info.shape, execution_->bytes(port).data()};
}

Model::Model(std::shared_ptr<Impl> impl) : impl_(std::move(impl)) {}

Model Model::load(const std::filesystem::path& path, const Options& options) {
  SourceModel source =
      located([&] { return path.string(); },
              [&] { return read_model(read_file(path).bytes(), path.parent_path()); });
  return of(std::move(source), options);
}

Model Model::load(std::span<const std::byte> bytes, const Options& options) {
  return of(read_model(bytes, {}), options);
}

Model Model::of(SourceModel source, const Options& options) {
  return Model(std::make_shared<Impl>(std::move(source), options));
}

const ConfiguredModel& Model::configured() const noexcept { return impl_->model; }
const std::vector<TensorInfo>& Model::inputs() const noexcept { return impl_->model.inputs(); }
const std::vector<TensorInfo>& Model::outputs() const noexcept { return impl_->outputs; }
const std::map<std::string, std::string>& Model::metadata() const noexcept {
  return impl_->model.source().metadata;
}
std::map<std::string, std::string> Model::likely_state() const {
  return runnel::likely_state(inputs(), outputs());
}

Tensors Model::run(const Tensors& inputs) const {
  std::vector<TensorView> views;
  for (const Tensor* input : in_order(impl_->model.inputs(), inputs))
    views.push_back(input->view());
  const Results results = run_views(views);
  Tensors named;
  for (size_t i = 0; i < outputs().size(); ++i)
    named.emplace(outputs()[i].name, Tensor(results[i]));
  return named;
}

Results Model::run_views(std::span<const TensorView> inputs) const {
  const std::vector<TensorInfo>& expected = impl_->model.inputs();
  if (inputs.size() != expected.size())
    fail("the model has {} inputs, not {}", expected.size(), inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) check_input(expected[i], inputs[i]);
  Results results(impl_->plans.pool_for(inputs));
  results.pool_->fill(*results.execution_, inputs);
  const Status status = results.execution_->run();
  if (status != Status::ok) {
    const Origin& origin = *results.execution_->failed_step().origin;
    fail_step(status, fmt::format("node \"{}\" ({})", origin.name, origin.op));
  }
  return results;
}

Stream Model::stream() const {
  // With no plan, this throws the reason.
  if (!impl_->step_plan) impl_->model.step_graph();
  auto stream =
      std::make_unique<Stream::Impl>(impl_->step_plan, impl_->model.identity(), impl_->workers);
  stream->time_axes = impl_->model.options().stream_axis;
  stream->timing = impl_->timing;
  return Stream(std::move(stream));
}

Streams Model::streams(size_t count) const {
  std::vector<Stream> all;
  all.push_back(stream());
  const Plan& plan = *impl_->step_plan;
  const size_t each = plan.io_bytes + plan.scratch_bytes + plan.steps.size() * sizeof(Step);
  const size_t most = std::max<size_t>(limits::working_bytes / (each + sizeof(Stream::Impl)), 1);
  if (count < 1 || count > most)
    fail("this model can have from 1 to {} streams in a group, not {}", most, count);
  while (all.size() < count) all.push_back(stream());
  // The user's functions see one stream after another, on the caller's thread.
  const bool calls_user = std::ranges::any_of(plan.steps, user_call_of);
  return Streams(std::make_unique<Streams::Impl>(std::move(all), impl_->step_plan, impl_->workers,
                                                 !calls_user));
}

const std::map<std::string, Timing>& Model::timing() const {
  if (!impl_->step_plan && !impl_->model.options().stream_axis.empty()) impl_->model.step_graph();
  return impl_->timing.outputs;
}

const char* instruction_set() { return host_target().name; }

}  // namespace runnel
