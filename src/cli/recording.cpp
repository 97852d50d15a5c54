#include "cli/recording.h"

#include <unistd.h>

#include <algorithm>

namespace runnel::cli {

Recording::Recording(std::string name, const Tensor& tensor)
    : name_(std::move(name)), type_(tensor.type()), shape_(tensor.shape()) {
  append(tensor.bytes());
}

Recording::Recording(const TensorInfo& frame)
    : name_(frame.name), type_(frame.type), shape_(frame.shape) {
  shape_.insert(shape_.begin(), 0);
}

void Recording::add_frame(std::span<const std::byte> frame) {
  append(frame);
  ++shape_.front();
}

void Recording::append(std::span<const std::byte> bytes) {
  write_bytes(file_.get(), bytes);
  size_ += static_cast<int64_t>(bytes.size() / size_of(type_));
}

Tensor Recording::read(int64_t first, int64_t count) const {
  Tensor block = Tensor::uninitialised(type_, {std::min(count, size_ - first)});
  const std::span<std::byte> bytes = block.bytes();
  const auto offset = static_cast<off_t>(first * size_of(type_));
  flush(file_.get());
  if (pread(fileno(file_.get()), bytes.data(), bytes.size(), offset) != std::ssize(bytes)) {
    fail("cannot read output \"{}\" back from its temporary file", name_);
  }
  return block;
}

void Recording::for_each_block(const std::function<void(const Tensor&)>& visit) const {
  constexpr int64_t block_size = 1 << 14;
  for (int64_t first = 0; first < size_; first += block_size) visit(read(first, block_size));
}

}  // namespace runnel::cli
