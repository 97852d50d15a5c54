// The files that -i names, matched to a model's inputs.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runnel/model.h"

namespace runnel::cli {

struct Inputs {
  /// A float64 array for a float32 input is already converted.
  Tensors arrays;
  /// Left unread, to be streamed.
  std::map<std::string, std::filesystem::path> audio;
};

/// Each argument is NAME=FILE, or a FILE alone: a .npz that names its arrays, or any file for a
/// model with one input besides its state.
Inputs read_inputs(const std::vector<std::string>& arguments, const Model& model,
                   const Options& options);

/// Throws unless it is absent or has a meaning.
void check_hop(std::optional<int> hop, const Inputs& inputs, const Options& options);

/// Lets the arrays fix the shapes that the options leave open.
void fix_shapes(Options& options, const Model& model, const Tensors& arrays);
/// The shape with the model's own length along the input's stream axis, which data does not set.
Shape with_model_time(const Model& model, const std::string& input, Shape shape);

/// Copies each array into the stream's input of that name.
void set_inputs(Stream& stream, const Tensors& arrays);

}  // namespace runnel::cli
