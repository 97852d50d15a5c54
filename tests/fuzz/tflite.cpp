// The TFLite reader. What it accepts is also compiled and run, since it makes graphs of its own.
#include "exercise.h"
#include "formats/tflite/reader.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace runnel;
  using namespace runnel::fuzzing;
  if (is_tflite(to_bytes(data, size)))
    succeeds([&] { exercise(read_tflite(to_bytes(data, size))); });
  return 0;
}
