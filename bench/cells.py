"""Times ragged batches beside full ones and ONNX Runtime, and the other cells beside plain ones.

python -m bench.cells
"""

from functools import partial
from typing import Any

import numpy as np

import runnel
from bench.cases import mismatches
from bench.engines import single_threaded_session
from bench.timing import time_side_by_side
from runnel import layers

BATCH, STEPS = 32, 64
SECONDS = 0.6
RNG = np.random.default_rng(0)


def random(*shape: int) -> np.ndarray:
    return RNG.normal(0, shape[0] ** -0.5, shape).astype(np.float32)


def built(layer: layers.Recurrent, feed: dict[str, np.ndarray]) -> runnel.Model:
    builder = runnel.Builder()
    inputs = {
        name: builder.input(name, x.shape[1:], batch_size=len(x), dtype=x.dtype)
        for name, x in feed.items()
    }
    layer(inputs.pop("x"), **inputs)
    return builder.build()


def time_ragged(kind: type[layers.Recurrent], gates: int, units: int) -> None:
    layer = kind(random(units, gates * units), random(units, gates * units), name="y")
    full = {"x": random(BATCH, STEPS, units)}
    lengths = RNG.permutation(np.linspace(1, STEPS, BATCH)).astype(np.int32)
    ragged = full | {"lengths": lengths}
    model = built(layer, ragged)
    peer = single_threaded_session(model.onnx())
    assert not mismatches(model.run(ragged), {"y": peer.run(None, ragged)[0]}, 1e-4)
    calls = [
        partial(built(layer, full).run, full),
        partial(model.run, ragged),
        partial(peer.run, None, ragged),
    ]
    whole, ours, theirs = time_side_by_side(calls, SECONDS)
    print(
        f"{kind.__name__} {units}, {lengths.mean() / STEPS:.0%} of the steps: {ours * 1e6:.0f} us, "
        f"{ours / whole:.0%} of the full batch's time, {theirs / ours:.1f}x ONNX Runtime"
    )


def time_variants(batch: int, units: int) -> None:
    kernel, recurrence = random(units, 3 * units), random(units, 3 * units)
    x: dict[str, Any] = {"x": random(batch, STEPS, units)}
    gru = layers.GRU(kernel, recurrence)
    cases = {
        "GRU": (gru, x),
        "AUGRU": (gru, x | {"attention": RNG.random((batch, STEPS), np.float32)}),
        "ReLU candidate": (layers.GRU(kernel, recurrence, activation="relu"), x),
        "projected input": (
            layers.GRU(None, recurrence, update_gate="candidate"),
            {"x": x["x"] @ kernel},
        ),
    }
    times = time_side_by_side(
        [partial(built(*case).run, case[1]) for case in cases.values()], SECONDS
    )
    print(
        f"batch {batch}, {units} units:",
        ", ".join(f"{name} {time * 1e6:.1f} us" for name, time in zip(cases, times, strict=True)),
    )


if __name__ == "__main__":
    for size in (32, 256):
        time_ragged(layers.GRU, 3, size)
        time_ragged(layers.LSTM, 4, size)
        time_variants(1, size)
        time_variants(BATCH, size)
