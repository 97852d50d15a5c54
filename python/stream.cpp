#include "runnel/stream.h"

#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "buffer.h"
#include "claim.h"
#include "graph/fail.h"
#include "graph/status.h"
#include "ports.h"

namespace runnel::python {
namespace {

class PythonStream {
 public:
  PythonStream(std::shared_ptr<Stream> stream, std::shared_ptr<bool> busy, Keeper functions)
      : keeper(std::move(functions)),
        owner_(std::move(stream)),
        inputs_(stream_.inputs()),
        outputs_(stream_.outputs()),
        busy_(std::move(busy)) {}

  const Stream& stream() const { return stream_; }

  nb::dict step(nb::handle inputs) {
    const Claim claim(*busy_);
    const nb::dict given = inputs_.checked(inputs);
    for (size_t index = 0; index < inputs_.size(); ++index) {
      stream_.set_input(index, inputs_.read(given, index).view);
    }
    const Status status = without_gil([this] { return stream_.step(); });
    if (status != Status::ok) fail_step(status);
    nb::dict outputs;
    const std::vector<TensorInfo>& infos = stream_.outputs();
    for (size_t index = 0; index < infos.size(); ++index) {
      const TensorInfo& info = infos[index];
      outputs_.write(outputs, index, {info.type, info.shape, stream_.output_bytes(index).data()});
    }
    return outputs;
  }

  nb::object run(nb::handle inputs, nb::handle initial_state, bool return_state) {
    const Claim claim(*busy_);
    const nb::dict given = inputs_.checked(inputs);
    Tensors arrays;
    for (size_t index = 0; index < inputs_.size(); ++index) {
      arrays[stream_.inputs()[index].name] = Tensor(inputs_.read(given, index).view);
    }
    std::optional<Buffer> initial;
    if (!initial_state.is_none()) initial.emplace(initial_state, "saved state");
    std::vector<std::byte> saved;
    const nb::dict outputs = outputs_of([&] {
      return stream_.run(arrays, initial ? std::optional(initial->bytes()) : std::nullopt,
                         return_state ? &saved : nullptr);
    });
    if (!return_state) return outputs;
    return nb::make_tuple(outputs, nb::bytes(saved.data(), saved.size()));
  }

  nb::dict flush() {
    const Claim claim(*busy_);
    return outputs_of([&] { return stream_.flush(); });
  }

  void reset() {
    const Claim claim(*busy_);
    stream_.reset();
  }

  nb::bytes save() {
    const Claim claim(*busy_);
    const std::vector<std::byte> saved = stream_.save();
    return nb::bytes(saved.data(), saved.size());
  }

  void restore(nb::handle saved) {
    const Claim claim(*busy_);
    stream_.restore(Buffer(saved, "saved state").bytes());
  }

  std::vector<double> profile(nb::handle steps) {
    int count = 0;
    if (!nb::try_cast(steps, count) || count < 1) {
      fail("steps must be a positive integer, not {}", nb::repr(steps).c_str());
    }
    const Claim claim(*busy_);
    return without_gil([&] { return stream_.profile(count); });
  }

  Keeper keeper;

 private:
  /// `work` gives every output, and runs without the GIL.
  template <class Work>
  nb::dict outputs_of(Work work) {
    const Tensors tensors = without_gil(work);
    nb::dict outputs;
    for (size_t index = 0; index < outputs_.size(); ++index) {
      outputs_.write(outputs, index, tensors.at(stream_.outputs()[index].name).view());
    }
    return outputs;
  }

  std::shared_ptr<Stream> owner_;
  Stream& stream_ = *owner_;
  Ports inputs_;
  Ports outputs_;
  /// The streams of a group have one between them.
  std::shared_ptr<bool> busy_;
};

}  // namespace

nb::object to_python(std::shared_ptr<Stream> stream, std::shared_ptr<bool> busy,
                     const Keeper& keeper) {
  return nb::cast(PythonStream(std::move(stream), std::move(busy), keeper));
}

nb::object to_python(Stream stream, const Keeper& keeper) {
  return to_python(std::make_shared<Stream>(std::move(stream)), std::make_shared<bool>(), keeper);
}

void bind_stream(nb::module_& module) {
  using Self = const PythonStream&;
  nb::class_<PythonStream>(module, "Stream", "A model with fixed shapes and its own state.",
                           collectable<PythonStream>())
      .def_prop_ro("inputs", [](Self self) { return self.stream().inputs(); })
      .def_prop_ro("outputs", [](Self self) { return self.stream().outputs(); })
      .def("step", &PythonStream::step, nb::arg("inputs").none(),
           "Advances the state. Takes and returns dicts of the tensors that are not state.")
      .def("run", &PythonStream::run, nb::arg("inputs").none(), nb::kw_only(),
           nb::arg("initial_state") = nb::none(), nb::arg("return_state") = false,
           "Steps through whole arrays, and joins the outputs. States are bytes, as from save.")
      .def("flush", &PythonStream::flush,
           "Ends the signal: returns the frames still owed, and resets.")
      .def("reset", &PythonStream::reset, "Returns to the initial state.")
      .def("save", &PythonStream::save, "The state, as bytes for restore.")
      .def("restore", &PythonStream::restore, nb::arg("saved").none(),
           "Returns to a saved state. Refuses one that is damaged or from another model.")
      .def(
          "summary", [](Self self) { return self.stream().summary(); },
          "What one step does and needs.")
      .def("profile", &PythonStream::profile, nb::arg("steps").none() = 100,
           "Seconds per step for each layer of summary(). Leaves the state as it was.");
}

}  // namespace runnel::python
