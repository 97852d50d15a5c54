"""Each of the builder's layers that is not recurrent, against its formula in NumPy."""

import itertools
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import runnel
from building import ACTIVATIONS, assert_close, check, random
from bundles import assert_steps_match, call, step_bundle
from graphs import reference
from runnel import layers

LAYOUTS = pytest.mark.parametrize("layout", ["keras", "torch"])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def check_layer(layer, x, expected, layout="keras"):
    """x and `expected` have their channels last. The shapes are tried fixed and open."""
    channels = x.ndim - 1
    if layout == "torch":
        x, expected, channels = np.moveaxis(x, -1, 1), np.moveaxis(expected, -1, 1), 1
    fixed = runnel.Sequential(x.shape[1:], batch_size=len(x), layout=layout, dtype=x.dtype)
    assert fixed.add(layer).shape == expected.shape
    check(fixed, {"input": x}, expected)
    shape = [size if axis == channels else None for axis, size in enumerate(x.shape)]
    general = runnel.Sequential(shape[1:], batch_size=None, layout=layout, dtype=x.dtype)
    stated = general.add(layer).shape
    assert all(a in (None, b) for a, b in zip(stated, expected.shape, strict=True))
    check(general, {"input": x}, expected)


def windows(x, size, strides, dilations, padding, fill=0.0):
    """[batch, positions..., channels, taps...]"""
    count = x.ndim - 2
    size, strides, dilations = (np.broadcast_to(each, count) for each in (size, strides, dilations))
    extents = (size - 1) * dilations + 1
    lengths = np.array(x.shape[1:-1])
    total = np.maximum((-(-lengths // strides) - 1) * strides + extents - lengths, 0)
    named = {
        "valid": [(0, 0)] * count,
        "same": [(each // 2, each - each // 2) for each in total],
        "causal": [(extents[0] - 1, 0)],
    }
    pads = named[padding] if isinstance(padding, str) else np.broadcast_to(padding, (count, 2))
    x = np.pad(x.astype(np.float64), [(0, 0), *pads, (0, 0)], constant_values=fill)
    view = np.lib.stride_tricks.sliding_window_view(x, tuple(extents), tuple(range(1, count + 1)))
    every = slice(None)
    steps = [[slice(None, None, each) for each in part] for part in (strides, dilations)]
    return view[(every, *steps[0], every, *steps[1])]


def convolved(x, kernel, strides=1, dilations=1, padding="valid", groups=1):
    taps = "ijk"[: x.ndim - 2]
    view = windows(x, kernel.shape[:-2], strides, dilations, padding)
    parts = zip(np.split(view, groups, x.ndim - 1), np.split(kernel, groups, -1), strict=True)
    return np.concatenate([np.einsum(f"...c{taps},{taps}cf->...f", *part) for part in parts], -1)


def in_layout(kernel, layout):
    return kernel if layout == "keras" else np.moveaxis(kernel, (-1, -2), (0, 1))


@LAYOUTS
@pytest.mark.parametrize("shape", [(3, 7), (2, 5, 7)])
def test_dense(rng, layout, shape):
    x, kernel, bias = random(rng, *shape), random(rng, 7, 19), random(rng, 19)
    dense = layers.Dense(in_layout(kernel, layout), bias)
    check(
        runnel.Sequential(shape[1:], [dense], batch_size=None, layout=layout),
        {"input": x},
        x @ kernel + bias,
    )


def test_dense_layers_in_int32_are_exact(rng):
    x = rng.integers(0, 1 << 20, (1, 9), dtype=np.int32)
    first, second = rng.integers(-9, 9, (9, 4)), rng.integers(-9, 9, (9, 4))
    stack = [
        layers.Dense(first, activation="relu"),
        layers.ZeroPadding((0, 5)),
        layers.Dense(second, name="y"),
    ]
    model = runnel.Sequential([9], stack, dtype=np.int32).build()
    y = model.run({"input": x})["y"]
    assert y.dtype == np.int32
    np.testing.assert_array_equal(y, np.maximum(x @ first, 0) @ second[:4])


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_alone_and_fused(rng, name):
    x, kernel, function = random(rng, 2, 6, 5, scale=2), random(rng, 1, 5, 4), ACTIVATIONS[name]
    check_layer(layers.Activation(name), x, function(x))
    check_layer(layers.Dense(kernel[0], activation=name), x, function(x @ kernel[0]))
    check_layer(layers.Conv(kernel, activation=name), x, function(x @ kernel[0]))
    after = runnel.Sequential([6, 5], [layers.Conv(kernel), layers.Activation(name)], batch_size=2)
    check(after, {"input": x}, function(x @ kernel[0]))


@pytest.mark.parametrize(
    ("most", "slope", "threshold"), list(itertools.product([None, 1.5], [0, 0.3], [0, 0.5]))
)
def test_relu_with_its_settings(most, slope, threshold):
    x = np.linspace(-3, 3, 25, dtype=np.float32)[None]
    expected = np.minimum(np.where(x > threshold, x, slope * (x - threshold)), most or np.inf)
    relu = layers.ReLU(most, slope, threshold)
    check_layer(relu, x, expected)
    check_layer(layers.Dense(np.eye(25), activation=relu), x, expected)


def test_slopes_and_the_axis_of_softmax(rng):
    x = random(rng, 2, 4, 5, scale=3)
    check_layer(layers.LeakyReLU(0.1), x, np.maximum(x, 0.1 * x))
    check_layer(layers.Activation("hard_sigmoid", slope=1 / 6), x, np.clip(x / 6 + 0.5, 0, 1))
    check_layer(layers.Softmax(1), x, np.exp(x) / np.exp(x).sum(1, keepdims=True))


WINDOWS = [
    ((11,), (3,), {}),
    ((11,), (4,), {"padding": "same"}),
    ((12,), (3,), {"padding": "same", "strides": 2}),
    ((11,), (3,), {"padding": "causal", "dilations": 2}),
    ((11,), (3,), {"padding": (2, 1), "strides": 3}),
    ((9, 8), (3, 2), {"strides": (2, 1)}),
    ((9, 8), (2, 3), {"padding": "same", "dilations": (3, 2)}),
    ((9, 8), (3, 3), {"padding": "same", "strides": 2}),
    ((9, 8), (3, 3), {"padding": ((1, 0), (2, 1))}),
    ((4, 5, 3), (2, 3, 2), {"padding": 1}),
]


@LAYOUTS
@pytest.mark.parametrize(("lengths", "size", "options"), WINDOWS)
def test_convolutions(rng, layout, lengths, size, options):
    x, bias = random(rng, 2, *lengths, 4), random(rng, 8)
    for groups in (1, 2):
        kernel = random(rng, *size, 4 // groups, 8)
        layer = layers.Conv(in_layout(kernel, layout), bias, groups=groups, **options)
        check_layer(layer, x, convolved(x, kernel, groups=groups, **options) + bias, layout)

    kernel = random(rng, *size, 4, 2)
    each = [convolved(x[..., [c]], kernel[..., [c], :], **options) for c in range(4)]
    given = kernel if layout == "keras" else in_layout(kernel.reshape(*size, 1, 8), layout)
    check_layer(
        layers.DepthwiseConv(given, bias, **options), x, np.concatenate(each, -1) + bias, layout
    )


@pytest.mark.parametrize("padding", ["valid", "same"])
@pytest.mark.parametrize(("size", "strides"), [((3,), 2), ((4,), 2), ((2,), 3), ((3, 2), (1, 2))])
def test_keras_transposed_convolution_is_the_gradient_of_convolution(rng, padding, size, strides):
    x, kernel = random(rng, 1, *[4] * len(size), 3), random(rng, *size, 2, 3)
    spare = np.maximum(np.subtract(size, strides), 0) * (padding == "valid")
    shape = (*(4 * np.broadcast_to(strides, len(size)) + spare), 2)
    basis = np.eye(np.prod(shape)).reshape(-1, *shape)
    jacobian = convolved(basis, kernel, strides, padding=padding).reshape(len(basis), -1)
    layer = layers.ConvTranspose(kernel, strides=strides, padding=padding)
    check_layer(layer, x, (jacobian @ x.ravel()).reshape(1, *shape))


def test_torch_transposed_convolution(rng):
    x, kernel, bias = random(rng, 2, 5, 3), random(rng, 3, 4, 3), random(rng, 4)
    full = np.zeros((2, 4 * 2 + 2 * 2 + 1, 4))
    for position, tap in itertools.product(range(5), range(3)):
        full[:, 2 * position + 2 * tap] += x[:, position] @ kernel[..., tap]
    layer = layers.ConvTranspose(kernel, bias, strides=2, dilations=2, padding=2, output_padding=1)
    check_layer(layer, x, full[:, 2:-1] + bias, "torch")


@LAYOUTS
@pytest.mark.parametrize(
    ("lengths", "size", "options"), [w for w in WINDOWS if "dilations" not in w[2]]
)
def test_pools(rng, layout, lengths, size, options):
    x = random(rng, 2, *lengths, 3)
    strides, padding = options.get("strides", size), options.get("padding", "valid")
    view = windows(x, size, strides, 1, padding, np.nan)
    taps = tuple(range(x.ndim, view.ndim))
    total = np.nansum(view, taps)
    mean = np.nanmean(view, taps) if layout == "keras" else total / np.prod(size)
    check_layer(layers.MaxPool(size, **options), x, np.nanmax(view, taps), layout)
    check_layer(layers.AveragePool(size, **options), x, mean, layout)
    check_layer(layers.SumPool(size, **options), x, total, layout)


@LAYOUTS
@pytest.mark.parametrize("shape", [(2, 7, 3), (2, 4, 5, 3)])
def test_global_pools(rng, layout, shape):
    x, axes = random(rng, *shape), tuple(range(1, len(shape) - 1))
    check_layer(layers.GlobalMaxPool(), x, x.max(axes), layout)
    check_layer(layers.GlobalAveragePool(), x, x.mean(axes), layout)
    check_layer(layers.GlobalSumPool(), x, x.sum(axes), layout)


@pytest.mark.parametrize(("layout", "epsilon"), [("keras", 1e-3), ("torch", 1e-5)])
@pytest.mark.parametrize("shape", [(2, 5), (2, 7, 5), (2, 3, 4, 5)])
def test_batch_norm(rng, layout, epsilon, shape):
    x, (gamma, beta, mean), variance = random(rng, *shape), random(rng, 3, 5), rng.random(5) / 10
    score = (x - mean) / np.sqrt(variance + epsilon)
    check_layer(layers.BatchNorm(gamma, beta, mean, variance), x, gamma * score + beta, layout)
    plain = layers.BatchNorm(None, None, mean, variance, epsilon=0.5)
    check_layer(plain, x, (x - mean) / np.sqrt(variance + 0.5), layout)


@LAYOUTS
def test_padding_cropping_and_upsampling(rng, layout):
    row, image, none = random(rng, 2, 7, 3), random(rng, 2, 6, 7, 3), (0, 0)
    for layer, x, expected in [
        (layers.ZeroPadding((1, 2)), row, np.pad(row, [none, (1, 2), none])),
        (layers.ZeroPadding((1, 2)), image, np.pad(image, [none, (1, 1), (2, 2), none])),
        (layers.ZeroPadding(((1, 0), (2, 3))), image, np.pad(image, [none, (1, 0), (2, 3), none])),
        (layers.Cropping(2), row, row[:, 2:-2]),
        (layers.Cropping(((1, 0), (2, 3))), image, image[:, 1:, 2:-3]),
        (layers.UpSampling(7), row, row.repeat(7, 1)),
        (layers.UpSampling((2, 3)), image, image.repeat(2, 1).repeat(3, 2)),
    ]:
        check_layer(layer, x, expected, layout)


def test_rearrangements(rng):
    x = random(rng, 2, 3, 4, 5)
    check_layer(layers.Flatten(), x, x.reshape(2, 60))
    check_layer(layers.Reshape((-1, 6)), x, x.reshape(2, 10, 6))
    check_layer(layers.Permute((3, 1, 2)), x, x.transpose(0, 3, 1, 2))


def test_a_graph_with_branches_and_merges(rng):
    x, gate, kernel = random(rng, 2, 6, 4), random(rng, 2, 1, 4), random(rng, 3, 4, 4)
    builder = runnel.Builder()
    a, g = builder.input("x", (None, 4), batch_size=2), builder.input("gate", (1, 4), batch_size=2)
    b = layers.Conv(kernel, padding="same")(a)
    total = layers.Add(activation="relu")([a, b, b])
    joined = layers.Concatenate()([total, layers.Subtract()([a, b]), layers.Multiply()([g, b])])
    assert joined.shape == (2, None, 12)
    builder.output(joined, "joined")
    builder.output(layers.Concatenate(1)([g, b]))
    builder.output(b)
    y = convolved(x, kernel, padding="same")
    expected = np.concatenate([np.maximum(x + 2 * y, 0), x - y, gate * y], -1)
    model = check(builder, {"x": x, "gate": gate}, expected, np.concatenate([gate, y], 1), y)
    assert [each.name for each in model.outputs] == ["joined", "concatenate_1", "conv"]


def every_layer_in_time(rng):
    builder = runnel.Builder()
    x = builder.input("x", (None, 3))
    for layer in [
        layers.ZeroPadding((2, 0)),
        layers.Conv(random(rng, 3, 3, 8, scale=0.4), random(rng, 8)),
        layers.BatchNorm(*random(rng, 3, 8), 1 + rng.random(8)),
        layers.ReLU(6),
        layers.DepthwiseConv(random(rng, 3, 8, 1, scale=0.4), padding="same", dilations=2),
    ]:
        x = layer(x)
    high, mean, total = (kind()(x) for kind in (layers.MaxPool, layers.AveragePool, layers.SumPool))
    gate = layers.Activation("hard_sigmoid")(layers.Subtract()([high, mean]))
    x = layers.Concatenate()([layers.Multiply()([gate, total]), high])
    x = layers.LSTM(
        random(rng, 16, 32, scale=0.2), random(rng, 8, 32, scale=0.2), return_sequences=True
    )(x)
    spread = layers.ConvTranspose(random(rng, 4, 8, 8, scale=0.3), strides=2, padding="same")(x)
    x = layers.Cropping((1, 2))(layers.Add()([spread, layers.UpSampling()(x)]))
    layers.Dense(random(rng, 8, 5), activation="softmax", name="y")(x)
    return builder


def test_a_model_of_many_layers_streams_and_compiles(rng, tmp_path):
    model = every_layer_in_time(rng).build(stream_axis={"x": 1}, chunk=2)
    x, stream = random(rng, 1, 24, 3), model.stream()
    frames = [{"x": each.copy()} for each in np.split(x, 12, axis=1)]
    steps = [stream.step(frame) for frame in frames]
    joined = np.concatenate([each["y"] for each in [*steps, stream.flush()]], 1)
    assert_close(joined[:, model.timing["y"].delay :], reference(model.onnx(), {"x": x})["y"])
    settled = -(-model.timing["y"].delay // 2)
    assert_steps_match(step_bundle(model, frames, tmp_path)[settled:], steps[settled:])


def test_a_model_of_many_layers_quantises_whole(rng):
    model, feed = every_layer_in_time(rng).build(), {"x": random(rng, 50, 24, 3)}
    result = runnel.quantize(model, feed, min_snr_db=0)
    assert not result.float_layers
    assert not any("batch_norm" in name for name in result.integer_layers)
    assert result.snr_db > 25
    one = {"x": feed["x"][:1]}
    np.testing.assert_allclose(reference(result.onnx, one)["y"], model.run(one)["y"], atol=0.05)


def test_weights_are_copied(rng):
    kernel, x = random(rng, 3, 2), random(rng, 1, 3)
    builder, expected = runnel.Sequential([3], [layers.Dense(kernel)]), x @ kernel
    kernel[:] = 0
    assert_close(builder.build().run({"input": x})["dense"], expected)


def ones(*shape):
    return np.ones(shape, np.float32)


@pytest.mark.parametrize(
    ("layer", "message"),
    [
        (
            layers.Dense(ones(5, 2)),
            r'"dense" \(Dense\): "input" has 4 features.*\[4, units\], not \[5, 2\]',
        ),
        (
            layers.Dense(ones(4, 2), ones(3), name="head"),
            r'"head".*bias has shape \[3\], but must be \[2\]',
        ),
        (layers.Dense(np.ones((4, 2), np.int8)), "kernel is int8"),
        (layers.Dense(ones(4, 2), activation="rleu"), 'no activation "rleu"'),
        (layers.Dense(ones(4, 2), name="input"), "is taken"),
        (layers.Dense(ones(4, 2), name="a/b"), "must not be empty or contain"),
        (layers.Activation("leaky_relu"), "needs its slope"),
        (layers.Activation("tanh", max_value=1), "has no max_value"),
        (layers.Conv(ones(2, 3, 3)), r"kernel must be \[size, 4, filters\], not \[2, 3, 3\]"),
        (layers.Conv(ones(9, 4, 3)), "window spans 9"),
        (layers.Conv(ones(3, 4, 3), strides=0), "stride cannot be 0"),
        (layers.Conv(ones(3, 4, 3), strides=(1, 2)), "has 2 sizes"),
        (layers.Conv(ones(3, 4, 3), padding="full"), 'padding is "full"'),
        (layers.Conv(ones(3, 4, 3), groups=3), "do not divide"),
        (layers.BatchNorm(None, None, ones(4), -ones(4)), "must be positive"),
        (layers.Cropping(4), "leaves nothing"),
        (layers.Reshape((5, -1)), "32 elements"),
        (layers.Permute((0, 1)), "order of 1 to 2"),
        (layers.Softmax(3), "axis 3"),
        (layers.Add(), "two inputs or more, not 1"),
        (layers.UpSampling(2**31 - 1), "limit|more than"),
        (layers.GRU(ones(4, 9), ones(3, 8)), r"must be \[units, 3 \* units\]"),
        (layers.GRU(ones(5, 9), ones(3, 9)), r"kernel has shape \[5, 9\], but must be \[4, 9\]"),
        (layers.GRU(None, ones(3, 9)), "projected to 9 features"),
        (layers.GRU(ones(4, 9), ones(3, 9), ones(8)), r"\[9\] or \[2, 9\]"),
        (layers.GRU(ones(4, 9), ones(3, 9), projection=ones(3, 3)), "only an LSTM"),
        (layers.LSTM(ones(4, 8), ones(2, 8), activation="softmax"), "a cell has no activation"),
        (layers.Lambda(abs, (None, None, None)), "does not follow"),
    ],
)
def test_a_wrong_layer_is_named_and_leaves_the_builder_as_it_was(layer, message):
    builder = runnel.Sequential([8, 4])
    with pytest.raises(runnel.Error, match=f"^layer .*{message}"):
        builder.add(layer)
    builder.add(layers.GlobalSumPool())
    check(builder, {"input": ones(1, 8, 4)}, 8 * ones(1, 4))


def test_wrong_arguments():
    x, other = runnel.Builder().input("x", [4]), runnel.Builder().input("y", [4])
    for attempt, message in [
        (lambda: layers.Conv(ones(1, 1, 1), stride=2), 'Conv has no setting "stride"; it has'),
        (lambda: layers.MaxPool(1.5), "size of MaxPool: expected an integer"),
        (lambda: layers.Dense("weights"), "kernel of Dense: expected an array"),
        (lambda: layers.Stack([layers.Flatten()]), "expected recurrent layers, not Flatten"),
        (lambda: layers.Add()([x, other]), "another builder"),
        (lambda: layers.Flatten()(ones(1, 4)), "expected the output of a builder"),
        (lambda: layers.Flatten()(x, lengths=x), "only a recurrent layer"),
        (lambda: runnel.Sequential([4], [layers.Flatten]), "expected a layer"),
        (lambda: runnel.Sequential([0]), "no elements"),
        (lambda: runnel.Builder("caffe"), "keras and torch"),
        (lambda: runnel.Builder().build(), "no input"),
    ]:
        with pytest.raises(runnel.Error, match=message):
            attempt()


def test_the_activity_example(tmp_path):
    script = Path(__file__).parents[2] / "examples/activity/activity.py"
    printed = call(sys.executable, script, tmp_path).decode()
    assert [float(each) > 95 for each in re.findall(r"([\d.]+)%", printed)] == [True] * 3
    assert (tmp_path / "activity.h").exists()
