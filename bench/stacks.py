"""LSTM layers from C++, beside ONNX Runtime and oneDNN: a grid of sizes, and RNN-T's three stacks.

Each engine has a process to itself, since idle workers spin. Values are checked against ONNX
Runtime's from Python, and the exit status is 1 if any is wrong.
"""

import argparse
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bench.cases import Arrays, mismatch
from bench.engines import single_threaded_session
from bench.layers import FLOAT_TOLERANCE, INTEGER_TOLERANCE, Layer
from bench.native import run_program
from bench.tables import markdown, number

PEERS = ["onnxruntime", "onednn"]
# Runnel's engines are named after their weights.
TOLERANCES = {"f16": 0.005, "int8": INTEGER_TOLERANCE}
# Engines take turns, and each keeps its best median, since a slow spell may cover a whole process.
TURNS = 6

GRID = [
    Layer("LSTM", units, units, steps, batch)
    for units in (16, 32, 64, 128, 256, 512)
    for steps, batch in ((1, 1), (100, 1), (50, 32))
]
RNNT = [
    Layer("LSTM", units, features, 128, 1, depth)
    for features, units, depth in ((240, 1024, 2), (2048, 1024, 3), (320, 320, 2))
]


@dataclass(frozen=True)
class StackTimes:
    layer: Layer
    threads: int
    # Median seconds per call, by engine.
    seconds: dict[str, float]

    @property
    def ratio(self) -> float:
        return min(self.seconds[peer] for peer in PEERS) / self.seconds["f32"]


def for_onednn(weights: Arrays) -> Arrays:
    """It has one bias, and its gates are i, f, c, o where ONNX's are i, o, f, c."""
    summed = {
        name: value.reshape(2, -1).sum(0) if name.startswith("b") else value
        for name, value in weights.items()
    }
    return {name: value.reshape(4, -1)[[0, 2, 3, 1]] for name, value in summed.items()}


def time_stack(
    layer: Layer, engines: Sequence[str], thread_counts: Sequence[int], seconds: float
) -> list[StackTimes]:
    rng = np.random.default_rng(0)
    weights, feed = layer.weights(rng), layer.feed(rng)
    model = layer.model(weights)
    (expected,) = single_threaded_session(model).run(["y"], feed)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.onnx").write_bytes(model)
        for name, array in (for_onednn(weights) | feed).items():
            array.tofile(Path(folder, f"{name}.bin"))

        def checked_seconds(engine: str, threads: int) -> float:
            sizes = layer.features, layer.units, layer.depth, layer.steps, layer.batch, threads
            printed = run_program(
                "stack", engine, seconds / TURNS, folder, *sizes, OMP_NUM_THREADS=str(threads)
            )
            actual = np.fromfile(Path(folder, "y.bin"), np.float32).reshape(expected.shape)
            if reason := mismatch(actual, expected, TOLERANCES.get(engine, FLOAT_TOLERANCE)):
                raise SystemExit(f"{layer}: with {engine}, the sequence {reason}")
            return float(printed)

        results = []
        for threads in thread_counts:
            turns = [[checked_seconds(each, threads) for each in engines] for _ in range(TURNS)]
            best = dict(zip(engines, np.min(turns, axis=0).tolist(), strict=True))
            results.append(StackTimes(layer, threads, best))
    return results


def time_grid(seconds: float) -> list[StackTimes]:
    return [time_stack(layer, [*PEERS, "f32"], [1], seconds)[0] for layer in GRID]


def time_rnnt(seconds: float) -> list[StackTimes]:
    engines = [*PEERS, "f32", "f16", "int8"]
    return [each for layer in RNNT for each in time_stack(layer, engines, [1, 2], seconds)]


def grid_table(times: list[StackTimes]) -> str:
    rows = [
        [
            str(each.layer.units),
            f"{each.layer.steps} x {each.layer.batch}",
            *(number(1e6 * each.seconds[engine]) for engine in ["f32", *PEERS]),
            number(each.ratio),
        ]
        for each in times
    ]
    engines = ["Runnel, µs", "ONNX Runtime", "oneDNN"]
    return markdown(["Units", "Steps x batch", *engines, "Ratio to the better"], rows)


def rnnt_table(times: list[StackTimes]) -> str:
    rows = [
        [
            f"{each.layer.features}, {each.layer.units}, {each.layer.depth}",
            str(each.threads),
            *(number(1e3 * each.seconds[engine]) for engine in ["f32", *PEERS]),
            number(each.ratio),
            *(number(each.seconds["f32"] / each.seconds[weights]) for weights in TOLERANCES),
        ]
        for each in times
    ]
    engines = ["Runnel, ms", "ONNX Runtime", "oneDNN", "Ratio to the better"]
    gains = ["Gain from `f16`", "From `int8`"]
    return markdown(["Inputs, units, layers", "Threads", *engines, *gains], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.stacks", description=__doc__)
    parser.add_argument("which", nargs="?", choices=["grid", "rnnt"], default="grid")
    parser.add_argument("--seconds", type=float, default=0.2, help="for each engine and size")
    arguments = parser.parse_args()
    if arguments.which == "grid":
        print(grid_table(time_grid(arguments.seconds)))
    else:
        print(rnnt_table(time_rnnt(arguments.seconds)))


if __name__ == "__main__":
    main()
