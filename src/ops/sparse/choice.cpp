#include "ops/sparse/choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <limits>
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
                                      {SparseForm::scattered, 0.2}, {SparseForm::posts, 0.4},
                                      {SparseForm::quads, 0.5},     {SparseForm::strips, 0.5},
                                      {SparseForm::spans, 0.6},     {SparseForm::batched, 0.45}};

std::optional<SparseForm> forced_form() {
  const char* setting = std::getenv("RUNNEL_SPARSE");
  if (setting == nullptr || *setting == '\0') return {};
  constexpr std::string_view names[] = {"off",   "shared", "window", "scattered", "posts",
                                        "quads", "strips", "spans",  "batched"};
  const auto* found = std::ranges::find(names, setting);
  if (found == std::end(names))
    fail("RUNNEL_SPARSE is \"{}\", but must be one of {}", setting, fmt::join(names, ", "));
  return static_cast<SparseForm>(found - names);
}

/// Whether the rows would fill enough of a vector for the batched form to have a chance.
bool is_batch(const SparseJob& job, const kernels::Geometry& geometry) {
  return 4 * job.rows_together > geometry.lanes;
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
  std::shared_ptr<SparseCensus>& known =
      cache != nullptr ? cache->censuses[fmt::format("{} {}", recipe_, is_batch(job_, geometry))]
                       : census_;
  if (!known) known = std::make_shared<SparseCensus>(take_census(forced));
  census_ = known;

  // The estimates are for one kind of core, and rough.
  constexpr double least_gain = 1.25;
  const double dense = dense_cost(job_, geometry), limit = dense / least_gain;
  const auto cost_of = [&](Packing packing, const PackedSize& size) {
    // Any is within the limit, and the named form comes before its stand-in.
    if (forced) return packing.form == *forced ? -2.0 : -1.0;
    // A model is quantised to be small too, so its weights must not grow.
    if (packing.in_floats && size.bytes > job_.weights.size()) return limit;
    if (job_.fewest_rows) {
      SparseJob tail = job_;
      tail.rows = tail.rows_together = *job_.fewest_rows;
      if (sparse_cost(tail, packing, size, geometry) > dense_cost(tail, geometry)) return limit;
    }
    return sparse_cost(job_, packing, size, geometry);
  };
  const auto best = std::ranges::min_element(census_->options, {}, [&](const auto& option) {
    return cost_of(option.packing, option.rough_size);
  });
  if (best == census_->options.end() || cost_of(best->packing, best->rough_size) >= limit) return;
  if (!best->size) best->size = matrix(best->packing.in_floats).size_in(best->packing.form);
  nonzeros_ = {};
  const double cost = cost_of(best->packing, *best->size);
  if (cost >= limit) return;
  gain_ = forced ? std::numeric_limits<double>::infinity() : dense / cost;
  packing_ = best->packing;
  size_ = *best->size;
}

const SparseTensor& SparseChoice::nonzeros() {
  if (!nonzeros_) nonzeros_ = nonzeros_of(job_.weights);
  return *nonzeros_;
}

const SparseMatrix& SparseChoice::matrix(bool in_floats) {
  auto& matrix = matrices_[in_floats ? 1 : 0];
  if (!matrix) {
    matrix = std::make_shared<const SparseMatrix>(nonzeros(), job_.gates, job_.strides, geometry_,
                                                  in_floats);
  }
  return *matrix;
}

SparseCensus SparseChoice::take_census(std::optional<SparseForm> forced) {
  SparseCensus census = {std::ssize(nonzeros().positions)};
  const DataType type = job_.weights.type();
  const double density =
      static_cast<double>(census.nonzeros) / static_cast<double>(job_.weights.size());
  for (const bool in_floats : {false, true}) {
    if (in_floats && (type != DataType::int8 || geometry_.dot_bytes > 0)) break;
    for (const auto [form, hopeless_density] : sparse_forms) {
      // Every matrix can take the shared form, which stands in for one that it cannot.
      if (forced && form != *forced && (form != SparseForm::shared || in_floats)) continue;
      // The dense kernel for int32 is slow at any density.
      if (!forced && density > hopeless_density && type != DataType::int32) continue;
      if (!forced && form == SparseForm::batched && !is_batch(job_, geometry_)) continue;
      const SparseMatrix& weights = matrix(in_floats);
      // Without blocks along the rows, most of what those forms multiply would be zeros.
      if (!forced && kernels::is_along_rows(form) && weights.adjacent_share() < 0.5) continue;
      census.weight_bytes = weights.weight_bytes();
      if (const PackedSize size = weights.rough_size_in(form); size.bytes > 0)
        census.options.push_back({{form, in_floats}, size});
    }
  }
  return census;
}

int64_t SparseChoice::room() const {
  return kernels::staged_rows(geometry_, form()) *
         kernels::staged_width(geometry_, size_.staged_columns);
}

Value SparseChoice::packed() const {
  const auto [form, in_floats] = packing_;
  return deferred_constant(
      job_.weights.graph(),
      fmt::format("{} form={} floats={}", recipe_, std::to_underlying(form), in_floats),
      {DataType::int32, {size_.bytes / 4}}, [self = *this, form, in_floats]() mutable {
        Tensor packed = self.matrix(in_floats).packed(form, self.size_);
        // The graph keeps this function, which need not keep these.
        self.nonzeros_ = {};
        self.matrices_ = {};
        return packed;
      });
}

}  // namespace runnel::ops
