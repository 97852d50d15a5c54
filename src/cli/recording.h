#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "cli/files.h"
#include "runnel/tensor.h"

namespace runnel::cli {

/// One output of a run. It waits in a temporary file, so hours of frames take no memory.
class Recording {
 public:
  /// A whole tensor.
  Recording(std::string name, const Tensor& tensor);
  /// No frames yet. They stack along a new first axis.
  explicit Recording(const TensorInfo& frame);

  void add_frame(std::span<const std::byte> frame);

  const std::string& name() const { return name_; }
  DataType type() const { return type_; }
  const Shape& shape() const { return shape_; }
  int64_t size() const { return size_; }

  /// Elements from `first` on, as a vector of at most `count`.
  Tensor read(int64_t first, int64_t count) const;
  /// All the elements in order, a vector at a time.
  void for_each_block(const std::function<void(const Tensor&)>& visit) const;

 private:
  void append(std::span<const std::byte> bytes);

  std::string name_;
  DataType type_;
  Shape shape_;
  int64_t size_ = 0;
  File file_ = temporary_file();
};

using Recordings = std::vector<Recording>;

}  // namespace runnel::cli
