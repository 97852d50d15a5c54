#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <span>

#include "graph/source.h"

namespace runnel::fuzzing {

inline std::span<const std::byte> to_bytes(const uint8_t* data, size_t size) {
  return std::as_bytes(std::span(data, size));
}

/// Whether `work` ends without an error. Any exception that users are not promised is a finding.
template <class Work>
bool succeeds(Work work) {
  try {
    work();
    return true;
  } catch (const Error&) {
    return false;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

/// Compiles and runs a model whole, and then as a stream. The file's digest picks the options, the
/// instruction set and the inputs, so a finding repeats from the file alone.
void exercise(const SourceModel& source);

}  // namespace runnel::fuzzing
