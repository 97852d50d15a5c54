#pragma once

#include <map>
#include <string>

#include "graph/graph.h"
#include "kernels/params/geometry.h"

namespace runnel {

/// Finds recurrent cells that were written out as products and gates, by their algebra, and rolls
/// each run of steps into one recurrent node.
void recover_cells(Graph& graph);

/// Reads the last step of a recurrent layer's sequence from its final state, so that a classifier
/// stores no sequence.
void use_final_states(Graph& graph);

/// Drops the taps of a convolution that only ever meet its zero padding, with their weights.
void drop_padding_taps(Graph& graph);

/// Looks a row up where a matrix is multiplied by a one-hot vector.
void use_lookups(Graph& graph);

/// Moves scales into a product's weights, and bias, residual and activation onto its sums.
/// Elementwise nodes cross reshapes and transposes to get there, or to meet each other.
void fuse_epilogues(Graph& graph);

/// Removes the filters whose results are constant or meet only weights of zero, and their channels
/// in the layers that follow. It runs on integer kernels, so that their bytes stay the same.
void remove_dead_channels(Graph& graph);

/// Runs each axis of a linear or cubic resize as one step.
void fuse_interpolations(Graph& graph);

/// Joins elementwise nodes into programs that make one pass over memory.
void fuse_maps(Graph& graph);

/// Turns uint8 into int8, and dequantises after views, padding and gathers rather than before them.
void keep_integers(Graph& graph);

/// Runs in integers each recurrent layer that has quantised inputs and weights and its cell's
/// scale.
void use_integer_cells(Graph& graph);

/// Replaces what lies between dequantising and quantising by integer kernels.
void use_integer_kernels(Graph& graph);

/// What state must start as, by its input's name, where that is not zeros.
using InitialState = std::map<std::string, Tensor>;

/// Stores as integers the state that one step would dequantise only for the next to quantise.
InitialState keep_state_in_integers(Graph& graph, const std::map<std::string, std::string>& state);

/// Spells out the conversions that are left as maps, which can then fuse.
void convert_in_floats(Graph& graph);

/// Stores the large constant weights of float products and recurrent layers as float16 or int8.
/// With float32, only those that the file has quantised, where that is exact and faster.
void narrow_weights(Graph& graph, DataType type);

/// Where an image's channels are scaled by run-time gates and then summed, as after a
/// squeeze-and-excitation block, scales the weights instead if they are far fewer.
void move_gates_to_weights(Graph& graph);

/// Uses Winograd's algorithm for the float convolutions that it is estimated to speed up. It
/// follows `fuse`, on hosts only, since it takes more memory.
void use_fast_convolutions(Graph& graph, const kernels::Geometry& geometry);

/// For a microcontroller: finds the windows and padding behind each integer product, so that its
/// kernel reads the unpadded input. What has more than two axes of windows is left as it is.
void use_window_kernels(Graph& graph, const kernels::Geometry& geometry);

/// The passes that keep a graph's structure in time, so that it can still be streamed.
void canonicalise(Graph& graph);
/// The passes for the shapes that will run. Afterwards the graph is fit only to be lowered.
InitialState fuse(Graph& graph, const std::map<std::string, std::string>& state, DataType weights);

}  // namespace runnel
