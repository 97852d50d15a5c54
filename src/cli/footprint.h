// A bundle's memory, as both `compile` and `emulate` report it.
#pragma once

#include <fmt/core.h>

#include "cli/formats/json.h"
#include "runnel/bundle.h"

namespace runnel::cli {

inline Json footprint_json(const Footprint& footprint) {
  return {{"flash_bytes", footprint.flash_bytes()},
          {"constant_bytes", footprint.constant_bytes},
          {"code_bytes", footprint.code_bytes ? Json(*footprint.code_bytes) : Json()},
          {"ram_bytes", footprint.ram_bytes()},
          {"io_bytes", footprint.io_bytes},
          {"scratch_bytes", footprint.scratch_bytes}};
}

inline void print_footprint(const Footprint& footprint) {
  if (footprint.code_bytes) {
    fmt::print("flash  {} bytes: {} of weights, {} of code\n", footprint.flash_bytes(),
               footprint.constant_bytes, *footprint.code_bytes);
  } else {
    fmt::print("flash  {} bytes of weights, and the code\n", footprint.constant_bytes);
  }
  fmt::print("RAM    {} bytes: {} of inputs, outputs and state, {} of scratch\n",
             footprint.ram_bytes(), footprint.io_bytes, footprint.scratch_bytes);
}

}  // namespace runnel::cli
