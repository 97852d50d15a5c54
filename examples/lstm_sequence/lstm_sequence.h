/* A whole sequence through a stacked LSTM that was exported for one step. */
#ifndef LSTM_SEQUENCE_H
#define LSTM_SEQUENCE_H

#include <stddef.h>

#include "lstm.h"

#define LSTM_FLOATS_IN(member) (sizeof(((lstm_stream*)0)->member) / sizeof(float))

enum {
  LSTM_INPUT_SIZE = LSTM_FLOATS_IN(in_input),
  LSTM_OUTPUT_SIZE = LSTM_FLOATS_IN(out_output),
  /* Layers times hidden units. */
  LSTM_STATE_SIZE = LSTM_FLOATS_IN(state_h_0)
};

typedef struct {
  float hidden[LSTM_STATE_SIZE];
  float cell[LSTM_STATE_SIZE];
} lstm_state;

/* Turns `steps` rows of inputs into as many rows of outputs, using only `memory`. Starts from
   `initial`, or from zeros if that is NULL, and fills `final` unless that is NULL; they may be the
   same. Returns 0 on success. */
int lstm_sequence(lstm_stream* memory, const float* inputs, size_t steps, float* outputs,
                  const lstm_state* initial, lstm_state* final);

#endif
