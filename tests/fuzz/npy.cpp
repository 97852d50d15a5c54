// The reader of NumPy's arrays.
#include "cli/formats/npy.h"

#include "exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace runnel;
  using namespace runnel::fuzzing;
  succeeds([&] { cli::read_npy(to_bytes(data, size)).cast(DataType::float32); });
  return 0;
}
