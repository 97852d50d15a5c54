#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "graph/graph.h"

namespace runnel {

namespace ops {
struct SparseCensus;
}

/// The packed weights of a model's plans, found by how they are computed. It keeps none alive.
class WeightCache {
 public:
  std::shared_ptr<const Tensor> elements_of(Value constant);
  /// Forgets the weights that no plan uses any more.
  void prune();

  /// By recipe, so that a later plan need not look through sparse weights again.
  std::map<std::string, std::shared_ptr<ops::SparseCensus>> censuses;

 private:
  /// The type and size keep even a digest forged to collide from causing a stray read.
  using Key = std::tuple<Digest, int, DataType, int64_t>;
  std::map<Key, std::weak_ptr<const Tensor>> entries_;
};

}  // namespace runnel
