#include "cli/inspection.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/profile.h"
#include "compiler/configured_model.h"
#include "engine/dispatch.h"
#include "plan/placement.h"

namespace runnel::cli {
namespace {

/// An open shape, or an integer that may decide a shape or a branch.
bool may_need_option(const TensorInfo& input) {
  return !is_fixed(input) || input.type != DataType::float32;
}

std::vector<double> layer_times(Stream& stream) {
  constexpr double seconds = 0.1;
  fill_with_noise(stream);
  if (stream.step() != Status::ok) return {};
  return time_layers(stream, time_steps(stream, seconds).size());
}

std::vector<ScratchTensor> scratch_of(const ConfiguredModel& model) {
  const auto plan = model.plan(*model.step_graph(), model.options().state, host_target());
  const std::vector<Lifetime> lifetimes = lifetimes_of(*plan);
  std::vector<ScratchTensor> tensors;
  for (size_t index = 0; index < lifetimes.size(); ++index) {
    const Buffer& buffer = plan->buffers[index];
    if (buffer.region != Region::scratch || buffer.bytes == 0) continue;
    tensors.push_back({buffer.offset, buffer.bytes, lifetimes[index].first, lifetimes[index].last});
  }
  return tensors;
}

}  // namespace

Inspection examine(const ModelArguments& arguments, bool is_for_page) {
  Options options = to_options(arguments);
  Inspection found{Model::load(arguments.model, options)};
  found.assumed = assume_shapes(found.model, options);
  try {
    Stream stream = open_stream(arguments.model, options, found.assumed);
    found.summary = stream.summary();
    found.timing = stream.timing();
    if (is_for_page) {
      options.shapes.insert(found.assumed.begin(), found.assumed.end());
      found.scratch = scratch_of(Model::load(arguments.model, options).configured());
      found.layer_microseconds = layer_times(stream);
    }
  } catch (const UnsupportedError&) {
    throw;
  } catch (const Error& error) {
    // People inspect a model to learn which options it needs, so lacking them is no failure.
    if (std::ranges::none_of(found.model.inputs(), may_need_option)) throw;
    found.why_no_summary = error.what();
  }
  return found;
}

Json shape_json(const TensorInfo& info) {
  if (!info.has_rank) return nullptr;
  Json shape = Json::array();
  for (size_t axis = 0; axis < info.shape.size(); ++axis) {
    const bool is_named = axis < info.dimension_names.size() && !info.dimension_names[axis].empty();
    if (info.shape[axis] >= 0) {
      shape.push_back(info.shape[axis]);
    } else {
      shape.push_back(is_named ? Json(info.dimension_names[axis]) : Json());
    }
  }
  return shape;
}

std::string shape_text(const TensorInfo& info) {
  if (!info.has_rank) return "unknown";
  std::vector<std::string> sizes;
  for (const Json& size : shape_json(info)) {
    if (size.is_null()) {
      sizes.emplace_back("?");
    } else {
      sizes.push_back(size.is_string() ? size.get<std::string>() : size.dump());
    }
  }
  return fmt::format("[{}]", fmt::join(sizes, ", "));
}

std::string state_flags(const Model& model) {
  std::string flags;
  for (const auto& [input, output] : model.likely_state()) {
    flags += fmt::format(" --state {}={}", input, output);
  }
  return flags;
}

}  // namespace runnel::cli
