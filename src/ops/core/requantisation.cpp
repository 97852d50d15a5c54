#include "ops/core/requantisation.h"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "kernels/integer.h"
#include "kernels/simd/scalar.h"

namespace runnel::ops {
namespace {

using kernels::IntegerProductParams;
using kernels::Rounding;

struct Record {
  int32_t start = 0;
  std::array<int32_t, kernels::Requantisation::scaling_vectors> scaling = {};
};

struct Range {
  int64_t least, most;
};

Range range_of(const ChannelSum& channel) {
  Range range = {channel.start, channel.start};
  for (const int64_t weight : channel.filter) {
    range.least += weight * (weight < 0 ? INT8_MAX : INT8_MIN);
    range.most += weight * (weight < 0 ? INT8_MIN : INT8_MAX);
  }
  return range;
}

/// The output, if it is the same for every sum. Dead channels have such, with a huge start.
std::optional<int32_t> only_output(const ChannelSum& channel, const IntegerProductParams& p) {
  const auto rescale = kernels::Rescaler<kernels::Scalar>::of(channel.rescale);
  const auto output = [&](int64_t sum) {
    const auto x = static_cast<int32_t>(sum);
    const int64_t steps = p.rounds_once ? rescale.rounded_once(x) : rescale(x);
    return static_cast<int32_t>(std::clamp(steps + p.zero_point, static_cast<int64_t>(p.low),
                                           static_cast<int64_t>(p.high)));
  };
  const auto [least, most] = range_of(channel);
  const int64_t limit = INT32_MAX >> rescale.left;
  if (-least > limit || most > limit || output(least) != output(most)) return {};
  return output(least);
}

std::optional<Record> folded(const ChannelSum& channel, const IntegerProductParams& p,
                             Rounding rounding, int lanes) {
  // The zero point must fit above the shifted-out bits, beside a product of up to 2^30.
  constexpr int max_shift = 22;
  constexpr int64_t max_sum = (1 << 30) - 1;
  const auto record = [&](int32_t start, int32_t multiplier, int32_t zero_point, int shift) {
    return Record{lanes == 1 ? static_cast<int32_t>(int64_t{start} * 2) : start,
                  {multiplier, ((2 * zero_point + 1) << shift) >> 1, lanes == 1 ? shift : -shift}};
  };
  const auto [multiplier, shift] = channel.rescale;
  const auto [least, most] = range_of(channel);
  bool fits = shift >= (rounding == Rounding::folded_twice ? 0 : 1) && shift <= max_shift &&
              -least <= max_sum && most <= max_sum;
  if (fits && rounding == Rounding::folded_once && p.low < static_cast<float>(p.zero_point)) {
    // A tie is a sum with exactly this many trailing zeros.
    const int zeros = 30 + shift - std::countr_zero(static_cast<uint32_t>(multiplier));
    fits = multiplier == 0 || -least < int64_t{1} << zeros;
  }
  if (fits) {
    return record(static_cast<int32_t>(int64_t{channel.start} + channel.correction), multiplier,
                  p.zero_point, shift);
  }
  if (const auto output = only_output(channel, p)) return record(0, 0, *output, 1);
  return {};
}

}  // namespace

Records records_for(std::span<const ChannelSum> channels, int64_t groups,
                    const IntegerProductParams& params, int lanes) {
  Rounding rounding = params.rounds_once ? Rounding::folded_once
                      : params.low < static_cast<float>(params.zero_point)
                          ? Rounding::folded_twice_signed
                          : Rounding::folded_twice;
  std::vector<Record> records;
  for (size_t i = 0; params.rescales && i < channels.size() && i == records.size(); ++i) {
    if (const auto record = folded(channels[i], params, rounding, lanes))
      records.push_back(*record);
  }
  if (records.size() < channels.size()) {
    rounding = !params.rescales     ? Rounding::none
               : params.rounds_once ? Rounding::once
                                    : Rounding::twice;
    records.clear();
    for (const auto& [filter, start, correction, rescale] : channels) {
      records.push_back({static_cast<int32_t>(int64_t{start} + correction),
                         {rescale.multiplier, params.zero_point, rescale.shifts}});
    }
  }

  const bool per_channel = std::ranges::any_of(
      records, [&](const Record& record) { return record.scaling != records[0].scaling; });
  Records made = {{rounding, per_channel, params.low > INT8_MIN || params.high < INT8_MAX}};
  const size_t filters = records.size() / groups;
  for (size_t group = 0; group < records.size(); group += filters) {
    if (params.rescales && !per_channel) {
      for (const int32_t word : records[0].scaling)
        made.words.insert(made.words.end(), lanes, word);
    }
    for (size_t first = 0; first < filters; first += lanes) {
      for (size_t word = 0; word <= (per_channel ? records[0].scaling.size() : 0); ++word) {
        for (int lane = 0; lane < lanes; ++lane) {
          const Record& record = records[group + std::min(first + lane, filters - 1)];
          made.words.push_back(word == 0 ? record.start : record.scaling[word - 1]);
        }
      }
    }
  }
  return made;
}

}  // namespace runnel::ops
