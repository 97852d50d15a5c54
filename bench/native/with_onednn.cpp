// oneDNN takes its threads from OMP_NUM_THREADS.
#include <fmt/format.h>

#include <algorithm>
#include <dnnl.hpp>

#include "stack.h"

namespace bench {
namespace {

using dnnl::memory;
using Tag = memory::format_tag;

constexpr int64_t gates = 4;

memory::desc floats(const memory::dims& dims, Tag tag) {
  return {dims, memory::data_type::f32, tag};
}

struct Call {
  dnnl::lstm_forward primitive;
  std::unordered_map<int, memory> arguments;
};

}  // namespace

Run with_onednn(const Stack& stack) {
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  dnnl::stream stream(engine);
  const auto loaded = [&](const std::string& name, const memory::desc& layout) {
    memory result(layout, engine);
    std::ranges::copy(stack.read(name), static_cast<float*>(result.get_data_handle()));
    return result;
  };
  const auto packed = [&](const std::string& name, const memory::desc& layout) {
    memory plain = loaded(name, floats(layout.get_dims(), Tag::ldgoi));
    memory result(layout, engine);
    dnnl::reorder(plain, result).execute(stream, plain, result);
    stream.wait();
    return result;
  };
  // The caller's scratch memory saves an allocation in each call.
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);

  const int64_t units = stack.units;
  const memory::desc state = floats({1, 1, stack.batch, units}, Tag::ldnc);
  const memory::desc bias = floats({1, 1, gates, units}, Tag::ldgo);
  const memory::desc result = floats({stack.steps, stack.batch, units}, Tag::tnc);
  memory sequence = loaded("x", floats({stack.steps, stack.batch, stack.features}, Tag::tnc));
  std::vector<Call> calls;
  for (int layer = 0; layer < stack.depth; ++layer) {
    const auto named = [&](const char* name) { return fmt::format("{}{}", name, layer); };
    const dnnl::lstm_forward::primitive_desc plan(
        engine, dnnl::prop_kind::forward_inference, dnnl::rnn_direction::unidirectional_left2right,
        sequence.get_desc(), state, state,
        floats({1, 1, layer == 0 ? stack.features : units, gates, units}, Tag::any),
        floats({1, 1, units, gates, units}, Tag::any), bias, result, state, state, attributes);
    const memory output(result, engine);
    calls.push_back({plan,
                     {{DNNL_ARG_SRC_LAYER, sequence},
                      {DNNL_ARG_SRC_ITER, loaded(named("h"), state)},
                      {DNNL_ARG_SRC_ITER_C, loaded(named("c"), state)},
                      {DNNL_ARG_WEIGHTS_LAYER, packed(named("w"), plan.weights_layer_desc())},
                      {DNNL_ARG_WEIGHTS_ITER, packed(named("r"), plan.weights_iter_desc())},
                      {DNNL_ARG_BIAS, loaded(named("b"), bias)},
                      {DNNL_ARG_DST_LAYER, output},
                      {DNNL_ARG_DST_ITER, memory(state, engine)},
                      {DNNL_ARG_DST_ITER_C, memory(state, engine)},
                      {DNNL_ARG_SCRATCHPAD, memory(plan.scratchpad_desc(), engine)}}});
    sequence = output;
  }
  return [calls, stream, engine,
          last = static_cast<const float*>(sequence.get_data_handle())]() mutable {
    for (const Call& call : calls) call.primitive.execute(stream, call.arguments);
    stream.wait();
    return last;
  };
}

}  // namespace bench
