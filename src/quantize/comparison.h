// Which tensors of two models stand for the same thing, and how far apart they are.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "ops/core/quantise.h"
#include "quantize/measures.h"
#include "quantize/tensor_facts.h"

namespace runnel::quantiser {

class ComparedTensor {
 public:
  /// `own` and `other` are its names in the two models. With a form, `own` holds integers.
  ComparedTensor(std::string own, std::string other, const SourceNode* maker,
                 std::optional<ops::Quantisation> form);

  const std::string& own_name() const { return own_; }
  const std::string& other_name() const { return error_.tensor; }
  void add(std::span<const float> own, std::span<const float> other);
  TensorError result() const;

 private:
  std::string own_;
  std::optional<ops::Quantisation> form_;
  TensorError error_;
  Difference difference_;
  std::vector<float> reals_;
  int64_t saturated_ = 0, count_ = 0;
};

struct Side {
  const SourceGraph& graph;
  const TensorFacts& facts;
  Makers makers{graph};
};

/// Throws unless the other model has each of these outputs, in the same shape.
std::vector<ComparedTensor> pair_outputs(const Side& own, const Side& other, const Names& outputs);
/// The tensors that `own` quantises, or if there are none, all the activations that both name.
std::vector<ComparedTensor> pair_layers(const Side& own, const Side& other);

}  // namespace runnel::quantiser
