// Divides a product or a recurrent layer among threads. A share is the same from call to call, so
// each thread keeps its part of the weights in its own cache.
#include "engine/shared_call.h"

#include <algorithm>
#include <cstring>
#include <deque>

#include "engine/call_parts.h"
#include "graph/memory.h"
#include "kernels/params/team.h"

namespace runnel {
namespace {

using kernels::ProductForm;
using kernels::ProductParams;
using kernels::RecurrentParams;
using namespace std::chrono_literals;

// What sharing costs, as measured between two cores of a virtual machine.
constexpr auto start_and_join = 1500ns;
/// Threads that share a recurrent layer's units exchange them at each step of time.
constexpr auto exchange = 700ns;
/// Inputs and outputs cross to another core's cache, and back.
constexpr int64_t crossing_bytes_per_ns = 30;

/// Recurrent weights that are larger than this crowd a core's own cache.
constexpr size_t cached_weight_bytes = 512 << 10;

struct Range {
  int64_t first, count;
};

Range part(int64_t size, int share, int shares) {
  const int64_t first = size * share / shares;
  return {first, size * (share + 1) / shares - first};
}

/// The time of the longest share, where the whole takes 1.
double longest_part(int64_t size, int shares) {
  return static_cast<double>(divide_up(size, shares)) / static_cast<double>(size);
}

class Shares {
 public:
  Shares(const Plan& plan, const Step& step, const Call& whole, std::shared_ptr<Workers> workers)
      : plan_(plan),
        step_(step),
        whole_(whole),
        operands_(whole.operands, whole.operands + step.operands.size()),
        workers_(std::move(workers)) {}

  bool divide() {
    const int most = count_for(0ns);
    if (most > 1) has_params<ProductParams>(step_) ? divide_product(most) : divide_layer(most);
    return shares_.size() > 1;
  }

  static kernels::Outcome run(const void* params, void* const* /*operands*/) {
    // A call's parameters are const, but these belong to one Execution.
    auto& self = *static_cast<Shares*>(const_cast<void*>(params));
    for (const Snapshot& copy : self.snapshots_) std::memcpy(copy.to.get(), copy.from, copy.bytes);
    const auto run_share = [](void* shares, int share) {
      for (const Call& call : static_cast<Shares*>(shares)->shares_[share]) call();
    };
    const auto count = static_cast<int>(self.shares_.size());
    return self.workers_->run(count, run_share, &self, self.work_) ? kernels::Outcome::ok
                                                                   : self.whole_();
  }

 private:
  struct Snapshot {
    const std::byte* from;
    std::shared_ptr<std::byte> to;
    size_t bytes;
  };

  const kernels::Geometry& geometry() const { return plan_.target->geometry; }
  /// The most threads of which each has more work than sharing costs it.
  int count_for(std::chrono::nanoseconds extra) const {
    const size_t own = has_params<RecurrentParams>(step_) ? int{RecurrentParams::workspace}
                                                          : kernels::sparse_room_operand;
    int64_t bytes = 0;
    for (size_t i = 0; i < step_.operands.size(); ++i) {
      if (is_constant(plan_, step_.operands[i]) || i == own) continue;
      bytes += static_cast<int64_t>(plan_.buffers[step_.operands[i].buffer].bytes);
    }
    const std::chrono::nanoseconds crossing(2 * bytes / crossing_bytes_per_ns);
    return static_cast<int>(
        std::min<int64_t>(workers_->count(), (work_ - crossing) / (start_and_join + extra)));
  }
  template <class Params>
  EditedCall<Params> new_call() const {
    return {plan_, step_, {whole_.function, whole_.params, operands_.data()}};
  }

  /// One thread might write `output` while another still reads `input`, or the `beyond` bytes after
  /// it. The shares then read a copy.
  void separate(int input, int output, size_t beyond) {
    const Operand& read = step_.operands[input];
    const Operand& written = step_.operands[output];
    if (read.buffer < 0 || written.buffer < 0 || operands_[input] != whole_.operands[input]) return;
    const Buffer& from = plan_.buffers[read.buffer];
    const Buffer& to = plan_.buffers[written.buffer];
    if (from.region != to.region || from.offset + from.bytes + beyond <= to.offset ||
        to.offset + to.bytes <= from.offset) {
      return;
    }
    snapshots_.push_back({static_cast<const std::byte*>(operands_[input]) - read.offset,
                          allocate_for_kernels(from.bytes), from.bytes});
    operands_[input] = snapshots_.back().to.get() + read.offset;
  }

  void divide_product(int count) {
    const auto& p = *static_cast<const ProductParams*>(step_.params.get());
    const int lanes = geometry().lanes;
    const bool is_inner = p.form == ProductForm::inner;
    const bool is_ragged = (is_inner ? p.depth[0].size : p.last_columns) % lanes != 0;
    for (int i = 0; i < ProductParams::output; ++i) {
      const bool reads_bytes = i == ProductParams::a && (step_.kernel == Kernel::integer_product ||
                                                         is_sparse_product(step_));
      if (reads_bytes ? step_.operands[i].reads_ahead
                      : is_ragged && (is_inner || !p.shared_by_lanes[i])) {
        separate(i, ProductParams::output, plan_.target->vector_bytes());
      }
    }

    // Dividing the columns divides b, and dividing the rest divides a. The larger should be
    // divided.
    const int64_t vectors =
        (p.panels.size - 1) * p.panel_vectors + divide_up(p.last_columns, lanes);
    const double unwanted = vectors * lanes > p.rows.size * p.lines.size ? 1.15 : 1 / 1.15;
    ProductParams loops = p;
    const auto others = outer_loops(loops);
    const auto best = std::ranges::min_element(
        others, {}, [&](const ProductLoop* loop) { return longest_part(loop->size, count); });
    const bool is_sparse = is_sparse_product(step_);
    const int64_t pieces = divide_up(vectors, is_sparse ? kernels::max_chunk_vectors : 1);
    if (longest_part(pieces, count) <= unwanted * longest_part((*best)->size, count) &&
        pieces > 1) {
      count = static_cast<int>(std::min<int64_t>(count, pieces));
      is_sparse ? divide_chunks(pieces, count) : divide_columns(pieces, count);
    } else {
      divide_loop(best - others.begin(), static_cast<int>(std::min<int64_t>(count, (*best)->size)));
    }
    if (is_sparse) separate_rooms();
  }

  void separate_rooms() {
    const int buffer = step_.operands[kernels::sparse_room_operand].buffer;
    if (buffer < 0) return;
    const size_t room = round_up(plan_.buffers[buffer].bytes, memory_alignment);
    workspaces_ = allocate_for_kernels(room * products_.size());
    for (size_t share = 0; share < products_.size(); ++share)
      products_[share].operands[kernels::sparse_room_operand] = workspaces_.get() + room * share;
  }

  /// Outermost first.
  static std::vector<ProductLoop*> outer_loops(ProductParams& p) {
    std::vector<ProductLoop*> loops;
    for (int i = p.batch.rank - 1; i >= 0; --i) loops.push_back(&p.batch.loop[i]);
    loops.insert(loops.end(), {&p.lines, &p.rows});
    return loops;
  }

  void keep(ProductCall& call, ProductLoop& loop, Range range) const {
    for (int i = 0; i < ProductParams::operand_count; ++i)
      call.move_operand(i, range.first * loop.stride[i] * stride_unit(step_));
    loop.size = range.count;
  }

  void divide_loop(size_t which, int count) {
    for (int share = 0; share < count; ++share) {
      ProductCall& call = products_.emplace_back(new_call<ProductParams>());
      ProductLoop& loop = *outer_loops(call.params())[which];
      keep(call, loop, part(loop.size, share, count));
      call.params().last_rows = static_cast<int>(call.params().rows.size % call.params().tile_rows);
      shares_.push_back({call.call()});
    }
  }

  /// A share is whole panels, and perhaps a piece of one at either end.
  void divide_columns(int64_t vectors, int count) {
    for (int share = 0; share < count; ++share) {
      std::vector<Call>& calls = shares_.emplace_back();
      for (Range left = part(vectors, share, count); left.count > 0;) {
        ProductCall& call = products_.emplace_back(new_call<ProductParams>());
        ProductParams& p = call.params();
        const int width = p.panel_vectors;
        int64_t taken = left.count / width * width;
        if (left.first % width == 0 && taken > 0) {
          if (left.first + taken < vectors) p.last_columns = width * geometry().lanes;
          keep(call, p.panels, {left.first / width, taken / width});
        } else {
          taken = std::min(left.count, width - left.first % width);
          keep_vectors(call, step_, geometry(), left.first, static_cast<int>(taken));
        }
        left = {left.first + taken, left.count - taken};
        calls.push_back(call.call());
      }
    }
  }

  void divide_chunks(int64_t chunks, int count) {
    for (int share = 0; share < count; ++share) {
      ProductCall& call = products_.emplace_back(new_call<ProductParams>());
      const Range range = part(chunks, share, count);
      keep_sparse_vectors(call, step_, geometry(), range.first * kernels::max_chunk_vectors,
                          range.count * kernels::max_chunk_vectors);
      shares_.push_back({call.call()});
    }
  }

  void divide_layer(int most) {
    const auto& p = *static_cast<const RecurrentParams*>(step_.params.get());
    const auto by_rows = static_cast<int>(std::min<int64_t>(most, p.batch));
    const auto by_units = static_cast<int>(std::min<int64_t>(count_for(exchange * (p.steps + 1)),
                                                             divide_up(p.units, geometry().lanes)));
    const bool is_large = weight_bytes(plan_, step_) / 2 > cached_weight_bytes;
    const bool shares_units = by_units > by_rows || (by_units == by_rows && is_large);
    const int count = shares_units ? std::min(most, by_units) : by_rows;
    if (count < 2) return;

    for (const int output :
         {RecurrentParams::sequence, RecurrentParams::last_hidden, RecurrentParams::last_cell}) {
      const bool reads_ahead = step_.kernel == Kernel::integer_recurrent && p.input_size % 4 != 0;
      for (int input = 0; input < RecurrentParams::workspace; ++input) {
        const bool is_exact = input == RecurrentParams::input && !reads_ahead;
        separate(input, output, is_exact ? 0 : plan_.target->vector_bytes());
      }
    }
    // Teammates find each other's workspaces side by side. Rows need no more room than the whole.
    const size_t room = workspace_bytes(p, geometry()) + (shares_units ? 0 : 2 * memory_alignment);
    workspaces_ = allocate_for_kernels(room * count);
    std::memset(workspaces_.get(), 0, room * count);
    barrier_.emplace(count);
    for (int share = 0; share < count; ++share) {
      auto& call = layers_.emplace_back(new_call<RecurrentParams>());
      call.operands[RecurrentParams::workspace] = workspaces_.get() + room * share;
      shares_units ? join_team(call, share, count) : keep_rows(call, part(p.batch, share, count));
      shares_.push_back({call.call()});
    }
  }

  void join_team(EditedCall<RecurrentParams>& call, int share, int count) {
    call.params().shares_units = true;
    call.params().has_sequence &= share == 0;
    const auto meet = [](void* barrier) { static_cast<Barrier*>(barrier)->meet(); };
    call.operands.push_back(&team_.emplace_back(kernels::Teammate{share, count, meet, &*barrier_}));
  }

  void keep_rows(EditedCall<RecurrentParams>& call, Range rows) const {
    call.params().batch = rows.count;
    for (const auto [operand, stride, bytes] : batched_operands(step_, call.params()))
      call.move_operand(operand, rows.first * *stride * bytes);
  }

  std::optional<Barrier> barrier_;
  const Plan& plan_;
  const Step& step_;
  Call whole_;
  /// The whole call's, or their copies.
  std::vector<void*> operands_;
  std::shared_ptr<Workers> workers_;
  std::chrono::nanoseconds work_ = rough_time(plan_, step_);
  std::vector<std::vector<Call>> shares_;
  std::vector<Snapshot> snapshots_;
  // What the shares point into.
  std::deque<ProductCall> products_;
  std::deque<EditedCall<RecurrentParams>> layers_;
  std::deque<kernels::Teammate> team_;
  std::shared_ptr<std::byte> workspaces_;
};

}  // namespace

SharedCall share(const Plan& plan, const Step& step, const Call& whole,
                 const std::shared_ptr<Workers>& workers) {
  if (!has_params<ProductParams>(step) && !has_params<RecurrentParams>(step)) return {whole};
  const auto shares = std::make_shared<Shares>(plan, step, whole, workers);
  if (!shares->divide()) return {whole};
  return {{Shares::run, shares.get(), whole.operands}, shares};
}

}  // namespace runnel
