#include "runnel/stream.h"

#include <algorithm>

#include "api/saved_state.h"
#include "api/stream_impl.h"
#include "compiler/configured_model.h"
#include "graph/fail.h"
#include "graph/status.h"
#include "plan/summary.h"

namespace runnel {
namespace {

size_t find_typed(const std::vector<TensorInfo>& tensors, std::string_view name, DataType type,
                  const char* kind) {
  const size_t index = find_named(tensors, name, kind);
  if (tensors[index].type != type) {
    fail("{} \"{}\" is {}, not {}", kind, name, name_of(tensors[index].type), name_of(type));
  }
  return index;
}

}  // namespace

Stream::Impl::Impl(std::shared_ptr<const Plan> plan, Digest model,
                   const std::shared_ptr<Workers>& workers)
    : execution(std::move(plan), workers), identity(model) {
  for (const Port& port : execution.plan().inputs) inputs.push_back(port.info);
  for (const Port& port : execution.plan().outputs) outputs.push_back(port.info);
}

Stream::Stream(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) { reset(); }
Stream::Stream(Stream&&) noexcept = default;
Stream& Stream::operator=(Stream&&) noexcept = default;
Stream::~Stream() = default;

const std::vector<TensorInfo>& Stream::inputs() const noexcept { return impl_->inputs; }
const std::vector<TensorInfo>& Stream::outputs() const noexcept { return impl_->outputs; }

std::span<std::byte> Stream::input_bytes(size_t index) noexcept {
  return impl_->execution.bytes(impl_->execution.plan().inputs[index]);
}

std::span<const std::byte> Stream::output_bytes(size_t index) const noexcept {
  return impl_->execution.bytes(impl_->execution.plan().outputs[index]);
}

size_t Stream::find_input(std::string_view name, DataType type) const {
  return find_typed(inputs(), name, type, "input");
}
size_t Stream::find_output(std::string_view name, DataType type) const {
  return find_typed(outputs(), name, type, "output");
}

void Stream::set_input(size_t index, TensorView tensor) {
  if (index >= inputs().size())
    fail("there is no input {}; the stream has {}", index, inputs().size());
  check_input(inputs()[index], tensor);
  const std::span<std::byte> bytes = input_bytes(index);
  std::copy_n(static_cast<const std::byte*>(tensor.data), bytes.size(), bytes.data());
}

Status Stream::step() noexcept {
  impl_->latest = Impl::Event::step;
  return impl_->execution.run();
}

void Stream::reset() noexcept {
  impl_->latest = Impl::Event::reset;
  impl_->execution.reset_state();
}

std::vector<std::byte> Stream::save() const {
  return save_state(impl_->execution, impl_->identity);
}
void Stream::restore(std::span<const std::byte> saved) {
  restore_state(impl_->execution, impl_->identity, saved);
  impl_->latest = Impl::Event::restore;
}

Summary Stream::summary() const { return summarise(impl_->execution.plan()); }

std::vector<double> Stream::profile(int steps) {
  if (steps < 1) fail("a profile needs at least one step, not {}", steps);
  const std::span<std::byte> io = impl_->execution.io();
  const std::vector<std::byte> saved(io.begin(), io.end());
  std::vector<double> seconds(impl_->execution.plan().steps.size());
  Status status = Status::ok;
  for (int i = 0; i < steps && status == Status::ok; ++i)
    status = impl_->execution.run_timed(seconds);
  std::ranges::copy(saved, io.begin());
  if (status != Status::ok) fail_step(status);
  for (double& time : seconds) time = std::max(time / steps, 0.0);
  return seconds;
}

}  // namespace runnel
