"""Single recurrent layers of random sizes: ONNX Runtime, Runnel, and Runnel's quantised layer.

Values are checked first. The exit status is 1 if any is wrong.
"""

import argparse
import sys
from dataclasses import dataclass
from functools import partial
from statistics import geometric_mean

import numpy as np
import onnx
from onnx import helper, numpy_helper

import runnel
from bench.cases import mismatches
from bench.engines import single_threaded_session
from bench.timing import time_side_by_side

GATES = {"GRU": 3, "LSTM": 4}
FLOAT_TOLERANCE = 1e-4
# A few steps of an 8-bit output.
INTEGER_TOLERANCE = 0.05


@dataclass(frozen=True)
class Layer:
    op: str
    units: int
    features: int
    steps: int
    batch: int

    def __str__(self) -> str:
        return f"{self.op} {self.features} to {self.units}, {self.steps} steps x {self.batch}"

    def model(self, rng: np.random.Generator) -> bytes:
        rows = GATES[self.op] * self.units
        shapes = {"w": (rows, self.features), "r": (rows, self.units), "b": (2 * rows,)}
        weights = [
            numpy_helper.from_array(
                rng.uniform(-1, 1, (1, *shape)).astype(np.float32) / shape[-1] ** 0.5, name
            )
            for name, shape in shapes.items()
        ]
        node = helper.make_node(self.op, ["x", *shapes], ["y"], "layer", hidden_size=self.units)
        if self.op == "GRU":
            node.attribute.append(helper.make_attribute("linear_before_reset", 1))
        x, y = (
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
            for name, shape in [("x", (self.steps, self.batch, self.features)), ("y", None)]
        )
        graph = helper.make_graph([node], "layer", [x], [y], weights)
        opsets = [helper.make_opsetid("", 17)]
        serialised: bytes = helper.make_model(
            graph, opset_imports=opsets, ir_version=8
        ).SerializeToString()
        return serialised


def random_layer(rng: np.random.Generator, least_units: int) -> Layer:
    units, features = np.exp(rng.uniform(np.log(least_units), np.log(400), 2)).astype(int).tolist()
    steps, batch = int(rng.choice([1, 10, 50])), int(rng.choice([1, 1, 2, 5, 32]))
    return Layer(str(rng.choice(list(GATES))), units, features, steps, batch)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.layers", description=__doc__)
    parser.add_argument("--count", type=int, default=30)
    parser.add_argument("--least-units", type=int, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0.3, help="for each layer's timings")
    arguments = parser.parse_args()

    rng = np.random.default_rng(arguments.seed)
    print(f"{'µs per call':36}{'ORT':>10}{'float32':>10}{'int8':>10}  ORT/float32  float32/int8")
    ratios = []
    for _ in range(arguments.count):
        layer = random_layer(rng, arguments.least_units)
        model = layer.model(rng)
        feed = {"x": rng.uniform(-1, 1, (layer.steps, layer.batch, layer.features)).astype("f")}
        peer = partial(single_threaded_session(model).run, ["y"], feed)
        quantised = runnel.quantize(model, {"x": feed["x"][None]})
        ours = [partial(runnel.load(each).run, feed) for each in (model, quantised.onnx)]
        for call, tolerance in zip(ours, (FLOAT_TOLERANCE, INTEGER_TOLERANCE), strict=True):
            if reasons := mismatches(call(), {"y": peer()[0]}, tolerance):
                print(f"{layer}: {reasons[0]}")
                return 1
        times = [1e6 * each for each in time_side_by_side([peer, *ours], arguments.seconds)]
        ratios.append((times[0] / times[1], times[1] / times[2]))
        columns = "".join(f"{each:10.2f}" for each in times)
        print(f"{layer!s:36}{columns}{ratios[-1][0]:12.2f}x{ratios[-1][1]:13.2f}x")
    by_column = list(zip(*ratios, strict=True))
    for name, (over_peer, over_float) in {
        "geometric mean": [geometric_mean(column) for column in by_column],
        "least": [min(column) for column in by_column],
    }.items():
        print(f"{name:66}{over_peer:12.2f}x{over_float:13.2f}x")
    return 0


if __name__ == "__main__":
    sys.exit(main())
