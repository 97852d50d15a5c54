"""TFLite cases, and LiteRT as their reference and their rival."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from numpy.typing import NDArray

from bench.cases import Arrays, Case
from bench.timing import Call

OPERATOR_NAMES = {
    code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()
}

FLOAT_TOLERANCE = 1e-4
# A hybrid operator's input is rounded to 8 bits, where a tiny difference can become a whole step.
HYBRID_TOLERANCE = 0.03
# Softmax and the gate functions are rounded differently.
INTEGER_TOLERANCE = 2 / 255
INTEGER_LSTM_TOLERANCE = 8 / 255


def unpack(content: bytes) -> Any:
    return schema.ModelT.InitFromPackedBuf(content, 0)


def operator_name(model: Any, operator: Any) -> str:
    code = model.operatorCodes[operator.opcodeIndex]
    return str(OPERATOR_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)])


def input_types(tensors: Any, operator: Any) -> list[int]:
    return [tensors[index].type for index in operator.inputs if index >= 0]


def is_hybrid(tensors: Any, operator: Any) -> bool:
    return input_types(tensors, operator)[:2] == [schema.TensorType.FLOAT32, schema.TensorType.INT8]


def tolerance_for(model: Any) -> float:
    """That of the least exact kind of operator in the file."""
    graph = model.subgraphs[0]
    tolerance = FLOAT_TOLERANCE
    for operator in graph.operators:
        if is_hybrid(graph.tensors, operator):
            tolerance = max(tolerance, HYBRID_TOLERANCE)
        elif {schema.TensorType.INT8, schema.TensorType.UINT8} & {
            *input_types(graph.tensors, operator)
        }:
            is_lstm = operator_name(model, operator).endswith("LSTM")
            tolerance = max(tolerance, INTEGER_LSTM_TOLERANCE if is_lstm else INTEGER_TOLERANCE)
    return tolerance


def noise(random: np.random.Generator, shape: Iterable[int], dtype: Any) -> NDArray[Any]:
    """Floats are standard normal, and integers cover their type."""
    if np.dtype(dtype).kind == "f":
        return random.standard_normal(tuple(shape)).astype(dtype)
    limits = np.iinfo(dtype)
    return random.integers(limits.min, limits.max, tuple(shape), dtype, endpoint=True)


class Session:
    """One LiteRT interpreter on one thread, which keeps its variables from call to call."""

    def __init__(self, content: bytes, *, reference: bool) -> None:
        self.interpreter = Interpreter(
            model_content=content,
            num_threads=1,
            # The default resolver hands what it can to XNNPACK.
            experimental_op_resolver_type=OpResolverType.BUILTIN_REF
            if reference
            else OpResolverType.AUTO,
            experimental_preserve_all_tensors=reference,
        )
        self.interpreter.allocate_tensors()
        self._inputs = {each["name"]: each for each in self.interpreter.get_input_details()}
        self._outputs = {
            each["name"]: each["index"] for each in self.interpreter.get_output_details()
        }

    def frame(self, random: np.random.Generator) -> Arrays:
        return {
            name: noise(random, each["shape"], each["dtype"]) for name, each in self._inputs.items()
        }

    def step(self, inputs: Arrays) -> Arrays:
        for name, value in inputs.items():
            self.interpreter.set_tensor(self._inputs[name]["index"], value)
        self.interpreter.invoke()
        return {name: self.interpreter.get_tensor(index) for name, index in self._outputs.items()}


class TfliteCase(Case):
    """A folder with model.tflite. Its input is noise; the reference kernels give its outputs."""

    def __init__(self, folder: Path) -> None:
        self.content = (folder / "model.tflite").read_bytes()
        model = unpack(self.content)
        super().__init__(folder, folder.resolve().parent.name, tolerance_for(model), {}, {}, {}, {})
        self._has_variables = any(
            tensor.isVariable or tensor.type == schema.TensorType.RESOURCE
            for tensor in model.subgraphs[0].tensors
        )

    @property
    def model(self) -> Path:
        return self.folder / "model.tflite"

    @property
    def jobs(self) -> list[str]:
        """LiteRT cannot run a model that has variables without carrying them."""
        return ["step"] if self._has_variables else ["run"]

    @cached_property
    def inputs(self) -> Arrays:
        return Session(self.content, reference=True).frame(np.random.default_rng(0))

    @cached_property
    def expected(self) -> Arrays:
        return Session(self.content, reference=True).step(self.inputs)


def find_tflite_cases(folder: Path) -> list[Case]:
    return [TfliteCase(model.parent) for model in sorted(folder.rglob("model.tflite"))]


class LiteRt:
    """Timed with XNNPACK. Values come from the reference kernels, which XNNPACK only approaches."""

    def __init__(self, case: Case) -> None:
        self._content = case.model.read_bytes()
        self._session = Session(self._content, reference=False)
        self._inputs = case.inputs

    def run(self) -> Arrays:
        return self._session.step(self._inputs)

    def steps(self, count: int) -> Arrays:
        reference = Session(self._content, reference=True)
        return [reference.step(self._inputs) for _ in range(count)][-1]

    def timed_run(self) -> Call:
        return self.run

    def timed_step(self) -> Call:
        return self.run
