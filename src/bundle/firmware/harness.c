/* The firmware of `runnel emulate`. It steps the bundle through inputs.bin, and writes to
   results.bin a LoopReport, then for each step a StepReport and the outputs. */
#include <string.h>

#include "model.h"
#include "report.h"

enum { STACK_WORDS = 16384, GUARD_BYTES = 64 };
static uint32_t stack[STACK_WORDS] __attribute__((aligned(16)));
__attribute__((used, noinline)) void run(void);
__attribute__((used)) void fault(void);

#include "board.h"

/* As floats these bytes are NaN, so a kernel that uses what it never wrote spoils its output. */
#define UNTOUCHED 0xffU
#define UNUSED_STACK 0x5ac3a53cU

#define GUARDED(bytes) [GUARD_BYTES + (bytes) + GUARD_BYTES] __attribute__((aligned(GUARD_BYTES)))
static uint8_t guarded_io GUARDED(MODEL_MUTABLE_MEM_SIZE);
static uint8_t guarded_scratch GUARDED(MODEL_ACTIVATIONS_MEM_SIZE);
static uint8_t* const io = guarded_io + GUARD_BYTES;
static uint8_t* const scratch = guarded_scratch + GUARD_BYTES;

/* Semihosting's operations, and its modes for opening a file. */
enum { HOST_OPEN = 0x01, HOST_PRINT = 0x04, HOST_WRITE = 0x05, HOST_READ = 0x06, HOST_EXIT = 0x18 };
enum { FOR_READING = 1, FOR_WRITING = 5 };

static void stop(const char* problem) {
  enum { FINISHED = 0x20026, FAILED = 0x20023 };
  if (problem) call_host(HOST_PRINT, problem);
  call_host(HOST_EXIT, (const void*)(problem ? FAILED : FINISHED));
}

void fault(void) { stop("the processor faulted\n"); }

static uintptr_t open_file(const char* name, uintptr_t mode) {
  const uintptr_t block[] = {(uintptr_t)name, mode, strlen(name)};
  return call_host(HOST_OPEN, block);
}

static void transfer(uintptr_t operation, uintptr_t file, const void* bytes, size_t count) {
  const uintptr_t block[] = {file, (uintptr_t)bytes, count};
  if (count > 0 && call_host(operation, block) != 0) stop("cannot reach the host's files\n");
}

static void transfer_tensors(uintptr_t operation, uintptr_t file, runnel_bundle_role role) {
  for (const runnel_bundle_tensor* tensor = model_tensors(); tensor->name; ++tensor) {
    if (tensor->role == role) transfer(operation, file, io + tensor->offset, tensor->bytes);
  }
}

static void check_guards(const uint8_t* region, size_t bytes) {
  for (int i = 0; i < GUARD_BYTES; ++i) {
    if (region[-1 - i] != UNTOUCHED || region[bytes + i] != UNTOUCHED)
      stop("the bundle wrote outside its memory\n");
  }
}

__attribute__((noipa)) static uint32_t time_loop(uint32_t turns) {
  const uint32_t before = ticks();
  __asm__ volatile(COUNT_DOWN : COUNT_REGISTER(turns) : : "cc", "memory");
  return ticks() - before;
}

__attribute__((noinline)) static StepReport measure_step(void) {
  uint32_t* top;
  __asm__ volatile(READ_STACK_POINTER : "=r"(top));
  volatile uint32_t* word = stack;
  while (word < top) *word++ = UNUSED_STACK;

  const uint32_t before = ticks();
  const int status = model((uint8_t*)model_weights, io, scratch);
  const uint32_t after = ticks();

  for (word = stack; word < top && *word == UNUSED_STACK;) ++word;
  if (word == stack) stop("the bundle overflowed its stack\n");
  return (StepReport){status, after - before, (uint32_t)(top - word) * sizeof *word};
}

void run(void) {
  const uintptr_t inputs = open_file("inputs.bin", FOR_READING);
  const uintptr_t results = open_file("results.bin", FOR_WRITING);
  const LoopReport loops = {time_loop(1), time_loop(1 + KNOWN_LOOP_TURNS)};
  transfer(HOST_WRITE, results, &loops, sizeof loops);

  memset(guarded_io, UNTOUCHED, sizeof guarded_io);
  model_reset(io);
  for (uint32_t step = 0; step < STEP_COUNT; ++step) {
    memset(guarded_scratch, UNTOUCHED, sizeof guarded_scratch);
    transfer_tensors(HOST_READ, inputs, RUNNEL_BUNDLE_INPUT);
    const StepReport report = measure_step();
    check_guards(io, MODEL_MUTABLE_MEM_SIZE);
    check_guards(scratch, MODEL_ACTIVATIONS_MEM_SIZE);
    transfer(HOST_WRITE, results, &report, sizeof report);
    transfer_tensors(HOST_WRITE, results, RUNNEL_BUNDLE_OUTPUT);
  }
  stop(NULL);
}
