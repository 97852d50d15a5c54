#pragma once

#include "graph/fail.h"
#include "graph/source.h"

namespace runnel {

/// The entry of a model's metadata that says which format Runnel's related entries have.
struct MetadataVersion {
  const char* key;
  const char* number;

  /// Throws if the model states another number.
  bool is_stated_by(const SourceModel& model) const {
    const auto stated = model.metadata.find(key);
    if (stated == model.metadata.end()) return false;
    if (stated->second != number) {
      unsupported("metadata \"{}\" has version \"{}\", and this release reads only version {}", key,
                  stated->second, number);
    }
    return true;
  }
};

}  // namespace runnel
