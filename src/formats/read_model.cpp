#include "formats/read_model.h"

#include "formats/onnx_reader.h"
#include "formats/tflite/reader.h"

namespace runnel {

SourceModel read_model(std::span<const std::byte> bytes,
                       const std::optional<std::filesystem::path>& folder) {
  return is_tflite(bytes) ? read_tflite(bytes) : read_onnx(bytes, folder);
}

}  // namespace runnel
