// How the state that streaming adds is named. Saved states and saved models depend on these names.
#pragma once

#include <string_view>

namespace runnel::streaming {

constexpr std::string_view state_prefix = "runnel.";
/// After a state's name: the output that is fed back to it.
constexpr std::string_view next_suffix = ".next";
/// After a ring's name: the int32 position of its oldest row. It directly follows its ring.
constexpr std::string_view oldest_suffix = ".oldest";
/// An int64 that is 0 until the signal ends. To flush, write 1 and step, write 2 and step, and so
/// on. A stream that never owes a frame does not have it.
constexpr std::string_view flush_counter = "runnel.flush";
/// Of the outputs that only `Options::after_layer` sees.
constexpr std::string_view watched_prefix = "runnel.watched.";

}  // namespace runnel::streaming
