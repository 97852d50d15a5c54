#pragma once

#include <cstdio>
#include <nlohmann/json.hpp>

#include "cli/recording.h"

namespace runnel::cli {

using Json = nlohmann::ordered_json;

void print_json(const Json& json);
/// The same object, with the recordings added under "outputs".
void print_json(const Json& object, const Recordings& outputs);

/// An object of nested arrays by name. It is streamed, so it may be larger than memory.
void write_json(std::FILE* file, const Recordings& recordings);

}  // namespace runnel::cli
