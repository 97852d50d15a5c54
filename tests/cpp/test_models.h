#pragma once

#include "onnx_writer.h"
#include "runnel/model.h"

namespace runnel::testing {

/// sum_out = decay * sum + x, and y = 2 * sum_out, over [open, 3]. Its metadata has a "job".
Bytes accumulator_model();
Options accumulator_options(float decay);

/// y = {10, 20, 30}[index], for an int64 index of shape [1].
Bytes lookup_model();

/// y = x W, where x is [1, 19] and every weight is `weight`.
Bytes dense_model(float weight);

/// x [1, 5, 3] through a convolution, a GRU, an LSTM, a dense layer and a softmax to y [1, 1, 7].
Model network_model(unsigned seed);

/// x [3, batch, 37] through an LSTM, a GRU and a dense layer to y, with no state.
Bytes large_model(int64_t batch, int64_t units);

/// y[t] = x[t - 3] + ... + x[t + 1] over [1, 1, open], with zeros outside the signal.
Bytes moving_sum_model();

Bytes unknown_operator_model();

}  // namespace runnel::testing
