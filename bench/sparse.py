"""Sparse layers on one thread. Values are checked first, and a wrong one ends the run.

perceptron  PrIM's int32 layers with randomly placed weights, beside SciPy and a dense product
gru         a GRU of 512 units with 90% of its weights pruned, beside Runnel's dense kernel
sweep       random layers, with the kernel that the compiler chooses beside the dense one
"""

import argparse
from functools import partial
from itertools import product
from statistics import geometric_mean
from typing import Any

import numpy as np
from scipy.sparse import random_array  # type: ignore[import-untyped]

import runnel
from bench.cases import mismatches
from bench.pruning import Array, PrunedLayer, stream_with
from bench.timing import time_side_by_side
from runnel import layers

BLOCKS = [(1, 1), (1, 4), (1, 16), (4, 1), (4, 4), (8, 1), (16, 1), (16, 16)]
ROWS, COLUMNS = 8192, 20480


def perceptron(arguments: argparse.Namespace) -> None:
    rng = np.random.default_rng(arguments.seed)
    x = rng.integers(0, 4, COLUMNS, np.int32)

    def forward(matrices: list[Any], times: Any = lambda matrix, x: matrix @ x) -> Array:
        y = x
        for matrix in matrices:
            y = np.maximum(times(matrix, np.pad(y, (0, matrix.shape[1] - len(y)))), 0)
        return y

    print(f"{'ms':16}{'Runnel':>8}{'SciPy':>8}{'trimmed':>8}{'dense':>8}")
    for name, largest in {"8-bit weights": 100, "32-bit weights": 1 << 30}.items():
        draw = partial(rng.integers, -largest, largest, dtype=np.int32)
        matrices = [
            random_array(
                (ROWS, COLUMNS), density=0.01, dtype=np.int32, rng=rng, data_sampler=draw
            ).tocsr()
            for _ in range(3)
        ]
        network = runnel.Sequential([COLUMNS], dtype="int32", layout="torch")
        for index, matrix in enumerate(matrices):
            network.add(layers.ZeroPadding([(0, COLUMNS - ROWS if index else 0)]))
            network.add(layers.Dense(matrix, activation="relu"))
        ours = partial(network.build().stream().step, {"input": x[None]})
        # Runnel drops the columns that meet only padding, so SciPy is also timed without them.
        trimmed = [matrices[0], *(matrix[:, :ROWS] for matrix in matrices[1:])]
        peers = [partial(forward, matrices), partial(forward, trimmed)]
        if arguments.dense:
            # NumPy's einsum has a vectorised loop for int32, which its matmul lacks.
            dense = [matrix.toarray() for matrix in matrices]
            peers.append(partial(forward, dense, partial(np.einsum, "ij,j->i")))
        for peer in peers:
            (actual,) = ours().values()
            np.testing.assert_array_equal(actual[0], peer())
        times = time_side_by_side([ours, *peers], 10 * arguments.seconds)
        ratios = ", ".join(f"{each / times[0]:.1f}x" for each in times[1:])
        print(f"{name:16}{''.join(f'{1e3 * each:8.2f}' for each in times):32}  {ratios}")


def gain_over_dense(layer: PrunedLayer, seconds: float) -> float | None:
    """Prints a row. None if the compiler keeps the dense kernel."""
    model, feed = layer.build()
    dense, chosen = (stream_with(form, model) for form in ("off", ""))
    if chosen.summary().macs == dense.summary().macs:
        print(f"{layer!s:56}dense")
        return None
    if reasons := mismatches(chosen.step(feed), dense.step(feed), 0 if layer.int8 else 1e-5):
        raise SystemExit(f"{layer}: {reasons[0]}")
    slow, fast = time_side_by_side([partial(each.step, feed) for each in (dense, chosen)], seconds)
    print(f"{layer!s:56}{1e6 * slow:9.2f} to{1e6 * fast:9.2f} µs{slow / fast:7.2f}x")
    return slow / fast


def gru(arguments: argparse.Namespace) -> None:
    for int8, (steps, batch), block in product([False, True], [(1, 1), (50, 1), (10, 32)], BLOCKS):
        layer = PrunedLayer("GRU", 512, 512, 0.1, block, batch, steps, int8)
        gain_over_dense(layer, arguments.seconds)


def sweep(arguments: argparse.Namespace) -> None:
    rng = np.random.default_rng(arguments.seed)
    gains = []
    for _ in range(arguments.count):
        op = str(rng.choice(["Gemm", "Gemm", "GRU", "LSTM"]))
        sizes = np.exp(rng.uniform(np.log(24), np.log(2048 if op == "Gemm" else 700), 2))
        layer = PrunedLayer(
            op,
            units=int(sizes[0]),
            features=int(sizes[1]),
            density=float(rng.choice([0.01, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5])),
            block=BLOCKS[rng.integers(len(BLOCKS))],
            batch=int(rng.choice([1, 1, 1, 2, 5, 32])),
            steps=1 if op == "Gemm" else int(rng.choice([1, 10])),
            int8=bool(rng.integers(2)),
        )
        if gain := gain_over_dense(layer, arguments.seconds):
            gains.append(gain)
    print(f"sparse in {len(gains)} of {arguments.count}")
    if gains:
        print(f"geometric mean {geometric_mean(gains):.2f}x, least {min(gains):.2f}x")


def main() -> None:
    jobs = {job.__name__: job for job in (perceptron, gru, sweep)}
    parser = argparse.ArgumentParser(
        "python -m bench.sparse", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--count", type=int, default=200, help="of the sweep's layers")
    parser.add_argument("--dense", action="store_true", help="time the dense perceptron: 4 GB")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=0.05, help="for each layer's timings")
    arguments = parser.parse_args()
    jobs[arguments.job](arguments)


if __name__ == "__main__":
    main()
