"""weights="f16" and "int8". The truth is ONNX Runtime on weights that lose nothing by narrowing."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import runnel
from bundles import step_bundle
from graphs import Graph, assert_matches, reference
from layers import Layer

each_type = pytest.mark.parametrize("weights", ["f16", "int8"])
BYTES = {"f16": 2, "int8": 1}


def rounded(model, weights, channel_axes):
    """Rounds each large initializer as the docs say, in NumPy."""
    model = onnx.load_from_string(model)
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        if values.dtype != np.float32 or values.size < 256 or values.ndim <= len(channel_axes):
            continue
        summed = tuple(axis for axis in range(values.ndim) if axis not in channel_axes)
        step = np.abs(values).max(summed, keepdims=True) / np.float32(127)
        narrow = values.astype(np.float16) if weights == "f16" else np.round(values / step) * step
        tensor.CopyFrom(numpy_helper.from_array(narrow.astype(np.float32), tensor.name))
    return model.SerializeToString()


def dense(rows, features, units):
    graph = Graph(rows)
    x = graph.input("x", graph.random(rows, features))
    matrix = graph.random(units, features) * np.logspace(-2, 1, units, dtype="f")[:, None]
    y = graph.node("Gemm", x, matrix, graph.random(units), transB=1)
    return graph.model(graph.node("LeakyRelu", y, outputs="y")), graph.feed


def kernels(model):
    """Int8 weights have another kernel where the CPU multiplies bytes."""
    return {layer.kernel.replace("digits", "int8") for layer in model.stream().summary().layers}


@pytest.mark.usefixtures("each_isa")
@each_type
@pytest.mark.parametrize("size", [(1, 130, 257), (1, 200, 9), (7, 33, 70), (29, 64, 16)])
def test_a_dense_layer(weights, size):
    model, feed = dense(*size)
    narrow = runnel.load(model, weights=weights)
    assert f"product_{weights}" in kernels(narrow)
    assert_matches(narrow.run(feed), reference(rounded(model, weights, [0]), feed))


@pytest.mark.usefixtures("each_isa")
@each_type
def test_a_grouped_convolution_with_a_residual(weights):
    graph = Graph()
    x = graph.input("x", graph.random(2, 22, 9, 7))
    y = graph.node("Conv", x, graph.random(22, 11, 3, 3), graph.random(22), pads=[1] * 4, group=2)
    model = graph.model(graph.node("Relu", graph.node("Add", x, y), outputs="y"))
    narrow = runnel.load(model, weights=weights)
    assert f"product_{weights}" in kernels(narrow)
    assert_matches(narrow.run(graph.feed), reference(rounded(model, weights, [0]), graph.feed))


@pytest.mark.usefixtures("each_isa")
@each_type
@pytest.mark.parametrize(
    "layer",
    [
        Layer("RNN", hidden=40),
        Layer("GRU", hidden=37, batch=1),
        Layer("GRU", hidden=37, batch=9, attributes={"linear_before_reset": 1}),
        Layer("LSTM", hidden=21, direction="reverse", lengths=(5, 2, 1)),
        Layer("LSTM", hidden=70, features=131, batch=7, steps=9),
        Layer("LSTM", hidden=21, peepholes=True, attributes={"clip": 0.7}),
    ],
    ids=lambda layer: layer.op,
)
def test_a_recurrent_layer(weights, layer):
    model, feed = layer.build()
    narrow = runnel.load(model, weights=weights)
    assert f"recurrent_{weights}" in kernels(narrow)
    assert_matches(narrow.run(feed), reference(rounded(model, weights, [0, 1]), feed))


def linear_rnn(x, steps):
    """Its output is x times int8 weights, with no gate to hide an error."""
    graph = Graph()
    units = len(steps)
    matrices = [each[None].astype(np.float32) for each in (steps, np.ones((units, units)))]
    identity = {"activations": ["Affine"], "activation_alpha": [1.0], "activation_beta": [0.0]}
    inputs = graph.input("x", x[None]), *matrices
    graph.node("RNN", *inputs, hidden_size=units, outputs=["", "y"], **identity)
    model = runnel.load(graph.model("y"), weights="int8")
    assert "recurrent_int8" in kernels(model)
    return model.run(graph.feed)["y"][0]


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("features", [1, 67, 2000])
def test_int8_weights_leave_each_row_the_precision_of_float32(features):
    rng = np.random.default_rng(features)
    steps = rng.integers(-127, 128, (80, features))
    steps[:, 0] = 127
    rows = rng.standard_normal((5, features)) * np.array([[0], [1e-25], [1], [1e4], [1e25]])
    x = np.float32([*rows, abs(rows[2]), np.full(features, -3), rows[2] ** 9])
    exact = x.astype(np.float64) @ steps.T
    bound = 127 * 2.0**-21 * abs(x).max(1, keepdims=True) * features
    assert (abs(linear_rnn(x, steps) - exact) <= bound).all()


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_row_that_is_not_finite_stays_so_and_spoils_no_other(value):
    x = np.ones((3, 37), np.float32)
    x[1, 20] = value
    y = linear_rnn(x, np.full((80, 37), 127))
    assert not np.isfinite(y[1]).any()
    np.testing.assert_allclose(y[::2], 37 * 127, rtol=1e-6)


@pytest.mark.parametrize("features", [2**17 - 1, 2**18])
def test_the_longest_sums_of_int8_weights_do_not_overflow(features):
    y = linear_rnn(np.ones((1, features), np.float32), np.full((64, features), 127))
    np.testing.assert_allclose(y, 127 * features, rtol=0.01)


@each_type
def test_the_weights_shrink(weights):
    model, _ = Layer("LSTM", hidden=128, features=128).build()
    size = {
        w: runnel.load(model, weights=w).stream().summary().constant_bytes for w in ("f32", weights)
    }
    assert size[weights] < 1.05 * size["f32"] * BYTES[weights] / 4


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("scale", [0, 2.0**-40, 2.0**30])
def test_float16_keeps_its_precision_outside_its_range(scale):
    graph = Graph()
    # Each output is one weight, and the smallest of a channel are float16's denormals.
    powers = 2.0 ** -np.arange(32)[:, None]
    matrix = (scale * powers * graph.rng.integers(-63, 64, (32, 40))).astype(np.float32)
    x = graph.input("x", np.eye(32, dtype=np.float32))
    model = graph.model(graph.node("MatMul", x, matrix, outputs="y"))
    np.testing.assert_array_equal(runnel.load(model, weights="f16").run(graph.feed)["y"], matrix)


@each_type
def test_bundles_give_the_same(weights, tmp_path):
    for name, (model, feed) in {"a": dense(3, 50, 27), "b": Layer("GRU").build()}.items():
        narrow = runnel.load(model, weights=weights)
        np.testing.assert_equal(step_bundle(narrow, [feed], tmp_path / name), [narrow.run(feed)])


def with_quantised_weights(zero):
    graph = Graph()

    def weights(*shape):
        limits = np.iinfo(zero.dtype)
        steps = graph.rng.integers(limits.min, limits.max, shape, zero.dtype, endpoint=True)
        return graph.node("DequantizeLinear", steps, np.float32(0.001), zero)

    x = graph.input("x", graph.random(4, 1, 30))
    matrices = weights(1, 4 * 130, 30), weights(1, 4 * 130, 130)
    graph.node("LSTM", x, *matrices, hidden_size=130, outputs=["", "h"])
    return graph.model(graph.node("MatMul", "h", weights(130, 400), outputs="y")), graph.feed


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize(("zero", "kept"), [(np.int8(0), "int8"), (np.uint8(101), "f16")])
def test_large_quantised_weights_stay_narrow_unasked_and_exact(zero, kept):
    model, feed = with_quantised_weights(zero)
    loaded = runnel.load(model)
    assert {f"recurrent_{kept}", f"product_{kept}"} <= kernels(loaded)
    assert_matches(loaded.run(feed), reference(model, feed))


def test_unasked_a_huge_input_with_no_weight_costs_the_others_nothing():
    model, feed = with_quantised_weights(np.int8(0))
    model = onnx.load_from_string(model)
    (tensor,) = [each for each in model.graph.initializer if each.dims == [1, 4 * 130, 30]]
    steps = numpy_helper.to_array(tensor) * (np.arange(30) > 0)
    tensor.CopyFrom(numpy_helper.from_array(steps, tensor.name))
    feed["x"][..., 0] = 1e9
    model = model.SerializeToString()
    assert_matches(runnel.load(model).run(feed), reference(model, feed))


def test_other_types_are_refused(cli):
    model, _ = dense(1, 2, 3)
    with pytest.raises(runnel.Error, match='weights must be f32, f16 or int8, not "bf16"'):
        runnel.load(model, weights="bf16")
    with pytest.raises(runnel.Error, match="need optimise"):
        runnel.load(model, weights="f16", optimise=False)
    assert "--weights" in cli("inspect", cli.file("m.onnx", model), "--weights", "bf16", status=2)
