/* Reads rows of numbers and prints the LSTM's output for each. The input may be of any length,
   since it goes through in blocks, each starting from the state that the last one left. */
#include <stdio.h>

#include "lstm_sequence.h"

enum { BLOCK_STEPS = 8 };

static lstm_stream memory;
static lstm_state state;
static float inputs[BLOCK_STEPS * LSTM_INPUT_SIZE];
static float outputs[BLOCK_STEPS * LSTM_OUTPUT_SIZE];

static size_t read_steps(void) {
  size_t count = 0;
  while (count < BLOCK_STEPS * LSTM_INPUT_SIZE && scanf("%f", &inputs[count]) == 1) ++count;
  return count / LSTM_INPUT_SIZE;
}

int main(void) {
  const lstm_state* initial = NULL;
  for (size_t steps; (steps = read_steps()) > 0; initial = &state) {
    if (lstm_sequence(&memory, inputs, steps, outputs, initial, &state) != 0) return 1;
    for (size_t i = 0; i < steps * LSTM_OUTPUT_SIZE; ++i)
      printf("%.9g%c", outputs[i], (i + 1) % LSTM_OUTPUT_SIZE == 0 ? '\n' : ' ');
  }
  return 0;
}
