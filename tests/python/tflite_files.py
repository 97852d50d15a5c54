"""TFLite files written operator by operator, and their comparison with LiteRT."""

from dataclasses import dataclass
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

import runnel
from bench.cases import mismatches
from bench.litert import FLOAT_TOLERANCE, Session

STEPS = 20
# Stands for an omitted input.
NONE = -1
SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
Activation = schema.ActivationFunctionType


def pack(model: Any) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def options(kind: str, **fields: Any) -> Any:
    table = getattr(schema, f"{kind}OptionsT")()
    assert fields.keys() <= vars(table).keys()
    vars(table).update(fields)
    return table


@dataclass
class Type:
    """An element type by TFLite's name, with its scales if it is quantised."""

    name: str = "float32"
    scale: Any = None
    zero_point: int = 0
    axis: int = 0


FLOAT, INT32, BOOL = Type(), Type("int32"), Type("bool")


class Graph:
    """A subgraph. Tensors are their positions; an array given as an input becomes a constant."""

    def __init__(self, parent: "Graph | None" = None) -> None:
        self.model = parent.model if parent else empty_model()
        self.random = parent.random if parent else np.random.default_rng(0)
        self.index = len(self.model.subgraphs)
        self.table = schema.SubGraphT()
        vars(self.table).update(tensors=[], inputs=[], outputs=[], operators=[])
        self.model.subgraphs.append(self.table)
        self.types: list[Type] = []

    def tensor(self, shape: Any, kind: Type = FLOAT, **fields: Any) -> int:
        tensor = schema.TensorT()
        tensor.name = f"g{self.index}t{len(self.types)}"
        tensor.shape = list(shape)
        tensor.type = getattr(schema.TensorType, kind.name.upper())
        if kind.scale is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.ravel(kind.scale).tolist()
            tensor.quantization.zeroPoint = [kind.zero_point] * np.size(kind.scale)
            tensor.quantization.quantizedDimension = kind.axis
        vars(tensor).update(fields)
        self.table.tensors.append(tensor)
        self.types.append(kind)
        return len(self.types) - 1

    def input(self, *shape: int, kind: Type = FLOAT) -> int:
        self.table.inputs.append(self.tensor(shape, kind))
        return len(self.types) - 1

    def variable(self, *shape: int, kind: Type = FLOAT) -> int:
        return self.tensor(shape, kind, isVariable=True)

    def constant(self, values: Any, kind: Type | None = None, shape: Any = None) -> int:
        """Lists of integers are int32."""
        values = np.asarray(values, None if hasattr(values, "dtype") else np.int32)
        self.model.buffers.append(schema.BufferT())
        self.model.buffers[-1].data = np.frombuffer(values.tobytes(), np.uint8)
        kind = kind or Type(values.dtype.name)
        return self.tensor(shape or values.shape, kind, buffer=len(self.model.buffers) - 1)

    def weights(self, *shape: int, kind: Type = FLOAT) -> int:
        """Random, and small enough that sums of products stay in range."""
        if kind.name == "float32":
            return self.constant(self.random.uniform(-0.5, 0.5, shape).astype(np.float32))
        values = self.random.integers(-127, 128, shape) + 128 * (kind.name == "uint8")
        return self.constant(values.astype(kind.name), kind)

    def add(self, name: str, inputs: list[Any], stated: Any = None, kinds: Any = None) -> list[int]:
        """An operator with an output of each of `kinds`; by default one like its first input."""
        code = schema.OperatorCodeT()
        code.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        code.version = 2 if name == "BROADCAST_TO" else 1  # LiteRT has no version 1 of it.
        code.customCode = None if hasattr(schema.BuiltinOperator, name) else name
        self.model.operatorCodes.append(code)
        operator = schema.OperatorT()
        operator.opcodeIndex = len(self.model.operatorCodes) - 1
        operator.inputs = [each if type(each) is int else self.constant(each) for each in inputs]
        kinds = [self.types[operator.inputs[0]]] if kinds is None else kinds
        operator.outputs = [self.tensor([], kind) for kind in kinds]
        if stated:
            operator.builtinOptions = stated
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(stated).__name__[:-1])
        self.table.operators.append(operator)
        return list(operator.outputs)

    def op(self, name: str, inputs: list[Any], stated: Any = None, kind: Type | None = None) -> int:
        return self.add(name, inputs, stated, kind and [kind])[0]

    def shaped(self, tensor: int, *shape: int) -> int:
        self.table.tensors[tensor].shape = list(shape)
        return tensor

    def returning(self, *outputs: int) -> "Graph":
        self.table.outputs = list(outputs)
        return self

    def file(self, *outputs: int) -> bytes:
        """States the shapes of computed tensors as a converter would, by running LiteRT."""
        session = Session(self.unchecked_file(*outputs), reference=True)
        session.step(session.frame(self.random))
        for each in session.interpreter.get_tensor_details():
            if each["index"] < len(self.types):
                self.shaped(each["index"], *each["shape"])
        return pack(self.model)

    def unchecked_file(self, *outputs: int) -> bytes:
        return pack(self.returning(*outputs).model)


def empty_model() -> Any:
    model = schema.ModelT()
    vars(model).update(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
    return model


def paired_steps(content: bytes) -> Any:
    """Runnel's outputs and the reference kernels', for each step of a stream of noise."""
    reference = Session(content, reference=True)
    stream = runnel.load(content).stream()
    random = np.random.default_rng(1)
    for _ in range(STEPS):
        frame = reference.frame(random)
        yield stream.step(frame), reference.step(frame)


def assert_follows_litert(content: bytes, tolerance: float = FLOAT_TOLERANCE) -> None:
    """Below a tolerance of 1/255, 8-bit outputs must be exact."""
    for step, (actual, expected) in enumerate(paired_steps(content)):
        assert mismatches(actual, expected, tolerance) == [], f"step {step}"
