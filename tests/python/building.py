"""Checks a built model against a formula, as built, as reloaded and in ONNX Runtime."""

import numpy as np
import onnx

import runnel
from graphs import reference_session


def random(rng, *shape, scale=1.0):
    return (scale * rng.standard_normal(shape)).astype(np.float32)


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * np.abs(expected).max() + 1e-6)


def check(builder, feed, *expected, is_standard=True):
    model = builder.build()
    file = model.onnx()
    runners = [model.run, runnel.load(file).run]
    proto = onnx.load_from_string(file)
    assert all(not node.domain for node in proto.graph.node) == is_standard
    onnx.checker.check_model(proto, full_check=True)
    if is_standard:
        runners.append(reference_session(file))
    for run in runners:
        outputs = run(feed)
        for info, wanted in zip(model.outputs, expected, strict=True):
            assert_close(outputs[info.name], wanted)
    return model


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


ACTIVATIONS = {
    "linear": lambda x: x,
    "relu": lambda x: np.maximum(x, 0),
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "hard_sigmoid": lambda x: np.clip(0.2 * x + 0.5, 0, 1),
    "hard_tanh": lambda x: np.clip(x, -1, 1),
    "softmax": lambda x: np.exp(x) / np.exp(x).sum(-1, keepdims=True),
}
