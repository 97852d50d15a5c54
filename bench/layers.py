"""Single recurrent layers of random sizes: ONNX Runtime, Runnel, and Runnel's quantised layer.

Values are checked first. The exit status is 1 if any is wrong.
"""

import argparse
from dataclasses import dataclass
from functools import partial

import numpy as np
import onnx
from onnx import helper, numpy_helper

import runnel
from bench.cases import Arrays, mismatches
from bench.engines import single_threaded_session
from bench.tables import markdown, mean_and_least, number
from bench.timing import time_side_by_side

GATES = {"GRU": 3, "LSTM": 4}
STATE = {"GRU": "h", "LSTM": "hc"}
FLOAT_TOLERANCE = 1e-4
# A few steps of an 8-bit output.
INTEGER_TOLERANCE = 0.05


@dataclass(frozen=True)
class Layer:
    """One recurrent layer, or a stack. State is an input, so that no first step is a cheap one."""

    op: str
    units: int
    features: int
    steps: int
    batch: int
    depth: int = 1

    def __str__(self) -> str:
        layers = f"{self.depth} x {self.op}" if self.depth > 1 else self.op
        return f"{layers} {self.features} to {self.units}, {self.steps} steps x {self.batch}"

    def weights(self, rng: np.random.Generator) -> Arrays:
        rows, shapes = GATES[self.op] * self.units, dict[str, tuple[int, ...]]()
        for k in range(self.depth):
            shapes[f"w{k}"] = (1, rows, self.units if k else self.features)
            shapes |= {f"r{k}": (1, rows, self.units), f"b{k}": (1, 2 * rows)}
        return {name: uniform(rng, shape) / shape[-1] ** 0.5 for name, shape in shapes.items()}

    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        names = (f"{kind}{k}" for k in range(self.depth) for kind in STATE[self.op])
        state = dict.fromkeys(names, (1, self.batch, self.units))
        return {"x": (self.steps, self.batch, self.features), **state}

    def feed(self, rng: np.random.Generator) -> Arrays:
        """State is as small as the layer's outputs, from which an int8 layer takes its range."""
        shapes = self.input_shapes().items()
        return {name: uniform(rng, shape) / (1 if name == "x" else 8) for name, shape in shapes}

    def model(self, weights: Arrays) -> bytes:
        """Its outputs are the sequence `y`, and each state with `_out` after its name."""
        attributes = {"linear_before_reset": 1} if self.op == "GRU" else {}
        nodes, constants = [], dict(weights)
        for k in range(self.depth):
            state = [f"{kind}{k}" for kind in STATE[self.op]]
            if k > 0:
                constants["directions"] = np.array([1])
                nodes.append(helper.make_node("Squeeze", [f"y{k - 1}", "directions"], [f"x{k}"]))
            reads = [f"x{k}" if k else "x", f"w{k}", f"r{k}", f"b{k}", "", *state]
            gives = [f"y{k}" if k < self.depth - 1 else "y", *(f"{name}_out" for name in state)]
            nodes.append(helper.make_node(self.op, reads, gives, f"layer{k}"))
            for name, value in {"hidden_size": self.units, **attributes}.items():
                nodes[-1].attribute.append(helper.make_attribute(name, value))
        inputs = self.input_shapes()
        outputs = {f"{name}_out": shape for name, shape in inputs.items() if name != "x"}
        outputs = {"y": (self.steps, 1, self.batch, self.units), **outputs}
        declared = (
            [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, ports[n]) for n in ports]
            for ports in (inputs, outputs)
        )
        tensors = [numpy_helper.from_array(value, name) for name, value in constants.items()]
        graph = helper.make_graph(nodes, "layer", next(declared), next(declared), tensors)
        opsets = [helper.make_opsetid("", 17)]
        serialised: bytes = helper.make_model(
            graph, opset_imports=opsets, ir_version=8
        ).SerializeToString()
        return serialised


@dataclass(frozen=True)
class LayerTimes:
    """Median seconds per call."""

    layer: Layer
    peer: float
    float32: float
    int8: float


def uniform(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    return 2 * rng.random(shape, np.float32) - 1


def random_layer(rng: np.random.Generator, least_units: int) -> Layer:
    units, features = np.exp(rng.uniform(np.log(least_units), np.log(400), 2)).astype(int).tolist()
    steps, batch = int(rng.choice([1, 10, 50])), int(rng.choice([1, 1, 2, 5, 32]))
    return Layer(str(rng.choice(list(GATES))), units, features, steps, batch)


def time_layer(layer: Layer, rng: np.random.Generator, seconds: float) -> LayerTimes:
    model, feed = layer.model(layer.weights(rng)), layer.feed(rng)
    session = single_threaded_session(model)
    names = [output.name for output in session.get_outputs()]
    peer = partial(session.run, names, feed)
    quantised = runnel.quantize(model, {name: value[None] for name, value in feed.items()})
    ours = [partial(runnel.load(each).run, feed) for each in (model, quantised.onnx)]
    for call, tolerance in zip(ours, (FLOAT_TOLERANCE, INTEGER_TOLERANCE), strict=True):
        if reasons := mismatches(call(), dict(zip(names, peer(), strict=True)), tolerance):
            raise SystemExit(f"{layer}: {reasons[0]}")
    return LayerTimes(layer, *time_side_by_side([peer, *ours], seconds))


def time_layers(count: int, least_units: int, seconds: float, seed: int = 0) -> list[LayerTimes]:
    rng = np.random.default_rng(seed)
    layers = [random_layer(rng, least_units) for _ in range(count)]
    return [time_layer(layer, rng, seconds) for layer in layers]


def summary_table(draws: dict[str, list[LayerTimes]]) -> str:
    rows = [
        [
            sizes,
            *mean_and_least([each.peer / each.float32 for each in times]),
            *mean_and_least([each.float32 / each.int8 for each in times]),
        ]
        for sizes, times in draws.items()
    ]
    ratios = ["Float32 against ONNX Runtime", "Least", "Int8 against float32", "Least"]
    return markdown(["Units and inputs", *ratios], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.layers", description=__doc__)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--least-units", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each layer's timings")
    arguments = parser.parse_args()

    times = time_layers(arguments.count, arguments.least_units, arguments.seconds, arguments.seed)
    rows = [
        [
            str(each.layer),
            *(number(1e6 * seconds) for seconds in (each.peer, each.float32, each.int8)),
            *(number(each.peer / each.float32), number(each.float32 / each.int8)),
        ]
        for each in times
    ]
    headings = ["Layer", "ONNX Runtime, µs", "Float32", "Int8", "Ratio", "Int8's gain"]
    print(markdown(headings, rows), end="\n\n")
    print(summary_table({f"{arguments.least_units} to 400": times}))


if __name__ == "__main__":
    main()
