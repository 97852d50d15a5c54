#include "runnel/streams.h"

#include <nanobind/stl/vector.h>

#include <algorithm>
#include <numeric>

#include "bindings.h"
#include "claim.h"
#include "graph/shape.h"
#include "options.h"
#include "ports.h"

namespace runnel::python {
namespace {

/// The shape of `count` tensors in one array: along a new first axis, or with `in_place` along
/// their own first axis if that has length 1.
Shape stacked(Shape shape, size_t count, bool in_place) {
  const bool replaces = in_place && !shape.empty() && shape[0] == 1;
  if (!replaces) shape.insert(shape.begin(), 1);
  shape[0] = static_cast<int64_t>(count);
  return shape;
}

class PythonStreams {
 public:
  PythonStreams(Streams streams, Keeper functions)
      : keeper(std::move(functions)),
        streams_(std::make_shared<Streams>(std::move(streams))),
        inputs_(streams_->at(0).inputs()),
        outputs_(streams_->at(0).outputs()) {}

  size_t size() const { return streams_->size(); }

  nb::object at(nb::handle index) const {
    const auto position = expect<int64_t>(index, "a stream's number");
    return to_python({streams_, &streams_->at(position < 0 ? position + size() : position)}, busy_,
                     keeper);
  }

  nb::object iterate() const {
    nb::list all;
    for (size_t index = 0; index < size(); ++index) all.append(at(nb::int_(index)));
    return nb::iter(all);
  }

  nb::dict step(nb::handle inputs, nb::handle chosen) {
    const Claim claim(*busy_);
    std::vector<size_t> which(chosen.is_none() ? size() : 0);
    std::ranges::iota(which, 0);
    if (!chosen.is_none()) which = expect<std::vector<size_t>>(chosen, "the numbers of streams");

    const nb::dict given = inputs_.checked(inputs);
    bool in_place = false;
    for (size_t port = 0; port < inputs_.size(); ++port)
      in_place |= scatter(inputs_.read(given, port).view, port, which);
    if (without_gil([&] { return streams_->step(which); }) != Status::ok) report_failures(which);

    nb::dict outputs;
    for (size_t port = 0; port < outputs_.size(); ++port)
      outputs_.write(outputs, port, gather(port, which, in_place).view());
    return outputs;
  }

  Keeper keeper;

 private:
  /// Returns whether the streams took the place of an axis of length 1.
  bool scatter(TensorView array, size_t port, const std::vector<size_t>& which) {
    const TensorInfo& info = streams_->at(0).inputs()[port];
    const bool in_place = array.shape.size() == info.shape.size();
    if (!std::ranges::equal(array.shape, stacked(info.shape, which.size(), in_place))) {
      fail("input \"{}\" has shape {}, but {} streams of {} need {}", info.name,
           to_string(array.shape), which.size(), to_string(info.shape),
           to_string(stacked(info.shape, which.size(), false)));
    }
    const auto* row = static_cast<const std::byte*>(array.data);
    for (const size_t index : which) {
      Stream& stream = streams_->at(index);
      stream.set_input(port, {array.type, info.shape, row});
      row += stream.input_bytes(port).size();
    }
    return in_place;
  }

  Tensor gather(size_t port, const std::vector<size_t>& which, bool in_place) const {
    const TensorInfo& info = streams_->at(0).outputs()[port];
    Tensor all = Tensor::uninitialised(info.type, stacked(info.shape, which.size(), in_place));
    auto row = all.bytes().begin();
    for (const size_t index : which)
      row = std::ranges::copy(streams_->at(index).output_bytes(port), row).out;
    return all;
  }

  [[noreturn]] void report_failures(const std::vector<size_t>& which) const {
    std::string failures;
    bool any_failed = false;
    for (const size_t index : which) {
      const Status status = streams_->status(index);
      if (status == Status::ok) continue;
      failures += fmt::format("stream {}: {}; ", index, describe(status));
      any_failed |= status != Status::stopped;
    }
    failures += "any others have stepped";
    if (any_failed) throw Error(failures);
    throw Stopped(failures);
  }

  std::shared_ptr<Streams> streams_;
  Ports inputs_;
  Ports outputs_;
  std::shared_ptr<bool> busy_ = std::make_shared<bool>();
};

}  // namespace

nb::object to_python(Streams streams, const Keeper& keeper) {
  return nb::cast(PythonStreams(std::move(streams), keeper));
}

void bind_streams(nb::module_& module) {
  nb::class_<PythonStreams>(module, "Streams", "Independent streams that can step together.",
                            collectable<PythonStreams>())
      .def("__len__", &PythonStreams::size)
      .def("__iter__", &PythonStreams::iterate)
      .def("__getitem__", &PythonStreams::at, nb::arg("index").none(),
           "One stream, to reset, save, restore, flush or step alone.")
      .def("step", &PythonStreams::step, nb::arg("inputs").none(), nb::arg("which") = nb::none(),
           "Steps the streams in `which`, or all. Each array has those along its first axis.");
}

}  // namespace runnel::python
