"""The integer kernels against ONNX Runtime, which runs the same QDQ models in float."""

import numpy as np
import onnx
import pytest

import runnel
from conftest import INSTRUCTION_SETS
from graphs import assert_matches, reference
from quantised_graphs import CELLS, LAYERS, QuantisedGraph, recurrent


def layers_of(model, **options):
    return runnel.load(model, **options).stream().summary().layers


def run_everywhere(model, feed, monkeypatch):
    """The outputs, which must be the same bytes on every instruction set."""
    results = []
    for isa in INSTRUCTION_SETS[runnel.instruction_set()]:
        monkeypatch.setenv("RUNNEL_ISA", isa)
        results.append(runnel.load(model).run(feed))
        np.testing.assert_equal(results[-1], results[0], isa)
    return results[0]


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("layer", LAYERS)
def test_layer_is_within_one_step_and_has_no_float_step(layer, seed, monkeypatch):
    model, feed = layer(QuantisedGraph(seed, np.uint8 if seed % 6 == 5 else np.int8))
    actual, expected = run_everywhere(model, feed, monkeypatch), reference(model, feed)
    assert actual["y"].dtype == expected["y"].dtype
    errors = actual["y"].astype(int) - expected["y"]
    assert np.abs(errors).max() <= 1
    assert abs(errors.mean()) < 0.1 + 1 / errors.size
    assert all(each.kernel == "copy" or "integer" in each.kernel for each in layers_of(model))


@pytest.mark.usefixtures("each_isa")
def test_product_with_float_output_multiplies_bytes():
    g = QuantisedGraph(0)
    product = g.node("MatMul", g.real_input(5, 37), g.weights(37, 21, axis=1))
    model = g.model(g.node("LeakyRelu", g.node("Add", product, g.random(21))))
    assert_matches(runnel.load(model).run(g.feed), reference(model, g.feed))
    assert [each.kernel for each in layers_of(model)] == ["integer_product", "map"]


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("op", ["MatMulInteger", "ConvInteger"])
@pytest.mark.parametrize("weight_zero", [np.int8(2), np.uint8(0), np.uint8(141), np.uint8(255)])
def test_run_time_zero_point_is_exact(op, weight_zero):
    g = QuantisedGraph(0)
    x = g.input("x", g.random(1, 6, 9))
    bytes_, _, zero = g.node("DynamicQuantizeLinear", x, outputs=["bytes", "scale", "zero"])
    shape, pads = ((9, 20), {}) if op == "MatMulInteger" else ((20, 6, 3), {"pads": [2, 1]})
    low, high = (-60, 60) if weight_zero.dtype == np.int8 else (0, 256)
    weights = g.rng.integers(low, high, shape).astype(weight_zero.dtype)
    weights.flat[:2] = low, high - 1
    model = g.model(g.node(op, bytes_, weights, zero, weight_zero, **pads))
    np.testing.assert_equal(runnel.load(model).run(g.feed), reference(model, g.feed))
    assert "integer_product" in [each.kernel for each in layers_of(model)]


@pytest.mark.parametrize(("batch", "hidden"), [(1, 5), (1, 70), (7, 19)])
@pytest.mark.parametrize(("op", "attributes"), CELLS)
def test_recurrent_layer_follows_float(op, attributes, batch, hidden, monkeypatch):
    model, feed = recurrent(op, 60, batch, hidden, **attributes)
    actual = run_everywhere(model, feed, monkeypatch)
    expected = reference(*recurrent(op, 60, batch, hidden, cell_bits=None, **attributes))
    # Rounding the multiplied copy of the state to 8 bits is the only real loss.
    assert np.abs(actual["y"].astype(int) - expected["y"]).max() <= 2
    for name in expected.keys() - {"y"}:
        np.testing.assert_allclose(actual[name], expected[name], atol=0.012)
    assert "recurrent" not in [each.kernel for each in layers_of(model)]


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_twenty_steps_equal_one_call_and_state_stays_integer(op):
    model, feed = recurrent(op, 20)
    state = {name: f"{name}_out" for name in feed.keys() - {"x"}}
    stream = runnel.load(model, shapes={"x": (1, 1, 13)}, state=state).stream()
    steps = [stream.step({"x": frame[None]})["y"] for frame in feed["x"]]
    np.testing.assert_equal(np.concatenate(steps), runnel.load(model).run(feed)["y"])
    assert [each.kernel for each in stream.summary().layers] == ["integer_recurrent"]
    assert stream.summary().state_bytes == 2 * 19 * len(state)


def test_nested_concatenations_are_not_followed_down_every_path():
    g = QuantisedGraph(0)
    x = g.node("Sin", g.real_input(1, 1))
    for _ in range(22):
        x = g.node("Concat", x, x, axis=0)
    model, feed = g.finish(x)
    assert np.array_equal(runnel.load(model).run(feed)["y"], reference(model, feed)["y"])


def test_a_mask_over_integers_may_add_an_axis():
    g = QuantisedGraph(0)
    mask = g.input("mask", g.rng.random((1, 8)) < 0.5)
    model = g.model(g.node("Where", mask, g.real_input(1, 8), np.zeros((4, 8), np.float32)))
    assert_matches(runnel.load(model).run(g.feed), reference(model, g.feed))


def test_grouped_convolution_of_three_axes_with_one_filter_each(monkeypatch):
    g = QuantisedGraph(0)
    sums = g.node("Conv", g.real_input(1, 4, 5, 5, 5), g.weights(2, 2, 3, 3, 3), group=2)
    model, feed = g.finish(sums)
    errors = run_everywhere(model, feed, monkeypatch)["y"].astype(int) - reference(model, feed)["y"]
    assert np.abs(errors).max() <= 1


def test_padding_after_an_offset_that_fits_no_byte():
    g = QuantisedGraph(0)
    x = g.node("Cast", g.input("x", np.int8([[1, -2, 3, 4]])), to=onnx.TensorProto.INT32)
    padded = g.node("Pad", g.node("Sub", x, np.int32(200)), np.int64([0, 1, 0, 1]))
    model = g.model(g.node("MatMul", padded, g.rng.integers(-9, 9, (6, 5), np.int32)))
    np.testing.assert_equal(runnel.load(model).run(g.feed), reference(model, g.feed))


def test_one_quantised_output_may_feed_two_states():
    g = QuantisedGraph(0)
    form = np.float32(0.25), np.int8(0)
    x, a, b = (g.input(name, np.ones((1, 4), np.float32)) for name in "xab")
    rounded = g.node("DequantizeLinear", g.node("QuantizeLinear", a, *form), *form)
    total = g.node("Add", g.node("Add", rounded, b), x, outputs="y")
    g.node("DequantizeLinear", g.node("QuantizeLinear", total, *form), *form, outputs="next")
    stream = runnel.load(g.model("y", "next"), state={"a": "next", "b": "next"}).stream()
    assert [stream.step({"x": g.feed["x"]})["y"][0, 0] for _ in range(3)] == [1, 3, 7]
