"""Pruned weights, and single layers that have them."""

import os
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import onnx
from numpy.typing import DTypeLike, NDArray
from onnx import helper, numpy_helper

import runnel

Array = NDArray[Any]
GATES = {"Gemm": 1, "GRU": 3, "LSTM": 4}


def pruned(
    *shape: int,
    density: float = 0.1,
    block: tuple[int, int] = (1, 1),
    dtype: DTypeLike = np.float32,
    seed: int = 0,
) -> Array:
    """Random weights that are kept in blocks over the last two axes."""
    rng = np.random.default_rng([seed, *shape])
    rows, columns = shape[-2:]
    blocks = rng.random((*shape[:-2], -(-rows // block[0]), -(-columns // block[1]))) < density
    kept = blocks.repeat(block[0], -2).repeat(block[1], -1)[..., :rows, :columns]
    if np.issubdtype(dtype, np.integer):
        values = np.frombuffer(rng.bytes(kept.size * np.dtype(dtype).itemsize), dtype)
    else:
        values = rng.standard_normal(kept.size, np.float32) / (1 + columns * density) ** 0.5
    weights: Array = (values.reshape(shape) * kept).astype(dtype)
    return weights


def stream_with(form: str, model: bytes, **options: Any) -> runnel.Stream:
    """With that value of RUNNEL_SPARSE, where "" leaves the choice to the compiler."""
    with mock.patch.dict(os.environ, RUNNEL_SPARSE=form):
        return runnel.load(model, **options).stream()


@dataclass(frozen=True)
class PrunedLayer:
    op: str
    units: int
    features: int
    density: float
    #: Outputs by inputs.
    block: tuple[int, int] = (1, 1)
    batch: int = 1
    steps: int = 1
    int8: bool = False

    def __str__(self) -> str:
        rows = f"{self.batch}" if self.op == "Gemm" else f"{self.steps}x{self.batch}"
        return (
            f"{'int8' if self.int8 else 'float32':8}{self.op:5}{self.features:5} to{self.units:5}"
            f"{rows:>6} rows{self.density:5.0%} in {self.block[0]}x{self.block[1]}"
        )

    def weights(self, depth: int, seed: int) -> Array:
        rows = GATES[self.op] * self.units
        return pruned(rows, depth, density=self.density, block=self.block, seed=seed)

    def build(self) -> tuple[bytes, dict[str, Array]]:
        """A dense ONNX file, and an input for it."""
        rng = np.random.default_rng(0)
        x = rng.uniform(-1, 1, (self.steps, self.batch, self.features)).astype(np.float32)
        if self.op == "Gemm":
            x, weights = x[0], {"w": self.weights(self.features, 0)}
            node = helper.make_node("Gemm", ["x", "w"], ["y"], transB=1)
        else:
            weights = {
                "w": self.weights(self.features, 0)[None],
                "r": self.weights(self.units, 1)[None],
            }
            node = helper.make_node(self.op, ["x", "w", "r"], ["y"], hidden_size=self.units)
        if self.op == "GRU":
            node.attribute.append(helper.make_attribute("linear_before_reset", 1))
        graph = helper.make_graph(
            [node],
            "layer",
            [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, x.shape)],
            [helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)],
            [numpy_helper.from_array(value, name) for name, value in weights.items()],
        )
        opsets = [helper.make_opsetid("", 17)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
        return runnel.quantize(model, {"x": x[None]}).onnx if self.int8 else model, {"x": x}
