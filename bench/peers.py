"""The peers, and the settings among which the fastest is taken for each case.

OpenVINO and tract are imported only when they are asked for, since the tests do without them.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib import import_module
from itertools import product
from pathlib import Path
from typing import Any

import onnx
import onnxruntime

from bench.cases import Case
from bench.engines import (
    BoundOnnxRuntime,
    Engine,
    OnnxPeer,
    OnnxRuntime,
    Outputs,
    single_threaded_session,
)
from bench.litert import LiteRt, TfliteCase
from bench.processes import apart

ONNX_RUNTIME, LITERT = "ONNX Runtime", "LiteRT"
# By package.
PEERS = {
    "onnxruntime": ONNX_RUNTIME,
    "openvino": "OpenVINO",
    "tract": "tract",
    "ai_edge_litert": LITERT,
}


@dataclass(frozen=True)
class Setting:
    label: str
    engine: Callable[[Case], Engine]
    case: Case

    def load(self) -> Engine:
        return self.engine(self.case)


@cache
def openvino_core() -> Any:
    return import_module("openvino").Core()


class OpenVino(OnnxPeer):
    """It would otherwise choose bfloat16, or quantise activations as it runs."""

    def __init__(self, case: Case) -> None:
        super().__init__(case)
        settings = {
            "INFERENCE_PRECISION_HINT": "f32",
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
            "PERFORMANCE_HINT": "LATENCY",
            "NUM_STREAMS": "1",
            "INFERENCE_NUM_THREADS": "1",
            "ENABLE_CPU_PINNING": "NO",
        }
        compiled = openvino_core().compile_model(case.model, "CPU", settings)
        self._request = compiled.create_infer_request()

    def timed_run(self) -> Callable[[], Outputs]:
        openvino, request = import_module("openvino"), self._request
        for port in request.model_inputs:
            name = next(name for name in self.inputs if name in port.names)
            request.set_tensor(port, openvino.Tensor(self.inputs[name], shared_memory=True))
        # The C++ method, without the wrapper that sorts out its arguments in Python.
        infer = partial(openvino.InferRequest.__base__.infer, request, {}, True, False)
        infer()
        outputs = [request.get_tensor(name).data for name in self.names]

        def call() -> Outputs:
            infer()
            return outputs

        return call


class Tract(OnnxPeer):
    def __init__(self, case: Case, spawns_once: bool = False) -> None:
        super().__init__(case)
        model = import_module("tract").onnx().load(case.model)
        self._given = [self.inputs[model.input_name(k)] for k in range(model.input_count())]
        runnable = model.into_model().into_runnable()
        self._run = runnable.spawn_state().run if spawns_once else runnable.run

    def timed_run(self) -> Callable[[], Outputs]:
        run, given = self._run, self._given
        return lambda: [output.to_numpy() for output in run(given)]


def moved(case: Case, folder: Path) -> Case:
    """The case without its constants, for a file that is yet to be written in the new `folder`."""
    folder.mkdir()
    copy = replace(case, folder=folder)
    copy.inputs, copy.expected = case.variable_inputs, case.expected
    return copy


def simplified(fixed: Case, folder: Path) -> Case:
    """With constants folded and branches resolved, in standard operators, by ONNX Runtime."""
    case, options = moved(fixed, folder), onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(case.model)
    single_threaded_session(fixed.model, options)
    return case


def with_everything_fixed(case: Case, folder: Path) -> Case:
    """A copy in `folder` whose file states the shapes and constants that Runnel is given."""
    model = onnx.load(case.model)
    graph = model.graph
    for declared in list(graph.input):
        value = case.inputs.get(declared.name)
        if value is not None and declared.name not in case.constants:
            element = declared.type.tensor_type.elem_type
            declared.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, value.shape))
            continue
        graph.input.remove(declared)
        if value is not None:
            graph.initializer.append(onnx.numpy_helper.from_array(value, declared.name))
    for declared in graph.output:
        element, shape = declared.type.tensor_type.elem_type, case.expected[declared.name].shape
        declared.type.CopyFrom(onnx.helper.make_tensor_type_proto(element, shape))
    del graph.value_info[:]
    # Older versions want every initializer to be an input too.
    model.ir_version = max(model.ir_version, 4)
    fixed = moved(case, folder)
    # tract gives its outputs in the file's order, under names of its own.
    fixed.expected = {each.name: case.expected[each.name] for each in graph.output}
    onnx.save(model, fixed.model)
    return fixed


def settings_for(case: Case, folder: Path) -> dict[str, list[Setting]]:
    """By the package of each peer that reads such a file. `folder` takes copies of the model."""
    if isinstance(case, TfliteCase):
        return {"ai_edge_litert": [Setting("XNNPACK", LiteRt, case)]}
    fixed = with_everything_fixed(case, folder / "fixed")
    for_any = {"shapes fixed": fixed}
    # ONNX Runtime crashes on saving some models that have branches.
    if simple := apart(partial(simplified, fixed, folder / "simplified")):
        for_any["simplified"] = simple
    for_ort = {"as exported": case, "shapes fixed": fixed}

    def each(files: dict[str, Case], **engines: Callable[[Case], Engine]) -> list[Setting]:
        pairs = product(files.items(), engines.items())
        return [Setting(f"{file}, {way}", engine, copy) for (file, copy), (way, engine) in pairs]

    return {
        "onnxruntime": each(for_ort, plain=OnnxRuntime, bound=BoundOnnxRuntime),
        "openvino": each(for_any, bound=OpenVino),
        "tract": each(for_any, plain=Tract, spawned=partial(Tract, spawns_once=True)),
    }
