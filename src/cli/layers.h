#pragma once

#include "cli/formats/json.h"
#include "runnel/stream.h"

namespace runnel::cli {

/// A layer as both `inspect` and `bench` report it.
inline Json layer_json(const Layer& layer) {
  return {{"name", layer.name},
          {"op", layer.op},
          {"kernel", layer.kernel},
          {"type", name_of(layer.type)},
          {"shape", layer.shape},
          {"macs", layer.macs},
          {"weight_bytes", layer.weight_bytes},
          {"output_bytes", layer.output_bytes},
          {"live_bytes", layer.live_bytes}};
}

}  // namespace runnel::cli
