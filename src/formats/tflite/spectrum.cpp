// The Fourier transform of an audio front end. A complex tensor is held as ONNX holds it: as float,
// with a last axis for its two parts.
#include "formats/tflite/operators.h"

namespace runnel::tflite {
namespace {

Names real_transform(Call& call) {
  GraphBuilder& graph = call.graph;
  const Shape lengths = call.constant_integers(1);
  if (lengths.size() != 2) fail("it has {} lengths, but needs 2", lengths.size());
  if (!call.output().is_complex()) fail("its output is not complex64");
  const auto along = [&](const Name& x, int64_t axis, int64_t length, int64_t is_one_sided) {
    return graph.add(
        "DFT", {x, graph.constant(Tensor::scalar(length)), graph.constant(Tensor::scalar(axis))},
        {{"onesided", is_one_sided}});
  };
  const Name rows = along(graph.unsqueeze(call.stored(0), -1), -2, lengths[1], 1);
  // TFLite has no transform in one dimension, so a spectrogram is written with one row.
  return {lengths[0] == 1 ? graph.slice(rows, -3, 0, 1) : along(rows, -3, lengths[0], 0)};
}

Name complex_input(Call& call) {
  if (!call.input(0).is_complex()) unsupported("an input that is not complex64");
  return call.value(0);
}

template <int64_t part>
Names complex_part(Call& call) {
  return {call.graph.take(complex_input(call), -1, part)};
}

Names magnitude(Call& call) {
  return {call.graph.add("ReduceL2", {complex_input(call), call.graph.integers({-1})},
                         {{"keepdims", 0}})};
}

constexpr Operator spectrum_table[] = {
    {"COMPLEX_ABS", magnitude},
    {"IMAG", complex_part<1>},
    {"REAL", complex_part<0>},
    {"RFFT2D", real_transform},
};

}  // namespace

Operators spectrum_operators() { return spectrum_table; }

}  // namespace runnel::tflite
