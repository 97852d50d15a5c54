#include "cli/formats/audio.h"

#include <algorithm>
#include <limits>
#include <numeric>

namespace runnel::cli {
namespace {

constexpr sf_count_t block_frames = 4096;
// Far past any pair of audio rates. The resampler's buffers grow with the ratio.
constexpr double largest_rate_ratio = 1000;

Owned<soxr, soxr_delete> make_resampler(double from, double to) {
  if (std::max(from / to, to / from) > largest_rate_ratio) {
    fail("cannot resample {} Hz to {} Hz: they are too far apart", from, to);
  }
  soxr_error_t error = nullptr;
  Owned<soxr, soxr_delete> resampler(soxr_create(from, to, 1, &error, nullptr, nullptr, nullptr));
  if (error != nullptr) fail("cannot resample {} Hz to {} Hz: {}", from, to, error);
  return resampler;
}

}  // namespace

AudioReader::AudioReader(std::filesystem::path path, std::optional<int> rate)
    : path_(std::move(path)), file_(sf_open(path_.c_str(), SFM_READ, &info_)) {
  in_file(path_, [&] {
    if (!file_) fail("cannot read it as audio: {}", sf_strerror(nullptr));
    rate_ = rate.value_or(info_.samplerate);
    if (rate_ != info_.samplerate) resampler_ = make_resampler(info_.samplerate, rate_);
    block_.resize(block_frames * info_.channels);
    decode_block();
    if (pending_.empty()) fail("the audio has no samples");
  });
}

size_t AudioReader::read(std::span<float> samples) {
  const size_t count = in_file(path_, [&] { return read_resampled(samples); });
  std::ranges::fill(samples.subspan(count), 0.0F);
  return count;
}

size_t AudioReader::read_resampled(std::span<float> samples) {
  size_t filled = 0;
  while (filled < samples.size()) {
    if (pending_.empty()) decode_block();
    const bool has_ended = pending_.empty();
    const std::span<float> room = samples.subspan(filled);
    size_t used = std::min(pending_.size(), room.size());
    size_t made = used;
    if (resampler_) {
      // A null input asks for the samples that the filter still holds.
      const soxr_error_t error =
          soxr_process(resampler_.get(), has_ended ? nullptr : pending_.data(), pending_.size(),
                       &used, room.data(), room.size(), &made);
      if (error != nullptr) fail("cannot resample: {}", error);
    } else {
      std::copy_n(pending_.begin(), used, room.begin());
    }
    if (has_ended && made == 0) break;
    pending_ = pending_.subspan(used);
    filled += made;
  }
  return filled;
}

void AudioReader::decode_block() {
  const sf_count_t frames = sf_readf_float(file_.get(), block_.data(), block_frames);
  if (sf_error(file_.get()) != SF_ERR_NO_ERROR) {
    fail("the audio is damaged: {}", sf_strerror(file_.get()));
  }
  const int channels = info_.channels;
  for (sf_count_t frame = 0; frame < frames; ++frame) {
    const float* first = &block_[frame * channels];
    block_[frame] = std::accumulate(first, first + channels, 0.0F) / static_cast<float>(channels);
  }
  pending_ = std::span(block_).first(frames);
}

void write_wav(const std::filesystem::path& path, const Recording& recording, int rate,
               int64_t length) {
  // A WAV header counts bytes in 32 bits, and RF64 is its extension past that.
  constexpr int64_t longest_wav = std::numeric_limits<int32_t>::max() / sizeof(float);
  const int container = length > longest_wav ? SF_FORMAT_RF64 : SF_FORMAT_WAV;
  SF_INFO info{.samplerate = rate, .channels = 1, .format = container | SF_FORMAT_FLOAT};
  Owned<SNDFILE, sf_close> file(sf_open(path.c_str(), SFM_WRITE, &info));
  if (!file) fail("cannot write: {}", sf_strerror(nullptr));
  recording.for_each_block([&](const Tensor& block) {
    const Tensor samples = block.cast(DataType::float32);
    const int64_t count = std::min(length, static_cast<int64_t>(samples.size()));
    if (sf_writef_float(file.get(), samples.values<float>().data(), count) != count) {
      fail("cannot write: {}", sf_strerror(file.get()));
    }
    length -= count;
  });
  if (const int code = sf_close(file.release())) fail("cannot write: {}", sf_error_number(code));
}

}  // namespace runnel::cli
