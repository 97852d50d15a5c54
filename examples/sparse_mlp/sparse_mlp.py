"""The multilayer perceptron of the PrIM benchmarks: 2 GB of int32 weights, 99% of them zero."""

import re
import time
from pathlib import Path

import numpy as np

import runnel
from runnel import layers

LAYERS, ROWS, COLUMNS = 3, 8192, 20480


def weights_of(layer: int) -> layers.Csr:
    """The weight at flat index i is (layer + i) mod 2 where i mod 100 >= 98, and otherwise 0."""
    positions = np.arange(99 - layer % 2, ROWS * COLUMNS, 100, dtype=np.int32)
    row_starts = np.searchsorted(positions, np.arange(ROWS + 1, dtype=np.int32) * COLUMNS)
    ones = np.ones(len(positions), np.int8)
    return layers.Csr(ones, positions % COLUMNS, row_starts, (ROWS, COLUMNS))


def perceptron() -> runnel.Model:
    network = runnel.Sequential([COLUMNS], dtype="int32", layout="torch")
    for layer in range(LAYERS):
        if layer > 0:
            network.add(layers.ZeroPadding([(0, COLUMNS - ROWS)]))
        network.add(layers.Dense(weights_of(layer), activation="relu"))
    return network.build()


def main() -> None:
    stream = perceptron().stream()
    index = np.arange(COLUMNS)
    inputs = {"PrIM's input": (index % 50 == 49) & (index < ROWS), "ones": index >= 0}
    for name, x in inputs.items():
        feed = {"input": x[None].astype(np.int32)}
        start = time.perf_counter()
        (y,) = stream.step(feed).values()
        elapsed = time.perf_counter() - start
        print(f"{name}: sum {y.sum(dtype=np.int64):,} in {1e3 * elapsed:.2f} ms")
    print(f"weights: {stream.summary().constant_bytes / 1e6:.0f} MB")
    peak = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]
    print(f"peak memory: {int(peak) * 1024 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
