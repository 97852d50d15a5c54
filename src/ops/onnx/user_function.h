// Nodes that the user's functions compute: custom operators, and the builder's Lambda layers.
#pragma once

#include <map>
#include <string>

#include "ops/onnx/operators.h"
#include "runnel/function.h"

namespace runnel::onnx {

/// Gives each node the function of its name, here and in nested graphs.
void bind_functions(SourceGraph& graph, const std::map<std::string, UserFunction>& functions);

/// What a function for this node is called: its Lambda's choice, or its domain and operator.
std::string function_name(const SourceNode& node);
bool is_lambda(const SourceNode& node);
/// For a node that has a function.
const Operator& user_operator();

}  // namespace runnel::onnx
