#include "runnel/quantize.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "graph/fail.h"
#include "options.h"
#include "record.h"
#include "runnel/evaluate.h"
#include "text.h"

namespace runnel::python {
namespace {

/// Also lets Ctrl-C stop the work. `callback` must outlive the result.
Progress to_progress(nb::handle callback) {
  if (!callback.is_none() && PyCallable_Check(callback.ptr()) == 0)
    fail("progress must be a function, not {}", class_name(callback));
  return [callback](std::string_view stage, int64_t done, int64_t total) {
    with_gil([&] {
      if (PyErr_CheckSignals() != 0) nb::raise_python_error();
      if (!callback.is_none()) callback(to_text(stage), done, total);
    });
  };
}

Tensors to_data(nb::handle data) {
  return located([] { return "the data"; }, [&] { return to_tensors(data); });
}

Quantized quantize_model(nb::handle source, nb::handle calibration, nb::handle progress,
                         nb::kwargs keywords) {
  QuantizeOptions options{.progress = to_progress(progress)};
  std::string method = "min-max", scales = "affine";
  take(keywords, "method", "a name", method);
  take(keywords, "percentile", "a number", options.percentile);
  take(keywords, "scales", "a name", scales);
  take(keywords, "per_channel", "True or False", options.per_channel);
  take(keywords, "keep_float", "a list of names", options.keep_float);
  take(keywords, "min_snr_db", "a number", options.min_snr_db);
  take(keywords, "integer_io", "True or False", options.integer_io);
  options.method = calibration_named(method);
  options.scales = scales_named(scales);
  const Model model = to_model(source, keywords);
  const Tensors data = to_data(calibration);
  return without_gil([&] { return quantize(model, data, options); });
}

Evaluation evaluate_model(nb::handle source, nb::handle samples, nb::handle against,
                          nb::handle progress, nb::kwargs keywords) {
  EvaluateOptions options{.progress = to_progress(progress)};
  take(keywords, "output", "a name", options.output);
  take(keywords, "top_k", "an integer", options.top_k);
  const Model model = to_model(source, keywords);
  if (!against.is_none()) options.against = to_model(against, keywords);
  const Tensors data = to_data(samples);
  return without_gil([&] { return evaluate(model, data, options); });
}

void bind_quantized(nb::module_& module) {
  record<FloatLayer>(module, "FloatLayer", "A layer that was not quantised, and why.")
      .def_ro("name", &FloatLayer::name)
      .def_ro("op", &FloatLayer::op)
      .def_ro("reason", &FloatLayer::reason);
  record<IntegerPort>(module, "IntegerPort", "real = scale * (integer - zero_point)")
      .def_ro("name", &IntegerPort::name)
      .def_ro("scale", &IntegerPort::scale)
      .def_ro("zero_point", &IntegerPort::zero_point);
  record<Quantized>(module, "Quantized", "A quantised model, with what became of its layers.")
      .def_prop_ro(
          "onnx",
          [](const Quantized& self) { return nb::bytes(self.onnx.data(), self.onnx.size()); })
      .def_ro("integer_layers", &Quantized::integer_layers)
      .def_ro("float_layers", &Quantized::float_layers)
      .def_ro("integer_ports", &Quantized::integer_ports)
      .def_ro("snr_db", &Quantized::snr_db)
      .def_ro("was_rebuilt", &Quantized::was_rebuilt);
}

void bind_evaluation(nb::module_& module) {
  record<Accuracy>(module, "Accuracy", "How often a model's scores match the labels.")
      .def_ro("top_k", &Accuracy::top_k)
      .def_ro("confusion", &Accuracy::confusion);
  record<TensorError>(module, "TensorError", "How far a tensor is from the other model's.")
      .def_ro("tensor", &TensorError::tensor)
      .def_ro("layer", &TensorError::layer)
      .def_ro("op", &TensorError::op)
      .def_ro("snr_db", &TensorError::snr_db)
      .def_ro("max_error", &TensorError::max_error)
      .def_ro("saturated", &TensorError::saturated);
  record<CellSaturation>(module, "CellSaturation", "How often an LSTM's cell was at its limit.")
      .def_ro("layer", &CellSaturation::layer)
      .def_ro("limit", &CellSaturation::limit)
      .def_ro("saturated", &CellSaturation::saturated)
      .def_ro("values", &CellSaturation::values);
  record<Evaluation>(module, "Evaluation", "What `evaluate` measured.")
      .def_ro("samples", &Evaluation::samples)
      .def_ro("accuracy", &Evaluation::accuracy)
      .def_ro("against_accuracy", &Evaluation::against_accuracy)
      .def_ro("agreement", &Evaluation::agreement)
      .def_ro("outputs", &Evaluation::outputs)
      .def_ro("layers", &Evaluation::layers)
      .def_ro("cells", &Evaluation::cells)
      .def_ro("drift_db", &Evaluation::drift_db);
}

}  // namespace

void bind_quantize(nb::module_& module) {
  bind_quantized(module);
  bind_evaluation(module);
  module.def("quantize", quantize_model, nb::arg("model").none(), nb::arg("calibration").none(),
             nb::kw_only(), nb::arg("progress") = nb::none(), nb::arg("options"),
             "Quantises a model to int8, given a dict with an array of samples for each input.");
  module.def("evaluate", evaluate_model, nb::arg("model").none(), nb::arg("data").none(),
             nb::kw_only(), nb::arg("against") = nb::none(), nb::arg("progress") = nb::none(),
             nb::arg("options"),
             "Measures a model against the data's labels, against another model, or both.");
}

}  // namespace runnel::python
