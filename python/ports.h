#pragma once

#include <nanobind/nanobind.h>

#include <string_view>
#include <vector>

#include "arrays.h"

namespace runnel::python {

/// Any mapping as a dict. `what` names it in the error.
nb::dict to_dict(nb::handle mapping, std::string_view what);

/// The inputs or outputs of a model or stream: Python's dicts on one side, positions on the other.
/// Names are interned once, so that a call creates and hashes no string.
class Ports {
 public:
  /// `infos` must outlive this.
  explicit Ports(const std::vector<TensorInfo>& infos);

  size_t size() const { return names_.size(); }

  /// `inputs` as a dict, which holds no name that is not here.
  nb::dict checked(nb::handle inputs) const;
  BorrowedArray read(const nb::dict& inputs, size_t index) const;
  void write(nb::dict& outputs, size_t index, TensorView tensor) const;

 private:
  [[noreturn]] void refuse_names(const nb::dict& inputs) const;

  const std::vector<TensorInfo>& infos_;
  std::vector<nb::object> names_;
};

}  // namespace runnel::python
