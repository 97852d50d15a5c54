#include "ops/sparse/choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "graph/fail.h"
#include "ops/core/sparse_constant.h"
#include "ops/sparse/costs.h"
#include "ops/weight_cache.h"

namespace runnel::ops {
namespace {

struct Candidate {
  SparseForm form;
  /// Above this it is not worth measuring.
  double hopeless_density;
};
constexpr Candidate sparse_forms[] = {{SparseForm::shared, 0.7},    {SparseForm::window, 0.4},
                                      {SparseForm::scattered, 0.2}, {SparseForm::quads, 0.5},
                                      {SparseForm::strips, 0.5},    {SparseForm::spans, 0.6}};

std::optional<SparseForm> forced_form() {
  const char* setting = std::getenv("RUNNEL_SPARSE");
  if (setting == nullptr || *setting == '\0') return {};
  constexpr std::string_view names[] = {"off",   "shared", "window", "scattered",
                                        "quads", "strips", "spans"};
  const auto* found = std::ranges::find(names, setting);
  if (found == std::end(names))
    fail(
        "RUNNEL_SPARSE is \"{}\", but must be off, shared, window, scattered, quads, strips or "
        "spans",
        setting);
  return static_cast<SparseForm>(found - names);
}

std::shared_ptr<const SparseMatrix> matrix_of(const SparseTensor& weights, const SparseJob& job,
                                              const kernels::Geometry& geometry) {
  return std::make_shared<const SparseMatrix>(weights, job.gates, job.strides, geometry);
}

}  // namespace

bool is_sparse_candidate(Value weights) {
  // A dense product with fewer takes about as long as starting a sparse one.
  constexpr int64_t least_weights = 1024;
  if (!weights || !weights.is_constant()) return false;
  if (const auto forced = forced_form()) return *forced != SparseForm::dense;
  return weights.size() >= least_weights && may_be_sparse(weights);
}

bool MostlyZero::operator()(Value weights) {
  constexpr int64_t weights_per_nonzero = 6;
  const auto [known, is_new] = answers_.try_emplace(weights.id());
  if (is_new && is_sparse_candidate(weights)) {
    known->second =
        std::ssize(nonzeros_of(weights)->positions) * weights_per_nonzero <= weights.size();
  }
  return known->second;
}

SparseChoice::SparseChoice(SparseJob job, const kernels::Geometry& geometry, WeightCache* cache)
    : job_(std::move(job)),
      geometry_(geometry),
      recipe_(fmt::format("sparse {} gates={} strides={} lanes={} group={}",
                          recipe_of(job_.weights), job_.gates, fmt::join(job_.strides, ","),
                          geometry.lanes, geometry.byte_group)) {
  const std::optional<SparseForm> forced = forced_form();
  std::shared_ptr<const SparseCensus>& known =
      cache != nullptr ? cache->censuses[recipe_] : census_;
  if (!known) {
    const auto weights = nonzeros_of(job_.weights);
    SparseCensus census = {std::ssize(weights->positions)};
    const double density =
        static_cast<double>(census.nonzeros) / static_cast<double>(job_.weights.size());
    for (const auto [form, hopeless_density] : sparse_forms) {
      // The dense kernel for int32 is slow at any density.
      if (density > hopeless_density && !forced && weights->type() != DataType::int32) continue;
      if (!matrix_) matrix_ = matrix_of(*weights, job_, geometry);
      // Without blocks along the rows, most of what those forms multiply would be zeros.
      if (kernels::is_along_rows(form) && !forced && matrix_->adjacent_share() < 0.5) continue;
      census.weight_bytes = matrix_->weight_bytes();
      census.sizes[std::to_underlying(form)] = matrix_->size_in(form);
    }
    known = std::make_shared<const SparseCensus>(census);
  }
  census_ = known;

  // The estimates are for one kind of core, and rough.
  constexpr double least_gain = 1.25;
  double least = dense_cost(job_, geometry) / least_gain;
  for (const auto [form, hopeless_density] : sparse_forms) {
    if (census_->size_in(form).bytes == 0) continue;
    const double cost = sparse_cost(job_, form, census_->size_in(form), geometry);
    if (forced ? form == SparseForm::shared || form == *forced : cost < least)
      std::tie(least, form_) = std::pair(cost, form);
  }
}

Value SparseChoice::packed() const {
  const PackedSize size = census_->size_in(form_);
  return deferred_constant(
      job_.weights.graph(), fmt::format("{} form={}", recipe_, static_cast<int>(form_)),
      {DataType::int32, {size.bytes / 4}}, [self = *this, size]() mutable {
        // The graph keeps this function, which need not keep the matrix.
        auto matrix = std::move(self.matrix_);
        if (!matrix) matrix = matrix_of(*nonzeros_of(self.job_.weights), self.job_, self.geometry_);
        return matrix->packed(self.form_, size);
      });
}

}  // namespace runnel::ops
