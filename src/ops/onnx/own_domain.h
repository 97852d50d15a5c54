#pragma once

#include <string_view>

namespace runnel::onnx {

/// Of the operators that ONNX lacks.
constexpr std::string_view own_domain = "runnel";

/// Marks an RNN, GRU or LSTM node as integer. An LSTM's int16 cell state has the scale 2^-bits.
constexpr std::string_view cell_bits_attribute = "runnel_cell_bits";
constexpr int max_cell_bits = 15;
/// Bounds the magnitude of an LSTM's cell state.
constexpr std::string_view cell_clip_attribute = "runnel_cell_clip";
/// An integer LSTM cuts its gates' sums to 16 bits, as TFLite does.
constexpr std::string_view saturates_attribute = "runnel_saturates";

}  // namespace runnel::onnx
