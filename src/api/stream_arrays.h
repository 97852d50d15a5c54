#pragma once

#include <vector>

#include "runnel/model.h"

namespace runnel {

/// One for each input. Throws if one is missing or unknown.
std::vector<const Tensor*> in_order(const std::vector<TensorInfo>& inputs, const Tensors& given);

/// Copies of what the stream's buffers hold.
Tensors inputs_of(Stream& stream);
Tensors outputs_of(const Stream& stream);

/// The offline outputs, by stepping through the arrays and flushing.
Tensors run_to_end(Stream& stream, const Tensors& arrays);

/// The inputs of each step that Stream::run would take. Empty if no array has an axis of steps or
/// of time.
std::vector<Tensors> split_into_steps(const Model& model, const Tensors& arrays);

}  // namespace runnel
