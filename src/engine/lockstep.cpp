#include "engine/lockstep.h"

#include <algorithm>
#include <cstring>

#include "graph/memory.h"
#include "kernels/denormals.h"

namespace runnel {
namespace {

using kernels::ProductParams;
using kernels::RecurrentParams;

/// A product with this many rows of its own already makes good use of each weight that it reads.
constexpr int64_t enough_rows = 12;
/// A step with this many bytes of weights is repeated for every seat while they are in cache.
constexpr size_t heavy_weight_bytes = 16 << 10;

template <class Params>
const Params& params_of(const Step& step) {
  return *static_cast<const Params*>(step.params.get());
}

/// Such a product fills its vectors with its own rows, which a few seats would not.
bool is_batched_product(const Step& step) {
  if (!is_sparse_product(step)) return false;
  return (step.kernel == Kernel::sparse_product
              ? params_of<kernels::SparseProductParams>(step).sparse
              : params_of<kernels::SparseIntegerProductParams>(step).sparse) ==
         kernels::SparseForm::batched;
}

bool can_merge(const Plan& plan, const Step& step) {
  if (is_batched_product(step)) return false;
  if (has_params<ProductParams>(step)) {
    const auto& p = params_of<ProductParams>(step);
    const bool lines_share_b = p.lines.stride[ProductParams::b] == 0;
    return p.form == kernels::ProductForm::outer &&
           is_constant(plan, step.operands[ProductParams::b]) &&
           p.rows.size * (lines_share_b ? p.lines.size : 1) < enough_rows &&
           p.batch.rank < std::ssize(p.batch.loop);
  }
  if (!has_params<RecurrentParams>(step)) return false;
  RecurrentParams p = params_of<RecurrentParams>(step);
  std::vector<Operand> shared = step.operands;
  shared[RecurrentParams::workspace] = {};
  for (const BatchedOperand& each : batched_operands(step, p)) shared[each.operand] = {};
  // A mask of its own would make each seat a ragged row, which takes another layout.
  return p.batch == 1 && is_constant(plan, step.operands[RecurrentParams::mask]) &&
         std::ranges::all_of(shared, [&](const Operand& each) { return is_constant(plan, each); });
}

/// For each step, whether a branch or loop passes from the step before it to this one, or over it.
std::vector<bool> inside_jumps(const Plan& plan) {
  std::vector<int> changes(plan.steps.size() + 2);
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    if (plan.steps[i].kind == Step::Kind::call) continue;
    ++changes[std::min(i, plan.steps[i].destination) + 1];
    --changes[std::max(i + 1, plan.steps[i].destination)];
  }
  std::vector<bool> inside;
  for (int depth = 0; const int change : changes) inside.push_back((depth += change) > 0);
  return inside;
}

size_t io_bytes_of(const Plan& plan) { return round_up(plan.io_bytes, memory_alignment); }

/// An odd number of cache lines, so that the same place in each seat falls in another cache set.
size_t seat_bytes_of(const Plan& plan) {
  return (divide_up(io_bytes_of(plan) + plan.scratch_bytes, memory_alignment) | 1) *
         memory_alignment;
}

void copy_ports(const std::vector<Port>& ports, const Execution& from, const Execution& to) {
  for (const Port& port : ports) std::ranges::copy(from.bytes(port), to.bytes(port).begin());
}

}  // namespace

size_t Lockstep::seats_for(const Plan& plan) {
  // The seats should fit a core's own cache, unless the weights are so large that it matters more
  // to read them seldom. Past the limit, reading them is a small part of the time.
  constexpr size_t cache_bytes = 384 << 10, least = 6, most = 96;
  const std::vector<bool> inside = inside_jumps(plan);
  // A stream is copied in and out, and the seats push each other out of the nearest cache.
  constexpr size_t seated_bytes_per_ns = 10;
  std::chrono::nanoseconds saved(0);
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    if (inside[i] || inside[i + 1] || !can_merge(plan, step)) continue;
    saved += rough_time(plan, step) - arithmetic_time(plan, step);
  }
  if (saved <= std::chrono::nanoseconds(seat_bytes_of(plan) / seated_bytes_per_ns)) return 0;
  return std::clamp(std::max(cache_bytes, plan.constant_bytes / 4) / seat_bytes_of(plan), least,
                    most);
}

Lockstep::Lockstep(const std::shared_ptr<const Plan>& plan, size_t seats)
    : plan_(*plan),
      seat_bytes_(seat_bytes_of(*plan)),
      memory_(allocate_for_kernels(seats * seat_bytes_)) {
  std::memset(memory_.get(), 0, seats * seat_bytes_);
  for (size_t seat = 0; seat < seats; ++seat) {
    std::byte* io = memory_.get() + seat * seat_bytes_;
    seats_.emplace_back(plan, io, io + io_bytes_of(plan_));
  }

  const std::vector<bool> inside = inside_jumps(plan_);
  bool is_open = false;
  size_t workspace = 0;
  for (size_t i = 0; i < plan_.steps.size(); ++i) {
    const Step& step = plan_.steps[i];
    const bool stands_alone = !inside[i] && !inside[i + 1];
    const bool merges = stands_alone && can_merge(plan_, step);
    const bool is_own_stage =
        merges || (stands_alone && weight_bytes(plan_, step) >= heavy_weight_bytes);
    if (is_own_stage || !is_open) stages_.push_back({i});
    is_open = !is_own_stage;
    Stage& stage = stages_.back();
    stage.end = i + 1;
    if (!merges) continue;
    has_params<ProductParams>(step) ? merge_product(step, stage) : merge_layer(step, stage);
    if (stage.layer)
      workspace =
          std::max(workspace, workspace_bytes(stage.layer->params(), plan_.target->geometry));
  }
  workspace_ = allocate_for_kernels(workspace);
  std::memset(workspace_.get(), 0, workspace);
  for (Stage& stage : stages_) {
    if (stage.layer) stage.layer->operands[RecurrentParams::workspace] = workspace_.get();
  }
}

ptrdiff_t Lockstep::seat_stride(const Step& step, int operand) const {
  return is_constant(plan_, step.operands[operand]) ? 0 : static_cast<ptrdiff_t>(seat_bytes_);
}

/// The seats become the rows. A panel that was packed for one row is cut as narrow as tiles of
/// several rows need.
void Lockstep::merge_product(const Step& step, Stage& stage) const {
  const kernels::Geometry& geometry = plan_.target->geometry;
  const auto& whole = params_of<ProductParams>(step);
  const auto new_call = [&]() -> ProductCall& {
    ProductCall& call = stage.products.emplace_back(plan_, step, seats_[0].call(stage.first));
    ProductParams& p = call.params();
    if (p.rows.size > 1) {
      if (p.lines.size > 1) p.batch.loop[p.batch.rank++] = p.lines;
      (is_sparse_product(step) ? p.batch.loop[p.batch.rank++] : p.lines) = p.rows;
    }
    for (int i = 0; i < ProductParams::operand_count; ++i)
      p.rows.stride[i] = seat_stride(step, i) / stride_unit(step);
    return call;
  };
  if (is_sparse_product(step)) return static_cast<void>(new_call());
  for (int64_t panel = 0; panel < whole.panels.size; ++panel) {
    const int64_t vectors = panel + 1 < whole.panels.size
                                ? whole.panel_vectors
                                : divide_up(whole.last_columns, geometry.lanes);
    const int64_t width = divide_up(vectors, divide_up(vectors, geometry.panel_vectors));
    for (int64_t first = 0; first < vectors; first += width) {
      keep_vectors(new_call(), step, geometry, panel * whole.panel_vectors + first,
                   static_cast<int>(std::min(width, vectors - first)));
    }
  }
}

void Lockstep::merge_layer(const Step& step, Stage& stage) {
  RecurrentParams& p = stage.layer.emplace(plan_, step, seats_[0].call(stage.first)).params();
  for (const auto [operand, stride, bytes] : batched_operands(step, p))
    *stride = seat_stride(step, operand) / bytes;
  p.batch = static_cast<int64_t>(seats());
  // The batched form has the steps to fill its vectors with, however few the seats.
  if (p.forms[0] == kernels::SparseForm::batched) return;
  p.block_steps = std::min(p.block_steps, divide_up(plan_.target->geometry.hoisted_rows, p.batch));
}

void Lockstep::run_merged(Stage& stage, int64_t count) const {
  for (const ProductCall& product : stage.products) {
    ProductParams& p = product.params();
    const int most = plan_.target->geometry.tile_rows[p.panel_vectors];
    p.rows.size = count;
    p.tile_rows = static_cast<int>(divide_up(count, divide_up(count, most)));
    p.last_rows = static_cast<int>(count % p.tile_rows);
    product.call()();
  }
  if (stage.layer) {
    stage.layer->params().batch = count;
    stage.layer->call()();
  }
}

void Lockstep::run(std::span<Execution* const> streams, std::span<Status> statuses) noexcept {
  const kernels::FlushDenormals flush;
  for (size_t seat = 0; seat < streams.size(); ++seat) {
    copy_ports(plan_.inputs, *streams[seat], seats_[seat]);
    copy_ports(plan_.state, *streams[seat], seats_[seat]);
    statuses[seat] = Status::ok;
  }
  for (Stage& stage : stages_) {
    if (stage.layer || !stage.products.empty()) {
      run_merged(stage, std::ssize(streams));
      continue;
    }
    for (size_t seat = 0; seat < streams.size(); ++seat) {
      if (statuses[seat] == Status::ok)
        statuses[seat] = seats_[seat].run_part(stage.first, stage.end);
    }
  }
  // A failed seat holds what other streams left there, so nothing is taken from it.
  for (size_t seat = 0; seat < streams.size(); ++seat) {
    if (statuses[seat] != Status::ok) continue;
    copy_ports(plan_.outputs, seats_[seat], *streams[seat]);
    copy_ports(plan_.state, seats_[seat], *streams[seat]);
  }
}

}  // namespace runnel
