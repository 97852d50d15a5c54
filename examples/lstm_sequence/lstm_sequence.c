#include "lstm_sequence.h"

#include <string.h>

int lstm_sequence(lstm_stream* memory, const float* inputs, size_t steps, float* outputs,
                  const lstm_state* initial, lstm_state* final) {
  lstm_init(memory);
  if (initial) {
    memcpy(memory->state_h_0, initial->hidden, sizeof initial->hidden);
    memcpy(memory->state_c_0, initial->cell, sizeof initial->cell);
  }
  for (size_t step = 0; step < steps; ++step) {
    memcpy(memory->in_input, inputs + step * LSTM_INPUT_SIZE, sizeof memory->in_input);
    const int status = lstm_step(memory);
    if (status != 0) return status;
    memcpy(outputs + step * LSTM_OUTPUT_SIZE, memory->out_output, sizeof memory->out_output);
  }
  if (final) {
    memcpy(final->hidden, memory->state_h_0, sizeof final->hidden);
    memcpy(final->cell, memory->state_c_0, sizeof final->cell);
  }
  return 0;
}
