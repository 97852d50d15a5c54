#pragma once

#include "graph/fail.h"

namespace runnel::python {

/// Marks a stream as in use while the GIL is released. The GIL itself guards the flag.
class Claim {
 public:
  explicit Claim(bool& busy) : busy_(busy) {
    if (busy) fail("this stream is in use by another thread; give each thread its own stream");
    busy = true;
  }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;
  ~Claim() { busy_ = false; }

 private:
  bool& busy_;
};

}  // namespace runnel::python
