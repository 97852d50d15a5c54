// Rewrites that keep a model's results, and bring its layers to where the quantiser can see them.
// The options must fix every input's shape or value.
#pragma once

#include "graph/source.h"
#include "runnel/model.h"

namespace runnel::quantiser {

/// Replaces each If that the options decide with its chosen branch. A guard takes its place, so
/// that inputs which would choose the other branch are an error in any runtime.
void flatten_branches(SourceGraph& graph, const Options& options);

/// Moves each batch normalisation into the weights of the convolution or Gemm before it, or
/// failing that, makes it a depthwise convolution.
void fold_batch_norms(SourceGraph& graph, const Options& options);

/// Restates a graph of opsets 7 to 12 in opset 13.
void raise_opset(SourceGraph& graph, const Options& options);

/// ONNX Runtime 1.32 fails to optimise int8 QDQ models from opset 21 on: the conversions that it
/// adds state a type, which it then changes. So a graph that means the same in opset 20 says 20.
void lower_opset(SourceGraph& graph);

/// Cells that are unrolled or in a Loop become recurrent nodes only once the shapes are fixed. A
/// model with any is replaced by its specialised graph, which has those shapes and new inner names.
void rebuild_hidden_cells(SourceModel& model, const Options& options);
bool was_rebuilt(const SourceModel& model);

/// Flattens the branches and raises the opset. Two calls on one model give the same names.
SourceModel with_layers_exposed(SourceModel model, const Options& options);

}  // namespace runnel::quantiser
