"""Winograd's algorithm and other fast paths of convolutional networks, against ONNX Runtime."""

import numpy as np
import pytest

import runnel
from graphs import Graph, assert_matches, reference

# Of the largest output. docs/architecture.md states it.
TOLERANCE = 1e-5

CASES = {
    "3x3": ((1, 32, 16, 16), (32, 3, 3), {"pads": [1, 1, 1, 1]}),
    "ragged": ((2, 37, 19, 23), (45, 3, 3), {"pads": [1, 0, 2, 1]}),
    "wide": ((1, 96, 30, 30), (96, 3, 3), {}),
    "5x5": ((1, 24, 21, 18), (32, 5, 5), {"pads": [2, 2, 2, 2]}),
    "one axis strided": ((1, 48, 33, 30), (48, 3, 3), {"strides": [1, 2]}),
    "7x1": ((1, 48, 40, 9), (48, 7, 1), {}),
    "dilated": ((1, 48, 33, 35), (48, 3, 3), {"dilations": [2, 3]}),
    "5": ((1, 100, 301), (130, 5), {}),
    "13 dilated": ((2, 32, 700), (32, 13), {"dilations": [10], "pads": [120, 0]}),
    "bands": ((1, 32, 101, 70), (32, 3, 3), {"pads": [1, 1, 1, 1]}),
    "strided bands": ((1, 48, 131, 66), (48, 3, 3), {"strides": [2, 1], "pads": [1, 1, 1, 1]}),
    "dilated bands": ((1, 32, 9001), (32, 13), {"dilations": [3], "pads": [36, 0]}),
}


def convolution(shape, kernel, attributes, has_epilogue):
    graph = Graph()
    x = graph.input("x", np.abs(graph.random(*shape)))
    weights = graph.random(kernel[0], shape[1], *kernel[1:], scale=0.1)
    y = graph.node(
        "Conv", x, weights, graph.random(kernel[0]) if has_epilogue else None, **attributes
    )
    if has_epilogue:
        y = graph.node(
            "Relu", graph.node("Add", y, graph.input("skip", graph.random(*graph.shape(y))))
        )
    return graph.model(y), graph.feed


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("has_epilogue", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_fewer_multiplications_give_the_same_values(case, has_epilogue):
    model, feed = convolution(*CASES[case], has_epilogue)
    fast, plain = (runnel.load(model, optimise=each).stream() for each in (True, False))
    assert fast.summary().macs < 0.8 * plain.summary().macs
    (actual,), (expected,) = fast.step(feed).values(), reference(model, feed).values()
    np.testing.assert_allclose(actual, expected, 0, TOLERANCE * np.abs(expected).max())


def test_a_large_image_is_never_transformed_whole():
    model, feed = convolution((1, 32, 300, 70), (32, 3, 3), {}, has_epilogue=False)
    assert runnel.load(model).stream().summary().scratch_bytes < 2.5 * feed["x"].nbytes


def test_nan_stays_within_a_tile_of_its_windows():
    model, feed = convolution(*CASES["5"], has_epilogue=False)
    feed["x"][0, 7, 150] = np.nan
    (y,) = runnel.load(model).run(feed).values()
    spoiled = np.flatnonzero(np.isnan(y).any(axis=(0, 1)))
    assert set(range(146, 151)) <= set(spoiled) <= set(range(146 - 7, 151 + 7))


def test_a_stream_with_state_keeps_the_plain_convolution():
    model, _ = convolution(*CASES["5"], has_epilogue=False)
    stream = runnel.load(model, stream_axis={"x": 2}, chunk=64).stream()
    assert stream.summary().macs == 64 * 100 * 130 * 5


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("width", [2, 3, 7, 8, 9, 16, 17, 31, 40, 67])
def test_rows_are_halved_and_doubled_at_any_width(width):
    graph = Graph()
    x = graph.input("x", graph.random(1, 3, 4, width))
    model = graph.model(
        graph.node("Slice", x, *(np.array([each]) for each in (1, width, 3, 2))),
        graph.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]),
        graph.node("Resize", x, None, np.float32([1, 1, 2, 2])),
        graph.node("ConvTranspose", x, graph.random(3, 2, 2, 2), strides=[2, 2]),
    )
    assert_matches(runnel.load(model).run(graph.feed), reference(model, graph.feed))


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("op", ["ReduceMax", "ReduceMin", "ReduceSum"])
def test_a_whole_image_is_reduced_in_several_chains(op):
    graph = Graph()
    x = graph.node("Transpose", graph.input("x", graph.random(12, 19, 21)), perm=[2, 0, 1])
    model = graph.model(graph.node(op, x))
    assert_matches(runnel.load(model).run(graph.feed), reference(model, graph.feed))


@pytest.mark.parametrize(
    ("batch", "gate_shape"), [(1, (20, 1, 1)), (2, (20, 1, 1)), (1, (1, 1, 11))]
)
def test_gates_move_to_the_weights_only_if_every_pixel_shares_them(batch, gate_shape):
    graph = Graph()
    x = graph.input("x", graph.random(batch, 20, 9, 11))
    gated = graph.node("Mul", graph.input("gates", graph.random(batch, *gate_shape)), x)
    model = graph.model(graph.node("Conv", gated, graph.random(17, 20, 1, 1), graph.random(17)))
    stream = runnel.load(model).stream()
    (scaled,) = (each.shape for each in stream.summary().layers if each.kernel == "map")
    assert (np.prod(scaled) == 17 * 20) == (batch == 1 and gate_shape[0] == 20)
    assert_matches(stream.step(graph.feed), reference(model, graph.feed))


def test_a_microcontroller_keeps_the_plain_convolution(tmp_path):
    model, _ = convolution(*CASES["3x3"], has_epilogue=False)
    bundle = runnel.compile(model, tmp_path, target="cortex-m4")
    assert bundle.footprint.constant_bytes < 1.05 * len(model)
