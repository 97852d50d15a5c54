// Written as for a Glow bundle of a one-step LSTM. Reads h, c and then frames from stdin; prints
// each output, then the final h and c.
#include <cstdio>
#include <cstring>

#include "model.h"

GLOW_MEM_ALIGN(MODEL_MEM_ALIGN)
static uint8_t constant_weights[MODEL_CONSTANT_MEM_SIZE] = {
#include "model.weights.txt"
};
GLOW_MEM_ALIGN(MODEL_MEM_ALIGN)
static uint8_t mutable_weights[MODEL_MUTABLE_MEM_SIZE];
GLOW_MEM_ALIGN(MODEL_MEM_ALIGN)
static uint8_t activations[MODEL_ACTIVATIONS_MEM_SIZE];

static uint8_t* const input = GLOW_GET_ADDR(mutable_weights, MODEL_input);
static uint8_t* const output = GLOW_GET_ADDR(mutable_weights, MODEL_output);
static uint8_t* const h_0 = GLOW_GET_ADDR(mutable_weights, MODEL_h_0);
static uint8_t* const c_0 = GLOW_GET_ADDR(mutable_weights, MODEL_c_0);
static uint8_t* const h_n = GLOW_GET_ADDR(mutable_weights, MODEL_h_n);
static uint8_t* const c_n = GLOW_GET_ADDR(mutable_weights, MODEL_c_n);

int main() {
  constexpr size_t state_bytes = sizeof(float) * LAYERS * HIDDEN_SIZE;
  if (std::fread(h_0, state_bytes, 1, stdin) + std::fread(c_0, state_bytes, 1, stdin) != 2)
    return 1;
  while (std::fread(input, sizeof(float) * INPUT_SIZE, 1, stdin) == 1) {
    if (model(constant_weights, mutable_weights, activations) != GLOW_SUCCESS) return 1;
    std::fwrite(output, sizeof(float), HIDDEN_SIZE, stdout);
    std::memcpy(h_0, h_n, state_bytes);
    std::memcpy(c_0, c_n, state_bytes);
  }
  std::fwrite(h_0, state_bytes, 1, stdout);
  std::fwrite(c_0, state_bytes, 1, stdout);
}
