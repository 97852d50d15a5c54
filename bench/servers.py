"""What a second thread gains on large layers, and what stepping many streams in one call does.

Values are checked first. The exit status is 1 if any is wrong.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import runnel
from bench.cases import Arrays, Case, load_case, mismatches, models_folder
from bench.engines import single_threaded_session
from bench.layers import FLOAT_TOLERANCE, Layer
from bench.tables import markdown, number
from bench.timing import time_side_by_side

SIZES = [(128, 100, 1), (256, 100, 1), (500, 1, 1), (500, 100, 1), (128, 20, 32), (500, 10, 32)]
THREADED = [Layer("LSTM", units, units, steps, batch) for units, steps, batch in SIZES]
SERVED = ["silero_vad", "dtln_1", "nsnet2_plc", "gtcrn"]
# The others' files fix a batch of 1.
BATCH_AXES = {"silero_vad": {"input": 0, "state": 1}}
STREAM_COUNT = 256


def check(name: object, actual: Arrays, expected: Arrays, tolerance: float) -> None:
    if reasons := mismatches(actual, expected, tolerance):
        raise SystemExit(f"{name}: {reasons[0]}")


def threads_row(layer: Layer, seconds: float) -> list[str]:
    rng = np.random.default_rng(0)
    model, feed = layer.model(layer.weights(rng)), layer.feed(rng)
    calls = [partial(runnel.load(model, threads=threads).run, feed) for threads in (1, 2)]
    (expected,) = single_threaded_session(model).run(["y"], feed)
    check(layer, {"y": calls[1]()["y"]}, {"y": expected}, FLOAT_TOLERANCE)
    # In turn and not side by side, so that each keeps its caches as a server would.
    one, two = (min(time_side_by_side([call], seconds)[0] for _ in range(2)) for call in calls)
    return [str(layer), number(1e6 * one), number(one / two)]


def threads_table(seconds: float) -> str:
    rows = [threads_row(layer, seconds) for layer in THREADED]
    return markdown(["Layer", "One thread, µs", "Gain from two"], rows)


def batched_peer_seconds(case: Case, seconds: float) -> float | None:
    if not (axes := BATCH_AXES.get(case.name)):
        return None
    feed = case.inputs | {k: case.inputs[k].repeat(STREAM_COUNT, axis) for k, axis in axes.items()}
    call = partial(single_threaded_session(case.model).run, None, feed)
    return time_side_by_side([call], seconds)[0]


def streams_row(case: Case, seconds: float) -> list[str]:
    model = runnel.load(case.model, **case.options)
    alone = [model.stream() for _ in range(STREAM_COUNT)]
    gains = np.linspace(0.5, 1, STREAM_COUNT, dtype=np.float32)
    feed = {each.name: np.multiply.outer(gains, case.inputs[each.name]) for each in alone[0].inputs}
    frames = [{name: rows[k] for name, rows in feed.items()} for k in range(STREAM_COUNT)]

    def one_by_one() -> list[Arrays]:
        return [stream.step(frame) for stream, frame in zip(alone, frames, strict=True)]

    together, threaded = (
        partial(runnel.load(case.model, threads=n, **case.options).streams(STREAM_COUNT).step, feed)
        for n in (1, 2)
    )
    solo = one_by_one()
    expected = {name: np.stack([each[name] for each in solo]) for name in solo[0]}
    check(case.name, together(), expected, 0)
    check(case.name, threaded(), expected, 0)
    apart, joined = time_side_by_side([one_by_one, together], seconds)
    (shared,) = time_side_by_side([threaded], seconds)
    peer = batched_peer_seconds(case, seconds)
    ratios = [apart / joined, peer and peer / joined, joined / shared]
    return [case.name, number(1e6 * joined / STREAM_COUNT), *map(number, ratios)]


def streams_table(seconds: float) -> str:
    folder = models_folder() or Path("$RUNNEL_MODELS")
    rows = [streams_row(load_case(folder / "real" / name), seconds) for name in SERVED]
    gains = ["Ratio to one by one", "To ONNX Runtime's batch", "Gain from two threads"]
    return markdown(["Model", "µs per stream", *gains], rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.servers", description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.2, help="for each timing")
    seconds = parser.parse_args().seconds
    print(threads_table(seconds))
    if models_folder():
        print("", streams_table(seconds), sep="\n")


if __name__ == "__main__":
    main()
