#include "api/likely_state.h"

#include <algorithm>
#include <bitset>
#include <tuple>

namespace runnel {
namespace {

bool could_feed(const TensorInfo& output, const TensorInfo& input) {
  const auto agree = [](int64_t a, int64_t b) { return a < 0 || b < 0 || a == b; };
  return output.type == input.type &&
         (!output.has_rank || std::ranges::equal(output.shape, input.shape, agree));
}

/// The characters that only one of the names has: few for "h0" and "hn", or "in_c2" and "out_c2".
size_t difference(const std::string& first, const std::string& second) {
  std::bitset<256> in_first, in_second;
  for (const unsigned char character : first) in_first.set(character);
  for (const unsigned char character : second) in_second.set(character);
  return (in_first ^ in_second).count();
}

}  // namespace

std::map<std::string, std::string> likely_state(const std::vector<TensorInfo>& inputs,
                                                const std::vector<TensorInfo>& outputs) {
  // The first input is the signal in every exporter's convention. The first output usually is too.
  std::vector<std::tuple<bool, size_t, size_t, size_t>> candidates;
  for (size_t i = 1; i < inputs.size(); ++i) {
    for (size_t j = 0; j < outputs.size(); ++j) {
      if (!could_feed(outputs[j], inputs[i]) || inputs[i].shape.empty()) continue;
      candidates.emplace_back(j == 0, difference(inputs[i].name, outputs[j].name), i, j);
    }
  }
  std::ranges::sort(candidates);
  std::map<std::string, std::string> pairs;
  std::vector<bool> taken(outputs.size());
  for (const auto& [is_first, distance, input, output] : candidates) {
    if (taken[output] || pairs.size() + 1 == outputs.size()) continue;
    taken[output] = pairs.emplace(inputs[input].name, outputs[output].name).second;
  }
  return pairs;
}

}  // namespace runnel
