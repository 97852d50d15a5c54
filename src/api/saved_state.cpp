#include "api/saved_state.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <set>

#include "graph/fail.h"

namespace runnel {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::array<char, 8> magic = {'R', 'N', 'L', 'S', 'T', 'A', 'T', 'E'};
constexpr uint64_t format_version = 1;

struct Header {
  std::array<char, 8> magic;
  uint64_t version;
  Digest model;
  /// Of the state's names, types and shapes.
  Digest layout;
  /// Of the bytes after the header.
  Digest contents;
};

/// A tensor of the saved state. A ring is saved from its oldest row and without its position, so
/// that the saved form does not show whether a history is kept in one.
struct SavedTensor {
  const Port& port;
  const Port* oldest = nullptr;
};

std::vector<SavedTensor> saved_tensors(const Plan& plan) {
  std::set<int> positions;
  for (const Step& step : plan.steps) {
    if (step.kernel == Kernel::history) {
      positions.insert(step.operands[kernels::HistoryParams::oldest].buffer);
    }
  }
  // Each position directly follows its ring.
  std::vector<SavedTensor> tensors;
  for (const Port& port : plan.state) {
    if (positions.contains(port.buffer)) {
      tensors.back().oldest = &port;
    } else {
      tensors.push_back({port});
    }
  }
  return tensors;
}

Digest layout_of(const Plan& plan) {
  Digest digest;
  for (const auto& [port, oldest] : saved_tensors(plan)) {
    Shape numbers = port.info.shape;
    numbers.push_back(static_cast<int64_t>(port.info.type));
    digest = combine(combine(digest, digest_of(port.info.name)),
                     digest_of(std::as_bytes(std::span(numbers))));
  }
  return digest;
}

}  // namespace

std::vector<std::byte> save_state(const Execution& execution, Digest model) {
  std::vector<std::byte> saved(sizeof(Header));
  for (const auto& [port, oldest] : saved_tensors(execution.plan())) {
    const std::span<const std::byte> bytes = execution.bytes(port);
    size_t start = 0;
    if (oldest != nullptr) {
      int32_t row = 0;
      std::memcpy(&row, execution.bytes(*oldest).data(), sizeof row);
      start = row * (bytes.size() / port.info.shape[0]);
    }
    std::ranges::rotate_copy(bytes, bytes.begin() + static_cast<ptrdiff_t>(start),
                             std::back_inserter(saved));
  }
  const Header header = {magic, format_version, model, layout_of(execution.plan()),
                         digest_of(std::span(saved).subspan(sizeof(Header)))};
  std::memcpy(saved.data(), &header, sizeof header);
  return saved;
}

void restore_state(Execution& execution, Digest model, std::span<const std::byte> saved) {
  Header header{};
  if (saved.size() >= sizeof header) std::memcpy(&header, saved.data(), sizeof header);
  if (header.magic != magic) fail("this is not a saved state, or it is truncated");
  if (header.version != format_version) {
    fail("the saved state has format {}, which is damaged or needs a newer Runnel", header.version);
  }
  if (header.model != model)
    fail("the saved state comes from another model, or from one with other options");
  if (header.layout != layout_of(execution.plan()))
    fail("the saved state comes from a model with other state shapes");
  std::span<const std::byte> contents = saved.subspan(sizeof header);
  size_t expected = 0;
  const std::vector<SavedTensor> tensors = saved_tensors(execution.plan());
  for (const auto& [port, oldest] : tensors) expected += execution.bytes(port).size();
  if (contents.size() != expected || header.contents != digest_of(contents))
    fail("the saved state is damaged or truncated");
  for (const auto& [port, oldest] : tensors) {
    if (oldest != nullptr) std::ranges::fill(execution.bytes(*oldest), std::byte{0});
    const std::span<std::byte> bytes = execution.bytes(port);
    std::ranges::copy(contents.first(bytes.size()), bytes.begin());
    contents = contents.subspan(bytes.size());
  }
}

}  // namespace runnel
