// Changes to a source graph that several parts of the compiler make.
#pragma once

#include <memory>
#include <utility>

#include "graph/source.h"

namespace runnel {

/// Replaces each body of a node with a copy that `edit` has changed.
template <class Edit>
void edit_bodies(SourceNode& node, Edit edit) {
  for (auto& [name, attribute] : node.attributes) {
    if (auto* body = std::get_if<std::shared_ptr<const SourceGraph>>(&attribute)) {
      auto copy = std::make_shared<SourceGraph>(**body);
      edit(*copy);
      *body = std::move(copy);
    }
  }
}

/// Drops the nodes and initializers that no output needs.
void prune(SourceGraph& graph);

}  // namespace runnel
