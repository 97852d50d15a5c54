#pragma once

#include <map>
#include <string>

#include "quantize/ranges.h"
#include "quantize/samples.h"
#include "quantize/tensor_facts.h"

namespace runnel::quantiser {

/// The cell then reaches 8, where tanh is 1 in 16 bits, so one that saturates gives the right
/// output.
constexpr int finest_cell_bits = 12;

struct Calibrated {
  std::map<std::string, Range, std::less<>> ranges;
  /// For each LSTM node, by its position in the graph: the most that hold its cell's whole range.
  std::map<size_t, int> cell_bits;
};

/// Runs the float model on the samples, and gives a range to each of its activations.
Calibrated calibrate(const SourceModel& model, const TensorFacts& facts, const Samples& samples,
                     const QuantizeOptions& options);

/// Gives an LSTM node an output for its cell state if it lacks one, and returns its name.
std::string exposed_cell(Editor& editor, SourceNode& lstm);

}  // namespace runnel::quantiser
