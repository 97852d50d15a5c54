#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <memory>

#include "stack.h"

namespace bench {
namespace {

Ort::SessionOptions options_for(int threads) {
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(threads).SetInterOpNumThreads(1);
  return options;
}

struct Session {
  explicit Session(const Stack& stack)
      : session(environment, (stack.folder / "model.onnx").c_str(), options_for(stack.threads)),
        binding(session) {
    const std::vector<std::string> inputs = session.GetInputNames();
    for (size_t i = 0; i < inputs.size(); ++i) {
      Ort::Value& input = add_tensor(session.GetInputTypeInfo(i));
      std::ranges::copy(stack.read(inputs[i]), input.GetTensorMutableData<float>());
      binding.BindInput(inputs[i].c_str(), input);
    }
    const std::vector<std::string> outputs = session.GetOutputNames();
    for (size_t i = 0; i < outputs.size(); ++i) {
      binding.BindOutput(outputs[i].c_str(), add_tensor(session.GetOutputTypeInfo(i)));
      if (outputs[i] == "y") sequence = tensors.back().GetTensorData<float>();
    }
  }

  Ort::Value& add_tensor(const Ort::TypeInfo& type) {
    const std::vector<int64_t> shape = type.GetTensorTypeAndShapeInfo().GetShape();
    return tensors.emplace_back(Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(),
                                                                shape.data(), shape.size()));
  }

  Ort::Env environment{ORT_LOGGING_LEVEL_ERROR};
  Ort::Session session;
  Ort::IoBinding binding;
  Ort::RunOptions run_options;
  std::vector<Ort::Value> tensors;
  const float* sequence = nullptr;
};

}  // namespace

Run with_onnx_runtime(const Stack& stack) {
  return [bound = std::make_shared<Session>(stack)] {
    bound->session.Run(bound->run_options, bound->binding);
    return bound->sequence;
  };
}

}  // namespace bench
