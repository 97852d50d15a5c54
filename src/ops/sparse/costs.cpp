#include "ops/sparse/costs.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace runnel::ops {
namespace {

/// A tile pays the first for each vector of weights, and the second for each of its rows too.
struct TermCost {
  double per_tile, per_row;
  /// For each row at the end of a run.
  double per_run = 0;
};

struct Costs {
  /// By form.
  TermCost terms[kernels::sparse_form_count];
  /// Of starting and finishing a vector of sums, dense and sparse.
  double dense_sum, sparse_sum;
  /// What a sparse call takes beyond a dense one.
  double call;
  /// Of a byte of weights from the second level of cache, and from beyond it.
  double near_byte = 0, far_byte = 0;
};

// Each pair is for 4-byte elements and for int8.
// clang-format off
// Nanoseconds, fitted to timings on a Zen 5 core. Float strips and spans are scaled from a Skylake,
// and posts, int8 strips and the batched form from AVX2, with a margin.
constexpr Costs avx512_costs[] = {
    {{{.12, .12}, {.27, .14}, {.09, .65}, {0, 2.8}, {.3, .6},
      {.15, .24}, {.2, .55, 2.5}, {.2, .18, 2.5}, {.25, .2, 2.5}},
     .4, 2.1, 45, .0054, .0093},
    {{{.14, .11}, {.28, .13}, {.17, .61}, {0, 3.8}, {.3, .65}, {}, {.25, .7, 2.5}},
     3.2, 6.3, 45, .0058, .0098}};
// The window form is priced higher than that, since cores that have only AVX2 permute slowly.
constexpr Costs avx2_costs[] = {
    {{{.09, .12}, {.2, .14}, {.03, .95}, {0, 1.35}, {.2, .3},
      {.12, .17}, {.15, .3, 2.5}, {.15, .14, 2.5}, {.15, .14, 2.5}},
     .4, 2.3, 45, .006, .01},
    {{{.17, .43}, {.32, .55}, {.22, 1.35}, {0, 2.1}, {.32, .65}, {}, {.3, .7, 2.5}},
     3.3, 5.6, 45, .006, .01}};
constexpr Costs portable_costs[] = {
    {{{0, .17}, {.28, .12}, {}, {0, .92}, {}, {}, {}, {.15, .17, 2}, {.15, .17, 2}},
     .3, 1.9, 45, .005, .009},
    {{{.2, .9}, {.4, 1}, {}, {0, 2}}, 3.2, 6.3, 45, .005, .009}};
// The same, but with int8 as cheap as the dot product may make the dense kernel.
constexpr Costs neon_costs[] = {
    portable_costs[0], {{{.1, .12}, {.3, .15}, {}, {0, 1.2}}, 3.2, 6.3, 45, .005, .009}};
// clang-format on
// Instructions, on microcontrollers. Their dense int8 kernels multiply several bytes at once.
constexpr Costs helium_costs[] = {{{{1.2, 1.3}, {0, 5.5}, {}, {0, 22}}, 8, 40, 100},
                                  {{{0, .5}, {0, 5.5}}, 25, 100, 100}};
constexpr Costs scalar_costs[] = {{{{1.2, 1.3}, {2.5, 3}}, 8, 30, 100},
                                  {{{0, 1}, {2.5, 2.5}}, 25, 80, 100}};

const Costs& costs_for(DataType type, const kernels::Geometry& geometry) {
  const bool is_portable = geometry.sums_in_flight == kernels::portable_geometry.sums_in_flight;
  const Costs* pair = geometry.lanes == 16     ? avx512_costs
                      : geometry.lanes == 8    ? avx2_costs
                      : geometry.lanes == 1    ? scalar_costs
                      : geometry.dot_bytes > 0 ? helium_costs
                      : is_portable            ? portable_costs
                                               : neon_costs;
  return pair[type == DataType::int8 ? 1 : 0];
}

/// Nanoseconds to turn a vector of weights into floats, to copy one of inputs as floats, and to
/// transpose one of inputs or sums.
constexpr double widened_vector = .1, staged_vector = .4, transposed_vector = .6;

double real(int64_t count) { return static_cast<double>(count); }

/// Of the last cache. Dense weights are given the larger, so that doubt keeps a layer dense.
constexpr double small_share = 4 << 20, large_share = 8 << 20;

/// `third_level` is the share of the last cache that others leave. Past it, the cost doubles.
double reading_cost(double bytes, double third_level, const Costs& costs) {
  constexpr double first_level = 32 << 10, second_level = 768 << 10;
  const auto share_past = [&](double size) {
    return std::clamp(std::log2(bytes / size), 0.0, 1.0);
  };
  return bytes * (share_past(first_level) * costs.near_byte +
                  share_past(second_level) * (costs.far_byte - costs.near_byte) +
                  share_past(third_level) * costs.far_byte);
}

double output_vectors(const SparseJob& job, const kernels::Geometry& geometry) {
  return real(job.gates * divide_up(job.weights.dim(0) / job.gates, geometry.lanes));
}

}  // namespace

double dense_cost(const SparseJob& job, const kernels::Geometry& geometry) {
  const DataType type = job.weights.type();
  const Costs& costs = costs_for(type, geometry);
  const double rows = real(job.rows);
  // Its kernel takes one number at a time, by way of 64 bits.
  if (type == DataType::int32) return rows * real(job.weights.size()) * 4 * costs.terms[0].per_row;
  const int group = type == DataType::int8 ? geometry.byte_group : 1;
  const int64_t outputs = job.weights.dim(0);
  double vectors = output_vectors(job, geometry);
  // So few floats are summed along their inputs.
  if (type == DataType::float32 && job.gates == 1) vectors = real(outputs) / geometry.lanes;
  const double terms = vectors * real(divide_up(job.weights.size() / outputs, group));
  const double bytes = terms * geometry.lanes * group * real(static_cast<int64_t>(size_of(type)));
  const auto [per_tile, per_row, per_run] = costs.terms[0];
  return std::max(terms * (per_tile + per_row * rows), reading_cost(bytes, large_share, costs)) +
         vectors * rows * costs.dense_sum;
}

double sparse_cost(const SparseJob& job, Packing packing, const PackedSize& size,
                   const kernels::Geometry& geometry) {
  const auto [form, in_floats] = packing;
  const Costs& costs = costs_for(job.weights.type(), geometry);
  const bool is_batched = form == SparseForm::batched;
  const double rows = real(job.rows);
  const auto groups_of = [&](int size) {
    const int64_t together = is_batched ? job.rows_together : job.rows;
    return rows / real(together) * real(divide_up(together, size));
  };
  const double passes = is_batched ? groups_of(geometry.lanes) : rows;
  const double tiles = groups_of(kernels::sparse_tile_rows(geometry, form));
  auto [per_tile, per_row, per_run] =
      (in_floats ? costs_for(DataType::float32, geometry) : costs).terms[std::to_underlying(form)];
  if (in_floats && !is_batched) per_tile += widened_vector;
  const double arithmetic =
      real(size.steps * kernels::run_vectors) * (per_tile * tiles + per_row * passes);
  // A dense kernel turns round at each call, and so finds some of its weights in a nearer cache.
  constexpr double one_way = 1.3;
  const double reading = one_way * reading_cost(real(size.bytes), small_share, costs);

  const double outputs = output_vectors(job, geometry);
  const double sums = rows * outputs * costs.sparse_sum + passes * real(size.runs) * per_run;
  const double staged = real(size.staged_columns) / geometry.lanes;
  const double transposed = is_batched ? passes * geometry.lanes * (staged + 2 * outputs) : 0;
  const double copies = real(job.copied) / geometry.lanes * costs.sparse_sum +
                        rows * staged * staged_vector + transposed * transposed_vector;
  return std::max(arithmetic, reading) + sums + copies + costs.call;
}

}  // namespace runnel::ops
