// The layers that a Builder takes. Weights are laid out as its Layout says: see docs/builder.md.
// A default Tensor is one that is left out. A list with a size for each spatial axis may be a
// single size for all of them.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "runnel/function.h"
#include "runnel/tensor.h"

namespace runnel::layers {

/// A layer of its own, or part of another.
struct Activation {
  /// linear, relu, leaky_relu, sigmoid, tanh, hard_tanh, hard_sigmoid or softmax.
  std::string function = "linear";
  /// Below the threshold of relu (0) and of leaky_relu (required), and of hard_sigmoid (0.2).
  std::optional<float> slope{};
  /// Of relu and leaky_relu.
  std::optional<float> max_value{};
  float threshold = 0;
};

struct Padding {
  /// valid, same or causal.
  std::string mode = "valid";
  /// In place of a mode: one size, one for each spatial axis, or before and after for each.
  Shape sizes{};
};

/// A matrix in compressed sparse rows: row r has the values from row_starts[r] up to
/// row_starts[r + 1], each in its column. Those two are integers. No element may be given twice.
struct Csr {
  Shape shape{};
  Tensor row_starts{}, columns{}, values{};
};
using Matrix = std::variant<Tensor, Csr>;

/// Along the last axis, in float32 or exactly in int32.
struct Dense {
  Matrix kernel{};
  Tensor bias{};
  Activation activation{};
};

/// The kernel's rank says how many spatial axes there are.
struct Conv {
  enum class Kind { ordinary, depthwise, transposed };
  Kind kind = Kind::ordinary;
  Tensor kernel{}, bias{};
  Shape strides{1}, dilations{1};
  Padding padding{};
  /// Of a transposed convolution.
  Shape output_padding{};
  int64_t groups = 1;
  Activation activation{};
};

struct BatchNorm {
  Tensor gamma{}, beta{}, mean{}, variance{};
  /// By default Keras's 1e-3 or PyTorch's 1e-5.
  std::optional<float> epsilon{};
};

/// Sizes as in Padding. These two take a tensor with no spatial axis by its features.
struct ZeroPadding {
  Shape padding{1};
};
struct Cropping {
  Shape cropping{1};
};

/// Repeats each element.
struct UpSampling {
  Shape size{2};
};

struct Flatten {};
/// Without the batch. One size may be -1.
struct Reshape {
  Shape shape{};
};
/// The axes after the batch, which count from 1, in their new order.
struct Permute {
  Shape axes{};
};

struct Softmax {
  int64_t axis = -1;
};

enum class Pooling { max, average, sum };
struct Pool {
  Pooling kind = Pooling::max;
  Shape size{2};
  /// By default the size.
  Shape strides{};
  Padding padding{};
};
/// Gives [batch, channels].
struct GlobalPool {
  Pooling kind = Pooling::max;
};

struct Concatenate {
  int64_t axis = -1;
};
/// Inputs have one rank, and an axis of length 1 is repeated.
struct Merge {
  enum class Kind { add, subtract, multiply };
  Kind kind = Kind::add;
  Activation activation{};
};

/// Takes [batch, time, features].
struct Recurrent {
  enum class Cell { simple, gru, lstm };
  Cell cell = Cell::simple;
  /// With no `kernel`, the input is each gate's product already.
  Matrix kernel{}, recurrent_kernel{};
  Tensor bias{}, recurrent_bias{};
  /// LSTM. Peepholes are [3, units], for the input, forget and output gates.
  Matrix projection{};
  Tensor peepholes{};
  /// Of the candidate, and of an LSTM's cell state.
  Activation activation{"tanh"};
  /// Of the gates.
  Activation recurrent_activation{"sigmoid"};
  /// GRU: the reset gate scales the recurrent product, not the state. By default it does, unless
  /// Keras's layout has a single bias.
  std::optional<bool> reset_after{};
  /// GRU: whose share of the new state the update gate is, "state" or "candidate".
  std::string update_gate = "state";
  bool return_sequences = false;
  /// Adds the outputs NAME.h and, for an LSTM, NAME.c.
  bool return_state = false;
  /// A stream carries the state from one step to the next.
  bool stateful = false;
  /// Both start at the end. The first gives its sequence in the order of its steps, as Keras does,
  /// and the second in the order of its input.
  bool go_backwards = false;
  bool reverse = false;
};

/// Each layer takes the sequence of the one before. They share their lengths and attention.
struct Stack {
  std::vector<Recurrent> layers{};
};

/// A layer or a stack in each direction, merged after the last.
struct Bidirectional {
  std::vector<Recurrent> forward{}, backward{};
  /// concat or sum.
  std::string merge = "concat";
};

/// Calls the user's function with one or more inputs and one output.
struct Lambda {
  /// If empty, it is looked up in `Options::functions`.
  UserFunction::Run run{};
  /// What a file and a bundle call it; by default the layer's name.
  std::string function{};
  /// Without the batch; -1 is the first input's length on that axis. By default its shape.
  std::optional<Shape> output_shape{};
  /// By default the first input's.
  std::optional<DataType> output_type{};
  /// As in UserFunction.
  bool per_frame = false;
};

using Any = std::variant<Activation, Dense, Conv, BatchNorm, ZeroPadding, Cropping, UpSampling,
                         Flatten, Reshape, Permute, Softmax, Pool, GlobalPool, Concatenate, Merge,
                         Recurrent, Stack, Bidirectional, Lambda>;

}  // namespace runnel::layers
