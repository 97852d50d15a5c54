#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/source.h"

namespace runnel {

class Scope;

/// What is known of one input of the source graph.
struct InputBinding {
  Shape shape;
  /// With a value, the input becomes a constant.
  std::optional<Tensor> value;
  /// State never decides a shape or a branch ahead of time.
  bool is_state = false;
};

/// Thrown when these inputs, by position, decide a shape or an If: bind their values and try again.
struct ValuesNeeded {
  std::vector<size_t> inputs;
};

/// Throws one UnsupportedError that names every operator, attribute and type that Runnel lacks.
void check_supported(const SourceGraph& source);

/// Fixes every shape, and turns each operator into primitives. `bindings` follows `source.inputs`;
/// the graph's inputs are those without a value, and its outputs are the source's, in order.
/// `finish` sees the source's names before they go.
std::unique_ptr<Graph> specialise(const SourceGraph& source,
                                  const std::vector<InputBinding>& bindings,
                                  const std::function<void(const Scope&)>& finish = {});

}  // namespace runnel
