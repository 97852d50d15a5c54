#pragma once

#include <string_view>

#include "runnel/error.h"

namespace runnel {

/// Keeps a message for `describe` on this thread, cut to a fixed length so as not to allocate.
Status function_failure(std::string_view kind, std::string_view name,
                        std::string_view cause) noexcept;

/// Throws what a failed step calls for, with `place` in front of the message if there is one.
[[noreturn]] void fail_step(Status status, std::string_view place = {});

}  // namespace runnel
