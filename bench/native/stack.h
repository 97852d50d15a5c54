// A stack of LSTM layers, as bench/stacks.py writes it to a folder.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace bench {

struct Stack {
  std::filesystem::path folder;
  int64_t features, units, depth, steps, batch;
  int threads;

  /// The float32 array NAME.bin.
  std::vector<float> read(const std::string& name) const;
  /// Of model.onnx: x, then each layer's hidden state and cell.
  std::vector<std::string> inputs() const;
};

/// Runs the stack once, with its weights packed and its buffers in place. Returns the sequence.
using Run = std::function<const float*()>;

Run with_runnel(const Stack& stack, const std::string& weights);
Run with_onnx_runtime(const Stack& stack);
Run with_onednn(const Stack& stack);

}  // namespace bench
