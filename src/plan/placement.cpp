#include "plan/placement.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "graph/fail.h"
#include "graph/limits.h"

namespace runnel {
namespace {

/// Past this many live blocks the oldest gets memory of its own, so placement takes linear time
/// when an unrolled loop keeps every row until the end.
constexpr size_t max_sharing_blocks = 256;
/// Bounds on the search for a tighter placement: its rounds, and the blocks placed in them all.
constexpr size_t max_retries = 32;
constexpr size_t blocks_retried = 8192;

/// Whether `next` can take over the memory of `current`.
bool can_take_over(const Plan& plan, const std::vector<Lifetime>& lifetimes, int current,
                   int next) {
  if (lifetimes[current].first == Lifetime::never) return true;
  if (lifetimes[current].last != lifetimes[next].first) {
    return lifetimes[current].last < lifetimes[next].first;
  }
  const std::vector<Operand>& operands = plan.steps[lifetimes[next].first].operands;
  uint32_t reads = 0;
  for (size_t i = 0; i < operands.size(); ++i) reads |= operands[i].buffer == current ? 1U << i : 0;
  return reads != 0 && std::ranges::all_of(operands, [&](const Operand& operand) {
           return operand.buffer != next || (reads & ~operand.may_overwrite) == 0;
         });
}

/// Scratch buffers that follow one another in the same memory.
struct Block {
  std::vector<int> buffers;
  Lifetime lifetime;
  size_t bytes = 0;
  size_t offset = 0;
  std::vector<int> neighbours;
  bool shares_memory = true;
  /// A block that dies as this one is written, and how far before it this one must start to
  /// overlap.
  int followed = -1;
  int64_t lead = 0;
};

/// Lets the block of a step's output follow that of its input, if the step is the last to read
/// that.
void follow_input(const Plan& plan, size_t step, int buffer, const std::vector<int>& block_of,
                  const std::vector<Lifetime>& lifetimes, Block& block) {
  const std::vector<Operand>& operands = plan.steps[step].operands;
  const auto output = std::ranges::find(operands, buffer, &Operand::buffer);
  if (output == operands.end() || !output->follows) return;
  const Operand& input = operands[output->follows->input];
  if (lifetimes[input.buffer].last != step ||
      std::ranges::count(operands, input.buffer, &Operand::buffer) > 1) {
    return;
  }
  block.followed = block_of[input.buffer];
  block.lead = output->follows->lead + output->offset - input.offset;
}

/// In order of their first step.
std::vector<Block> blocks_of(const Plan& plan, const std::vector<Lifetime>& lifetimes) {
  std::vector<int> buffers;
  for (int i = 0; i < std::ssize(plan.buffers); ++i) {
    if (plan.buffers[i].region == Region::scratch && lifetimes[i].first != Lifetime::never) {
      buffers.push_back(i);
    }
  }
  std::ranges::sort(buffers, {}, [&](int i) { return std::pair(lifetimes[i].first, i); });

  std::vector<Block> blocks;
  std::vector<int> block_of(plan.buffers.size(), -1);
  for (const int buffer : buffers) {
    const size_t bytes = plan.buffers[buffer].bytes;
    const std::vector<Operand>& operands = plan.steps[lifetimes[buffer].first].operands;
    const auto donor = std::ranges::find_if(operands, [&](const Operand& operand) {
      return operand.buffer >= 0 && block_of[operand.buffer] >= 0 &&
             blocks[block_of[operand.buffer]].buffers.back() == operand.buffer &&
             plan.buffers[operand.buffer].bytes == bytes &&
             can_take_over(plan, lifetimes, operand.buffer, buffer);
    });
    if (donor == operands.end()) {
      blocks.push_back({.lifetime = lifetimes[buffer], .bytes = bytes});
      follow_input(plan, lifetimes[buffer].first, buffer, block_of, lifetimes, blocks.back());
    }
    block_of[buffer] =
        donor == operands.end() ? static_cast<int>(blocks.size()) - 1 : block_of[donor->buffer];
    blocks[block_of[buffer]].buffers.push_back(buffer);
    blocks[block_of[buffer]].lifetime.last = lifetimes[buffer].last;
  }
  return blocks;
}

void find_neighbours(std::vector<Block>& blocks) {
  std::vector<int> alive;
  for (int i = 0; i < std::ssize(blocks); ++i) {
    std::erase_if(alive, [&](int j) { return blocks[j].lifetime.last < blocks[i].lifetime.first; });
    if (alive.size() == max_sharing_blocks) {
      blocks[alive.front()].shares_memory = false;
      alive.erase(alive.begin());
    }
    blocks[i].neighbours = alive;
    for (const int j : alive) blocks[j].neighbours.push_back(i);
    alive.push_back(i);
  }
}

/// The offsets, both excluded, between which block i would spoil the placed block j.
std::pair<int64_t, int64_t> clash(const std::vector<Block>& blocks, int i, int j) {
  const auto bytes = [&](int block) { return static_cast<int64_t>(blocks[block].bytes); };
  const auto offset = static_cast<int64_t>(blocks[j].offset);
  return {offset - (blocks[i].followed == j ? std::min(blocks[i].lead, bytes(i)) : bytes(i)),
          offset + (blocks[j].followed == i ? std::min(blocks[j].lead, bytes(j)) : bytes(j))};
}

template <class Priority>
std::vector<int> greatest_first(const std::vector<Block>& blocks, Priority priority) {
  std::vector<int> order(blocks.size());
  std::ranges::iota(order, 0);
  std::ranges::sort(order, std::greater(),
                    [&](int i) { return std::pair(priority(blocks[i]), -i); });
  return order;
}

/// Each at the lowest offset that is free for its whole life. Returns the bytes that they take.
size_t place_in_order(std::vector<Block>& blocks, const std::vector<int>& order, size_t alignment) {
  std::vector<bool> is_placed(blocks.size());
  std::vector<std::pair<int64_t, int64_t>> clashes;
  size_t total = 0;
  for (const int i : order) {
    Block& block = blocks[i];
    if (!block.shares_memory) continue;
    clashes.clear();
    for (const int j : block.neighbours) {
      if (is_placed[j]) clashes.push_back(clash(blocks, i, j));
    }
    std::ranges::sort(clashes);
    int64_t offset = 0;
    for (const auto& [low, high] : clashes) {
      if (low < offset && offset < high) offset = round_up(high, static_cast<int64_t>(alignment));
    }
    block.offset = offset;
    is_placed[i] = true;
    total = std::max(total, block.offset + block.bytes);
  }
  for (Block& block : blocks) {
    if (block.shares_memory) continue;
    block.offset = round_up(total, alignment);
    total = block.offset + block.bytes;
  }
  return total;
}

/// The most bytes that are alive at once, which no placement without overlaps can beat.
size_t peak_bytes(const std::vector<Block>& blocks) {
  size_t peak = 0;
  for (int i = 0; i < std::ssize(blocks); ++i) {
    size_t alive = blocks[i].bytes;
    for (const int j : blocks[i].neighbours) alive += j < i ? blocks[j].bytes : 0;
    peak = std::max(peak, alive);
  }
  return peak;
}

void place_blocks(std::vector<Block>& blocks, size_t alignment) {
  find_neighbours(blocks);
  std::vector<int> best;
  size_t least = SIZE_MAX;
  bool best_is_placed = false;
  const auto attempt = [&](const std::vector<int>& order) {
    const size_t total = place_in_order(blocks, order, alignment);
    best_is_placed = total < least;
    if (best_is_placed) std::tie(least, best) = std::tie(total, order);
  };

  // Largest first can leave gaps. The block that ends up on top then gets the first choice.
  std::vector<int> order = greatest_first(blocks, [](const Block& block) { return block.bytes; });
  attempt(order);
  // Within 5% and a few blocks' padding, another try could gain too little.
  const size_t near_peak = peak_bytes(blocks) * 21 / 20 + 4 * alignment;
  const size_t retries = std::min(max_retries, blocks_retried / (blocks.size() + 1));
  for (size_t retry = 0; retry < retries && least > near_peak; ++retry) {
    const auto top = std::ranges::max_element(
        order, {}, [&](int i) { return blocks[i].offset + blocks[i].bytes; });
    std::rotate(order.begin(), top, top + 1);
    attempt(order);
  }

  if (std::ranges::any_of(blocks, [](const Block& block) { return block.followed >= 0; })) {
    // Going back in time, each input can sit just above the output that follows it. That is tried
    // from the end, and from the last of the largest blocks, with what comes after it placed last.
    const auto peak = std::ranges::max_element(blocks | std::views::reverse, {}, &Block::bytes);
    for (const size_t pivot : {Lifetime::never, peak->lifetime.first}) {
      attempt(greatest_first(blocks, [&](const Block& block) {
        const auto [first, last] = block.lifetime;
        return std::tuple(first <= pivot, first <= pivot ? last : SIZE_MAX - first, block.bytes);
      }));
    }
  }
  if (!best_is_placed) place_in_order(blocks, best, alignment);
}

}  // namespace

std::vector<Lifetime> lifetimes_of(const Plan& plan) {
  std::vector<Lifetime> lifetimes(plan.buffers.size());
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Step& step = plan.steps[i];
    for (const Operand& operand : step.operands) {
      if (operand.buffer < 0) continue;
      Lifetime& lifetime = lifetimes[operand.buffer];
      lifetime = {std::min(lifetime.first, i), i};
    }
    if (step.kind != Step::Kind::jump || step.destination > i) continue;
    for (size_t repeated = step.destination; repeated < i; ++repeated) {
      for (const Operand& operand : plan.steps[repeated].operands) {
        if (operand.buffer < 0) continue;
        const bool carried = lifetimes[operand.buffer].first < step.destination ||
                             plan.buffers[operand.buffer].region != Region::scratch;
        if (carried) lifetimes[operand.buffer].last = i;
      }
    }
  }
  return lifetimes;
}

std::vector<size_t> live_scratch_bytes(const Plan& plan) {
  const std::vector<Lifetime> lifetimes = lifetimes_of(plan);
  std::vector<size_t> changes(plan.steps.size() + 1);
  for (size_t i = 0; i < lifetimes.size(); ++i) {
    if (plan.buffers[i].region != Region::scratch || lifetimes[i].first == Lifetime::never)
      continue;
    changes[lifetimes[i].first] += plan.buffers[i].bytes;
    changes[lifetimes[i].last + 1] -= plan.buffers[i].bytes;
  }
  changes.pop_back();
  std::partial_sum(changes.begin(), changes.end(), changes.begin());
  return changes;
}

bool update_in_place(Plan& plan, const std::vector<Lifetime>& lifetimes, int current, int next) {
  if (lifetimes[next].first == Lifetime::never) return true;
  if (!can_take_over(plan, lifetimes, current, next)) return false;
  for (size_t i = lifetimes[next].first; i <= lifetimes[next].last; ++i) {
    for (Operand& operand : plan.steps[i].operands) {
      if (operand.buffer == next) operand.buffer = current;
    }
  }
  return true;
}

void place_buffers(Plan& plan) {
  const size_t alignment = plan.target->alignment();
  const std::vector<Lifetime> lifetimes = lifetimes_of(plan);
  std::vector<Block> blocks = blocks_of(plan, lifetimes);
  place_blocks(blocks, alignment);
  for (const Block& block : blocks) {
    for (const int buffer : block.buffers) plan.buffers[buffer].offset = block.offset;
  }

  const auto size_of_region = [&](const Buffer& buffer) -> size_t& {
    return buffer.region == Region::scratch ? plan.scratch_bytes
           : buffer.region == Region::io    ? plan.io_bytes
                                            : plan.constant_bytes;
  };
  plan.io_bytes = plan.constant_bytes = plan.scratch_bytes = 0;
  for (size_t i = 0; i < plan.buffers.size(); ++i) {
    Buffer& buffer = plan.buffers[i];
    if (buffer.region != Region::io && lifetimes[i].first == Lifetime::never) buffer = {};
    size_t& size = size_of_region(buffer);
    if (buffer.region != Region::scratch) buffer.offset = round_up(size, alignment);
    size = std::max(size, buffer.offset + buffer.bytes);
  }
  // A vector load that starts at a buffer's last element must stay inside the region.
  const size_t overread = plan.target->vector_bytes() - sizeof(float);
  for (const Step& step : plan.steps) {
    for (const Operand& operand : step.operands) {
      if (operand.buffer < 0) continue;
      const Buffer& buffer = plan.buffers[operand.buffer];
      size_t& size = size_of_region(buffer);
      size = std::max(size,
                      buffer.offset + buffer.bytes +
                          std::max<size_t>(operand.reads_ahead ? overread : 0, operand.overread));
    }
  }
  if (plan.io_bytes + plan.scratch_bytes > limits::working_bytes) {
    fail("the model needs {} bytes of working memory, past the limit of {}",
         plan.io_bytes + plan.scratch_bytes, limits::working_bytes);
  }
}

}  // namespace runnel
