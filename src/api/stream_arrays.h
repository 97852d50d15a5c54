#pragma once

#include <vector>

#include "runnel/model.h"

namespace runnel {

/// A copy of what the stream's inputs hold.
Tensors inputs_of(Stream& stream);

/// The inputs of each step that Stream::run would take. Empty if no array has an axis of steps or
/// of time.
std::vector<Tensors> split_into_steps(const Model& model, const Tensors& arrays);

}  // namespace runnel
