/* What the emulated board tells the host. Both are little-endian. */
#pragma once

#include <stdint.h>

enum { KNOWN_LOOP_TURNS = 10000, INSTRUCTIONS_PER_TURN = 2 };

/* Ticks of two loops that differ by KNOWN_LOOP_TURNS, which prove that the counter counts. */
typedef struct {
  uint32_t short_ticks;
  uint32_t long_ticks;
} LoopReport;

typedef struct {
  int32_t status;
  uint32_t ticks;
  uint32_t stack_bytes;
} StepReport;
