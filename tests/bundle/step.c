/* step WEIGHTS COUNT: steps the bundle `model` on inputs from stdin, and prints its outputs. */
#define _DEFAULT_SOURCE
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "model.h"

/* As floats, NaN. */
enum { UNTOUCHED = 0xff };

typedef struct {
  uint8_t *first_page, *bytes, *end_page;
  size_t size;
} Region;

/* As close to a page that cannot be read as its alignment allows, and after another. */
static Region guarded(size_t size) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t room = (size / page + 1) * page;
  uint8_t* pages = mmap(NULL, room + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  assert(pages != MAP_FAILED && mprotect(pages + page, room, PROT_READ | PROT_WRITE) == 0);
  memset(pages + page, UNTOUCHED, room);
  const size_t offset = (room - size) / MODEL_MEM_ALIGN * MODEL_MEM_ALIGN;
  return (Region){pages + page, pages + page + offset, pages + page + room, size};
}

static void check_guards(Region region) {
  for (uint8_t* at = region.first_page; at < region.bytes; ++at) assert(*at == UNTOUCHED);
  for (uint8_t* at = region.bytes + region.size; at < region.end_page; ++at)
    assert(*at == UNTOUCHED);
}

static Region load_weights(const char* path) {
  const Region weights = guarded(MODEL_CONSTANT_MEM_SIZE);
  FILE* file = fopen(path, "rb");
  const size_t size = fread(weights.bytes, 1, weights.size, file);
  assert(fgetc(file) == EOF && model_weights_match(weights.bytes, size));
  fclose(file);
  assert(mprotect(weights.first_page, weights.end_page - weights.first_page, PROT_READ) == 0);
  return weights;
}

int main(int argc, char** argv) {
  assert(argc == 3);
  const Region weights = load_weights(argv[1]);
  const Region io = guarded(MODEL_MUTABLE_MEM_SIZE);
  const Region scratch = guarded(MODEL_ACTIVATIONS_MEM_SIZE);
  model_reset(io.bytes);
  for (int left = atoi(argv[2]); left > 0; --left) {
    memset(scratch.bytes, UNTOUCHED, scratch.size);
    for (const runnel_bundle_tensor* tensor = model_tensors(); tensor->name; ++tensor) {
      if (tensor->role == RUNNEL_BUNDLE_INPUT)
        assert(fread(io.bytes + tensor->offset, 1, tensor->bytes, stdin) == tensor->bytes);
    }
    const int status = model(weights.bytes, io.bytes, scratch.bytes);
    if (status != 0) return status;
    check_guards(io);
    check_guards(scratch);
    for (const runnel_bundle_tensor* tensor = model_tensors(); tensor->name; ++tensor) {
      if (tensor->role == RUNNEL_BUNDLE_OUTPUT)
        fwrite(io.bytes + tensor->offset, 1, tensor->bytes, stdout);
    }
  }
  return 0;
}
