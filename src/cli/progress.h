#pragma once

#include "runnel/quantize.h"

namespace runnel::cli {

/// Counts up on standard error, if that is a terminal. With `logs_stages`, each stage also leaves a
/// line on standard output when it ends.
Progress show_progress(bool logs_stages);

}  // namespace runnel::cli
