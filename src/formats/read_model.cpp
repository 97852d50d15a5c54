#include "formats/read_model.h"

#include "formats/built_metadata.h"
#include "formats/onnx_reader.h"
#include "formats/tflite/reader.h"

namespace runnel {

SourceModel read_model(std::span<const std::byte> bytes,
                       const std::optional<std::filesystem::path>& folder) {
  if (is_tflite(bytes)) return read_tflite(bytes);
  SourceModel model = read_onnx(bytes, folder);
  restore_built(model);
  return model;
}

}  // namespace runnel
