"""Offline models as streams: delays, each kind of layer, and what is refused."""

import numpy as np
import onnx
import pytest

import runnel
from graphs import Graph, assert_matches, reference, reference_session
from quantised_graphs import QuantisedGraph, recurrent
from stream_graphs import (
    AXES,
    END,
    crop,
    frames,
    integers,
    step_through,
    streamed,
    streamed_in_onnx_runtime,
    time_graph,
)

CHANNELS = 3


def convolve(g, x="x", size=3, **attributes):
    return g.node(
        "Conv", x, g.random(CHANNELS, CHANNELS, size, scale=0.4), g.random(CHANNELS), **attributes
    )


def pad(g, before, after=0, x="x", **attributes):
    return g.node("Pad", x, integers(0, 0, before, 0, 0, after), **attributes)


def gru(g, x="x", **attributes):
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    weights = [g.random(directions, 15, size, scale=0.5) for size in (CHANNELS, 5)]
    steps = g.node("Transpose", x, perm=[2, 0, 1])
    return g.node(
        "GRU", steps, *weights, outputs=["sequence", "final"], hidden_size=5, **attributes
    )


def length_of(g):
    return g.node("Gather", g.node("Shape", "x"), np.int64(2))


def counts(g):
    one = np.float32(1)
    return g.node("Range", one, g.node("Add", g.node("Cast", length_of(g), to=1), one), one)


def build(layers, length=42):
    g = time_graph(1, CHANNELS, length)
    return g.model(g.node("Identity", layers(g), outputs="y")), g.feed


def check(file, feed, axes=AXES, chunk=1, **options):
    """Also in ONNX Runtime, from the saved step. Returns the model."""
    model = runnel.load(file, stream_axis=axes, chunk=chunk, **options)
    expected = reference(file, feed)
    assert_matches(streamed(model, feed, axes, chunk), expected)
    assert_matches(streamed_in_onnx_runtime(model, feed, axes, chunk), expected)
    return model


# Each with the least delay that it can have, and the frames that it owes at the end.
TIMINGS = {
    "causal": (lambda g: convolve(g, pads=[8, 0], dilations=[4]), 0, 0),
    "chomped": (lambda g: crop(g, convolve(g, pads=[2, 2]), 0, -2), 0, 0),
    "unpadded": (lambda g: convolve(g, convolve(g, dilations=[4])), 10, 0),
    "centred": (lambda g: convolve(g, convolve(g, pads=[1, 1]), pads=[3, 3], dilations=[3]), 4, 4),
    "padded once": (lambda g: convolve(g, g.node("Tanh", convolve(g, pad(g, 6))), size=5), 0, 0),
    "replicated": (lambda g: convolve(g, pad(g, 2, mode="edge")), 0, 0),
    "reflected": (lambda g: convolve(g, pad(g, 2, 2, mode="reflect"), size=5), 2, 2),
    "shifted": (lambda g: pad(g, 5, x=crop(g, "x", 0, -5)), 0, 0),
    "cropped at the end": (lambda g: crop(g, "x", 0, -5), 5, 0),
    "merged": (lambda g: g.node("Add", convolve(g, pads=[1, 1]), convolve(g, pads=[0, 2])), 2, 2),
    "learned start": (
        lambda g: convolve(g, g.node("Concat", g.random(1, 3, 2), "x", axis=2)),
        0,
        0,
    ),
    "running mean": (lambda g: g.node("Div", g.node("CumSum", "x", np.int64(2)), counts(g)), 0, 0),
}


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("chunk", [1, 3, 7])
@pytest.mark.parametrize("name", TIMINGS)
def test_the_delay_is_the_least_possible(name, chunk):
    layers, delay, owed = TIMINGS[name]
    timing = check(*build(layers), chunk=chunk).timing["y"]
    assert (timing.axis, timing.delay, timing.frames, timing.owed) == (2, delay, chunk, owed)


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("chunk", [1, 3, 7])
@pytest.mark.parametrize("pads", [[4, 0], [2, 2], [0, 0]])
def test_after_each_step_a_final_state_is_that_of_the_frames_so_far(pads, chunk):
    g = time_graph(1, CHANNELS, 42)
    file = g.model(*gru(g, convolve(g, pads=pads, dilations=[2])))
    model = check(file, g.feed, chunk=chunk)
    assert model.timing["final"].axis is None
    offline = reference_session(file)
    for count, outputs in enumerate(step_through(model.stream(), g.feed, AXES, chunk), 1):
        if count * chunk > 4 - sum(pads):
            expected = offline({"x": frames(g.feed["x"], 2, 0, count * chunk)})
            assert_matches({"final": outputs["final"]}, {"final": expected["final"]})


@pytest.mark.parametrize("length", [1, 2, 5])
def test_a_signal_shorter_than_the_delay_comes_from_the_flush(length):
    check(*build(lambda g: convolve(g, pads=[6, 6], dilations=[6]), length))


@pytest.mark.parametrize("chunk", [8, 24])
def test_a_centred_stft(chunk):
    g = time_graph(1, 96, axis=1)
    padded = g.node("Pad", "x", integers(0, 32, 0, 32), mode="reflect")
    window = np.hanning(64).astype(np.float32)
    spectrum = g.node("STFT", g.node("Unsqueeze", padded, integers(2)), np.int64(8), window)
    model = check(g.model(spectrum), g.feed, {"x": 1}, chunk)
    assert model.timing[spectrum].frames == chunk // 8


def test_frames_that_a_fixed_length_export_gathers():
    g = Graph()
    places = 16 * np.arange(5)[:, None] + np.arange(32)
    framed = g.node("Gather", g.input("x", g.random(1, 96)), places, axis=1)
    model = check(g.model(g.node("Mul", framed, g.random(32), outputs="y")), g.feed, {"x": 1}, 16)
    assert (model.timing["y"].axis, model.timing["y"].delay) == (1, 1)


@pytest.mark.parametrize(
    "layers",
    [
        lambda g: crop(g, "x", 3),
        lambda g: g.node("AveragePool", "x", kernel_shape=[4], pads=[3, 0]),
    ],
)
def test_a_file_with_a_short_fixed_length_streams_past_it(layers):
    g = Graph()
    g.input("x", g.random(1, CHANNELS, 4))
    model = runnel.load(g.model(g.node("Identity", layers(g), outputs="y")), stream_axis=AXES)
    file, feed = build(layers)
    assert_matches(streamed(model, feed, AXES, 1), reference(file, feed))


@pytest.mark.parametrize(("start", "end", "delay"), [(0, 42, 0), (-42, END, 2)])
def test_a_crop_to_a_fixed_length_is_no_excerpt(start, end, delay):
    g = Graph()
    g.input("x", g.random(1, CHANNELS, 42))
    y = crop(g, convolve(g, pads=[2, 2]), start, end)
    timing = check(g.model(y), g.feed).timing[y]
    assert (timing.axis, timing.delay) == (2, delay)


def test_a_layer_across_the_bands_of_each_frame():
    g = time_graph(2, 6, 4, CHANNELS, axis=1)
    bands = g.node("Reshape", "x", integers(-1, 4, CHANNELS))
    sequence, _ = gru(g, g.node("Transpose", bands, perm=[0, 2, 1]), direction="bidirectional")
    rows = g.node("Transpose", sequence, perm=[2, 0, 1, 3])
    check(g.model(g.node("Reshape", rows, integers(2, -1, 40))), g.feed, {"x": 1}, 2)


def is_positive(g):
    return g.node("Greater", "x", np.float32(0))


def as_integers(g):
    return g.node("Cast", g.node("Mul", "x", np.float32(9)), to=6)


PER_FRAME = {
    "top k": lambda g: g.node("TopK", "x", integers(2), axis=1, outputs=["best", "places"])[0],
    "arg max": lambda g: g.node("ArgMax", "x", axis=1),
    "log softmax": lambda g: g.node("LogSoftmax", "x", axis=1),
    "layer norm": lambda g: g.node(
        "LayerNormalization", g.node("Transpose", "x", perm=[0, 2, 1]), g.random(CHANNELS)
    ),
    "l2 norm": lambda g: g.node("LpNormalization", "x", axis=1),
    "running sum": lambda g: g.node("CumSum", "x", np.int64(1), reverse=1),
    "gather": lambda g: g.node("Gather", "x", integers(2, 0, 0, 1).reshape(2, 2), axis=1),
    "scatter": lambda g: g.node(
        "ScatterND",
        g.node("Squeeze", "x", integers(0)),
        [[1]],
        g.node("Tanh", g.node("ReduceSum", "x", integers(1), keepdims=0)),
    ),
    "tile": lambda g: g.node("Tile", "x", integers(2, 2, 1)),
    "prelu": lambda g: g.node("PRelu", g.node("Elu", "x"), g.random(CHANNELS, 1)),
    "logic": lambda g: g.node("Xor", is_positive(g), g.node("Less", g.node("Sin", "x"), "x")),
    "modulo": lambda g: g.node("Mod", as_integers(g), np.int32(4)),
    "remainder": lambda g: g.node("Mod", "x", np.float32(0.7), fmod=1),
    "grouped dense": lambda g: g.node("Einsum", "x", g.random(3, 5), equation="bct,cd->bdct"),
    "gram matrix": lambda g: g.node("Einsum", "x", "x", equation="bct,bdt->tcd"),
    "reduce": lambda g: g.node("ReduceProd", "x", integers(1)),
}


@pytest.mark.parametrize("name", PER_FRAME)
def test_a_layer_that_treats_each_frame_alone(name):
    check(*build(PER_FRAME[name]), chunk=3)


def test_indices_are_not_taken_from_frames_outside_the_signal():
    def layers(g):
        # Where the history is still zeros, the index is far out of range.
        least = g.node(
            "Neg", g.node("MaxPool", g.node("Neg", g.node("Abs", "x")), kernel_shape=[3])
        )
        is_zero = g.node("Cast", g.node("Equal", least, np.float32(0)), to=7)
        indices = g.node("Add", g.node("Mul", is_zero, np.int64(99)), g.node("Cast", least, to=7))
        return g.node("Gather", g.random(8, 2), indices)

    check(*build(layers))


def test_inputs_at_two_rates_and_one_that_is_not_streamed():
    g = time_graph(1, CHANNELS, 12)
    g.input("fast", g.random(1, CHANNELS, 24), [1, CHANNELS, "samples"])
    g.input("gain", g.random(1, CHANNELS, 1))
    total = g.node("Add", "x", convolve(g, "fast", strides=[2], pads=[1, 0]))
    file = g.model(g.node("Mul", total, "gain", outputs="y"))
    shapes = {name: value.shape for name, value in g.feed.items()}
    stream = runnel.load(file, shapes=shapes, stream_axis={"x": 2, "fast": -1}, chunk=3).stream()
    assert [each.shape[2] for each in stream.inputs] == [3, 6, 1]
    assert_matches(stream.run(g.feed), reference(file, g.feed))


def test_declared_state_starts_from_zeros_and_is_carried():
    g = time_graph(21, 1, 4, axis=0)
    g.input("h", np.zeros((1, 1, 5), np.float32))
    weights = g.random(1, 5, 4), g.random(1, 5, 5, scale=0.3)
    file = g.model(
        *g.node("RNN", "x", *weights, None, None, "h", outputs=["y", "hn"], hidden_size=5)
    )
    stream = runnel.load(file, state={"h": "hn"}, stream_axis={"x": 0}, chunk=3).stream()
    assert_matches(stream.run({"x": g.feed["x"]}), {"y": reference(file, g.feed)["y"]})


def test_the_model_still_runs_offline():
    file, feed = build(lambda g: convolve(g, pads=[1, 1]))
    assert_matches(runnel.load(file, stream_axis=AXES, chunk=5).run(feed), reference(file, feed))


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("chunk", [1, 3])
@pytest.mark.parametrize("pads", [[4, 0], [2, 2]])
def test_a_quantised_convolution_streams_the_same_bytes(pads, chunk):
    g = QuantisedGraph(0)
    x = g.real_input(1, 5, 21)
    for _ in range(2):
        form = g.form(0.03)
        sums = g.node("Conv", x, g.weights(5, 5, 3), g.random(5), dilations=[2], pads=pads)
        x = g.node("DequantizeLinear", g.node("QuantizeLinear", sums, *form), *form)
    file, feed = g.finish(x, form=form)
    model = runnel.load(file, stream_axis=AXES, chunk=chunk)
    np.testing.assert_equal(streamed(model, feed, AXES, chunk), model.run(feed))
    saved = streamed_in_onnx_runtime(model, feed, AXES, chunk)
    assert np.abs(saved["y"].astype(int) - reference(file, feed)["y"]).max() <= 1
    kernels = [each.kernel for each in model.stream().summary().layers]
    assert kernels.count("integer_product") == 2
    assert "map" not in kernels


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("op", ["GRU", "LSTM"])
def test_a_quantised_recurrent_layer_streams_the_same_bytes(op):
    file, feed = recurrent(op, 20)
    state = {name: f"{name}_out" for name in feed.keys() - {"x"}}
    model = runnel.load(file, state=state, stream_axis={"x": 0})
    stream = model.stream()
    np.testing.assert_equal(stream.run({"x": feed["x"]})["y"], model.run(feed)["y"])
    assert [each.kernel for each in stream.summary().layers] == ["integer_recurrent"]


def test_the_work_of_a_step_does_not_grow_with_the_dilation():
    def work(dilation):
        file, _ = build(lambda g: convolve(g, pads=[2 * dilation, 0], dilations=[dilation]))
        layers = runnel.load(file, stream_axis=AXES).stream().summary().layers
        return [(each.kernel, each.macs, each.output_bytes) for each in layers]

    assert work(4) == work(4096)


def test_a_saved_step_holds_convolutions_and_whole_layers():
    file, _ = build(lambda g: gru(g, convolve(g, pads=[8, 0], dilations=[4]))[0])
    step = onnx.load_from_string(runnel.load(file, stream_axis=AXES, chunk=3).step_onnx())
    operators = [node.op_type for node in step.graph.node]
    assert [operators.count(op) for op in ("Conv", "GRU", "Gather", "MatMul")] == [1, 1, 0, 0]
    assert {each.key: each.value for each in step.metadata_props} == {
        "runnel.timing.y": "axis=0 delay=0 owed=0"
    }


def without_first_quarter(g):
    start = g.node("Unsqueeze", g.node("Div", length_of(g), np.int64(4)), integers(0))
    return g.node("Slice", "x", start, integers(END), integers(2))


REFUSALS = {
    r"GRU_\d.*bidirectional.*whole future": lambda g: gru(g, direction="bidirectional")[0],
    "Softmax_0.*normalises over all of time": lambda g: g.node("Softmax", "x", axis=2),
    "ReduceMean_0.*all of time": lambda g: g.node(
        "Sub", "x", g.node("ReduceMean", "x", integers(2))
    ),
    "MatMul_1.*attention": lambda g: g.node(
        "MatMul", g.node("Transpose", "x", perm=[0, 2, 1]), "x"
    ),
    "Slice_0.*reverses time": lambda g: crop(g, "x", -1, -END, -1),
    "Concat_0.*end to end": lambda g: g.node("Concat", "x", "x", axis=2),
    "Pad_0.*from the other": lambda g: pad(g, 2, mode="wrap"),
    "Sub_1.*one end": lambda g: g.node("Sub", "x", crop(g, "x", -1)),
    "first frames": lambda g: crop(g, "x", 0, 40),
    "depends on the length": without_first_quarter,
    r"Div_\d.*depends on the length": lambda g: g.node(
        "Div", "x", g.node("Cast", length_of(g), to=1)
    ),
    r"Add_\d.*differs from frame to frame": lambda g: g.node("Add", "x", g.node("Sin", counts(g))),
    "Conv_0.*4 at a time.*brings it 6.*multiply the chunk by 2": lambda g: convolve(g, strides=[4]),
    "merged": lambda g: g.node("Flatten", "x"),
}


@pytest.mark.parametrize("reason", REFUSALS)
def test_a_model_that_cannot_stream_is_refused_by_node_and_reason(reason):
    g = time_graph(1, CHANNELS, 42)
    g.opset = 19
    file = g.model(REFUSALS[reason](g))
    with pytest.raises(runnel.Error, match=f'cannot stream along axis 2: node ".*{reason}'):
        runnel.load(file, stream_axis=AXES, chunk=6)


def test_a_fixed_length_model_is_refused_for_its_own_reason():
    g = Graph()
    flat = g.node("Reshape", g.input("x", g.random(1, 3, 8)), integers(1, 24))
    with pytest.raises(runnel.Error, match=r"MatMul_1.*sums over all of time"):
        runnel.load(g.model(g.node("MatMul", flat, g.random(24, 2))), stream_axis=AXES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stream_axis": {"z": 2}}, 'no input "z"'),
        ({"stream_axis": {"x": 3}}, "no axis 3"),
        ({"stream_axis": {"x": "time"}}, "expected an axis"),
        ({"stream_axis": AXES, "chunk": 0}, "chunk is 0"),
        ({"stream_axis": AXES, "chunk": 2**40}, "chunk is"),
        ({"chunk": 4}, "needs stream_axis"),
        ({"stream_axis": AXES, "state": {"x": "y"}}, "both state and streamed"),
        ({"stream_axis": AXES, "shapes": {"x": (-1, 3, -1)}}, "needs fixed shapes"),
        ({"stream_axis": AXES, "shapes": {"x": (1, 3, 0)}}, "no frames"),
    ],
)
def test_bad_options_are_named(options, message):
    file, _ = build(lambda g: g.node("Tanh", "x"))
    with pytest.raises(runnel.Error, match=message):
        runnel.load(file, **options).stream()
