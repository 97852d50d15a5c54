"""Times a converted stream beside ONNX Runtime, which is resent the history with each chunk.

Then shows the time of a step and the peak memory over a long stream. The model must have no padding
in time and no recurrent layer, so that its delay is all the history that it needs.
"""

import argparse
import resource
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

import runnel
from bench.cases import Arrays, Case, load_case, mismatches
from bench.engines import OnnxRuntime
from bench.timing import time_side_by_side

BLOCKS = 10


def noise(case: Case, frames: int) -> Arrays:
    rng = np.random.default_rng(0)
    shapes = {name: list(case.inputs[name].shape) for name in case.stream_axis}
    for name, axis in case.stream_axis.items():
        shapes[name][axis] = frames
    return {name: 0.1 * rng.standard_normal(shape, np.float32) for name, shape in shapes.items()}


def compare(case: Case, model: runnel.Model, chunk: int, seconds: float) -> None:
    history = max(timing.delay for timing in model.timing.values())
    signal = noise(case, -(-(history + chunk) // chunk) * chunk)
    window = replace(case)
    window.inputs = {
        name: signal[name].take(range(-history - chunk, 0), axis)
        for name, axis in case.stream_axis.items()
    }
    rival, stream = OnnxRuntime(window), model.stream()
    last = {
        name: frames.take(range(-chunk, 0), model.timing[name].axis)
        for name, frames in stream.run(signal).items()
    }
    if reasons := mismatches(last, rival.run(), case.tolerance):
        raise SystemExit(f"the two disagree: {'; '.join(reasons)}")
    step = partial(stream.step, noise(case, chunk))
    ours, theirs = time_side_by_side([step, rival.timed_run()], seconds)
    print(f"Runnel, {chunk} frames a step: {ours * 1e6:.1f} µs")
    print(f"ONNX Runtime, {history + chunk} frames a call: {theirs * 1e6:.1f} µs")
    print(f"ratio: {theirs / ours:.1f}\n")


def endure(stream: runnel.Stream, frame: Arrays, steps: int) -> None:
    print(f"{'steps':>10}  median µs  peak KB")
    times = np.ones(steps // BLOCKS)
    for block in range(1, BLOCKS + 1):
        for index in range(len(times)):
            start = time.perf_counter()
            stream.step(frame)
            times[index] = time.perf_counter() - start
        median = np.median(times, overwrite_input=True) * 1e6
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        print(f"{block * len(times):>10}  {median:>9.2f}  {peak:>7}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.streaming", description=__doc__)
    parser.add_argument("case", type=Path, help="a case folder that states a stream_axis")
    parser.add_argument("--chunk", type=int, default=128, help="frames a step")
    parser.add_argument("--seconds", type=float, default=2, help="for the pair of timings")
    parser.add_argument("--steps", type=int, default=1_000_000, help="in the long stream")
    arguments = parser.parse_args()
    case = load_case(arguments.case)
    if not case.stream_axis or arguments.steps < BLOCKS:
        parser.error(f"it needs a case with a stream_axis, and at least {BLOCKS} steps")
    model = runnel.load(
        case.model, stream_axis=case.stream_axis, chunk=arguments.chunk, **case.options
    )
    compare(case, model, arguments.chunk, arguments.seconds)
    endure(model.stream(), noise(case, arguments.chunk), arguments.steps)


if __name__ == "__main__":
    main()
