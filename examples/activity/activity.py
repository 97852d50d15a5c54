"""Builds an activity recogniser in code, then streams it, quantises it and writes a bundle."""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import runnel
from runnel import layers

Floats = NDArray[np.float32]

RATE = 50
WINDOW = 128
FILTERS, UNITS = 16, 64
# Steps per second, the swing along x, y and z in g, and the direction of gravity.
ACTIVITIES = {
    "sitting": (0.0, (0.0, 0.0, 0.0), (0.0, 0.7, 0.7)),
    "standing": (0.0, (0.0, 0.0, 0.0), (0.0, 0.0, 1.0)),
    "walking": (1.8, (0.2, 0.1, 0.3), (0.0, 0.0, 1.0)),
    "running": (2.8, (0.5, 0.3, 0.9), (0.0, 0.0, 1.0)),
    "cycling": (1.3, (0.5, 0.1, 0.2), (0.0, 0.7, 0.7)),
}


def simulate(rng: np.random.Generator, labels: NDArray[np.int64]) -> Floats:
    """A window of a three-axis accelerometer for each label: [windows, WINDOW, 3]."""
    pace, swing, gravity = (
        np.array(each)[labels] for each in zip(*ACTIVITIES.values(), strict=True)
    )
    count = len(labels)
    pace = pace.reshape(count, 1, 1) * rng.uniform(0.8, 1.2, (count, 1, 1))
    phase = 2 * np.pi * (pace * np.arange(WINDOW)[:, None] / RATE + rng.random((count, 1, 3)))
    motion = swing[:, None] * rng.uniform(0.7, 1.3, (count, 1, 3)) * np.sin(phase)
    tilt, noise = rng.normal(0, 0.08, (count, 1, 3)), rng.normal(0, 0.04, motion.shape)
    return np.asarray(gravity[:, None] + tilt + motion + noise, np.float32)


def fit(rng: np.random.Generator, windows: Floats, labels: NDArray[np.int64]) -> runnel.Builder:
    """The convolution and the GRU keep random weights. The layers that follow each are fitted to
    what the model so far gives, so the example needs no training framework."""
    builder = runnel.Sequential((None, 3), name="motion", batch_size=None)

    def so_far() -> Floats:
        return next(iter(builder.build().run({"motion": windows}).values()))

    builder.add(layers.Conv(rng.normal(0, 0.3, (9, 3, FILTERS)), padding="causal"))
    filtered = so_far()
    builder.add(layers.BatchNorm(None, None, filtered.mean((0, 1)), filtered.var((0, 1))))
    builder.add(layers.ReLU())
    builder.add(layers.MaxPool(4))

    kernel = rng.normal(0, 0.4, (FILTERS, 3 * UNITS))
    recurrence = rng.normal(0, 0.05, (UNITS, 3 * UNITS))
    bias = rng.normal(0, 0.7, (2, 3 * UNITS))
    # A steady update gate makes each unit remember for about half a second.
    kernel[:, :UNITS], bias[:, :UNITS] = 0, 1
    builder.add(layers.GRU(kernel, recurrence, bias))

    features = np.c_[so_far(), np.ones(len(windows))]
    scores = 8 * np.eye(len(ACTIVITIES))[labels]
    head = np.linalg.solve(features.T @ features + np.eye(UNITS + 1), features.T @ scores)
    builder.add(layers.Dense(head[:-1], head[-1], activation="softmax", name="activity"))
    return builder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the ONNX files and the bundle")
    parser.add_argument("--target", default="native", help="of the bundle, such as cortex-m4")
    arguments = parser.parse_args()

    rng = np.random.default_rng(0)
    training_labels, labels = (
        rng.integers(len(ACTIVITIES), size=1000),
        rng.integers(len(ACTIVITIES), size=500),
    )
    # Each window follows another activity, as it will in a stream that is never reset.
    training, test = (
        np.concatenate([simulate(rng, rng.permutation(each)), simulate(rng, each)], 1)
        for each in (training_labels, labels)
    )
    builder = fit(rng, training, training_labels)

    model = builder.build()
    model.save(arguments.folder / "activity.onnx")
    quantised = runnel.quantize(model, {"motion": training[:200]}).onnx
    (arguments.folder / "activity.int8.onnx").write_bytes(quantised)
    for kind, each in {"float32": model, "int8": runnel.load(quantised)}.items():
        guesses = each.run({"motion": test})["activity"].argmax(1)
        print(f"{kind}: {np.mean(guesses == labels):.1%} of {len(labels)} simulated windows")

    # The same layers, four samples at a time, with no reset from one activity to the next.
    live = runnel.load(
        quantised, shapes={"motion": (1, WINDOW, 3)}, stream_axis={"motion": 1}, chunk=4
    )
    stream, right = live.stream(), 0
    for label, window in zip(labels, simulate(rng, labels), strict=True):
        for chunk in np.split(window[None], WINDOW // 4, axis=1):
            scores = stream.step({"motion": chunk})["activity"]
        right += scores.argmax() == label
    print(f"int8 stream: {right / len(labels):.1%}, {WINDOW / RATE} s after each change")

    bundle = runnel.compile(live, arguments.folder, name="activity", target=arguments.target)
    sizes = bundle.footprint
    print(f"bundle: {sizes.ram_bytes} bytes of RAM, {sizes.constant_bytes} of weights")


if __name__ == "__main__":
    main()
