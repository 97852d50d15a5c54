#include "api/saved_state.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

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

Digest layout_of(const Plan& plan) {
  Digest digest;
  for (const Port& port : plan.state) {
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
  for (const Port& port : execution.plan().state) {
    const std::span<const std::byte> bytes = execution.bytes(port);
    saved.insert(saved.end(), bytes.begin(), bytes.end());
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
  for (const Port& port : execution.plan().state) expected += execution.bytes(port).size();
  if (contents.size() != expected || header.contents != digest_of(contents))
    fail("the saved state is damaged or truncated");
  for (const Port& port : execution.plan().state) {
    const std::span<std::byte> bytes = execution.bytes(port);
    std::ranges::copy(contents.first(bytes.size()), bytes.begin());
    contents = contents.subspan(bytes.size());
  }
}

}  // namespace runnel
