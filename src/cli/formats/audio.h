#pragma once

#include <sndfile.h>
#include <soxr.h>

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "cli/recording.h"

namespace runnel::cli {

/// Any file that libsndfile reads, as the mean of its channels, a block at a time.
class AudioReader {
 public:
  /// With no `rate`, keeps the file's own.
  AudioReader(std::filesystem::path path, std::optional<int> rate);

  int rate() const { return rate_; }
  /// By the file's header, in samples at `rate()`. A pipe's may be far too long.
  double stated_length() const {
    return static_cast<double>(info_.frames) * rate_ / info_.samplerate;
  }
  /// Fills `samples`, with zeros past the end of the audio. Returns how many are not such padding.
  size_t read(std::span<float> samples);

 private:
  size_t read_resampled(std::span<float> samples);
  /// Refills `pending_`, which stays empty at the end of the file.
  void decode_block();

  std::filesystem::path path_;
  SF_INFO info_{};
  Owned<SNDFILE, sf_close> file_;
  int rate_ = 0;
  /// Null when the rates agree, so that the samples then pass through unchanged.
  Owned<soxr, soxr_delete> resampler_;
  std::vector<float> block_;
  std::span<const float> pending_;
};

/// The first `length` elements, as mono 32-bit float samples, which cannot clip.
void write_wav(const std::filesystem::path& path, const Recording& recording, int rate,
               int64_t length);

}  // namespace runnel::cli
