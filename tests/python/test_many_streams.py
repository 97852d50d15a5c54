"""model.streams(n): each stream gets the bits of its solo run, whichever others step with it."""

import threading

import numpy as np
import pytest

import runnel
from bench.cases import load_case
from graphs import Graph, assert_matches, reference
from layers import Layer


def assert_equal_solo_runs(model, count=29, ticks=5):
    rng = np.random.default_rng(count)
    streams, solo = model.streams(count), [model.stream() for _ in range(count)]
    for tick in range(ticks):
        which = rng.permutation(count)[: count if tick == 0 else rng.integers(count + 1)]
        feed = {each.name: rng.uniform(-1, 1, (len(which), *each.shape)) for each in solo[0].inputs}
        outputs = streams.step(feed, which)
        for row, index in enumerate(which):
            expected = solo[index].step({name: array[row] for name, array in feed.items()})
            np.testing.assert_equal({name: array[row] for name, array in outputs.items()}, expected)
        streams[tick].reset()
        solo[tick].reset()
    assert [each.save() for each in streams] == [each.save() for each in solo]


def causal_network():
    """Dilated causal convolutions, a GRU and a dense layer over [1, 12, time]."""
    graph = Graph()
    x = graph.input("x", graph.random(1, 12, 40), [1, 12, "time"])
    x = graph.node("Conv", x, graph.random(150, 12, 3, scale=0.2), pads=[2, 0])
    x = graph.node("Conv", x, graph.random(70, 150, 2, scale=0.1), pads=[9, 0], dilations=[9])
    x = graph.node("Transpose", graph.node("Relu", x), perm=[2, 0, 1])
    weights = [graph.random(1, 3 * 53, size, scale=0.2) for size in (70, 53)]
    x = graph.node("GRU", x, *weights, hidden_size=53)
    return graph.model(graph.node("MatMul", x, graph.random(53, 131), outputs="y")), graph.feed


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("options", [{}, {"chunk": 3}, {"weights": "f16"}, {"weights": "int8"}])
def test_a_converted_model(options):
    assert_equal_solo_runs(runnel.load(causal_network()[0], stream_axis={"x": 2}, **options))


@pytest.mark.usefixtures("each_isa")
def test_a_quantised_model():
    model, feed = causal_network()
    quantised = runnel.quantize(model, {"x": feed["x"][None]}).onnx
    assert_equal_solo_runs(runnel.load(quantised, stream_axis={"x": 2}))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_more_streams_than_one_group_holds(op, threads):
    layer = Layer(op, steps=3, batch=1, hidden=90, direction="bidirectional")
    assert_equal_solo_runs(runnel.load(layer.build()[0], state=layer.state, threads=threads), 211)


@pytest.mark.parametrize("name", ["silero_vad", "dtln_2", "gtcrn", "fsmn_vad", "fastenhancer_t"])
def test_trained_models(models, name):
    case = load_case(models / "real" / name)
    model = runnel.load(case.model, **case.options)
    assert_equal_solo_runs(model, 256 if name == "silero_vad" else 7)


def lookup():
    graph = Graph()
    x = graph.node("Gather", graph.random(5, 64), graph.input("index", np.array([1])))
    return graph.model(graph.node("MatMul", x, graph.random(64, 100), outputs="y"))


def test_streams_may_take_the_place_of_a_batch_of_one():
    outputs = runnel.load(lookup()).streams(3).step({"index": [4, 0, 2]})
    rows = [reference(lookup(), {"index": np.array([index])})["y"] for index in (4, 0, 2)]
    assert_matches(outputs, {"y": np.concatenate(rows)})


def test_a_failure_names_its_stream():
    with pytest.raises(runnel.Error, match=r"^stream 7: [^;]*index[^;]*; any others have stepped"):
        runnel.load(lookup()).streams(8).step({"index": [0, 9, 1]}, which=[2, 7, 3])


def test_a_callback_sees_one_stream_after_another_on_the_callers_thread():
    seen = []
    model = runnel.load(
        lookup(), threads=2, after_layer=lambda name, *_: seen.append((name, threading.get_ident()))
    )
    model.streams(50).step({"index": np.zeros(50, np.int64)})
    assert len(set(seen)) == 2
    assert seen == seen[:2] * 50
    assert seen[0][1] == threading.get_ident()


def test_a_stream_outlives_its_group():
    stream = runnel.load(lookup()).streams(2)[-1]
    feed = {"index": np.array([3])}
    assert_matches(stream.step(feed), reference(lookup(), feed))


@pytest.mark.parametrize(
    ("which", "message"),
    [
        ([0, 0], "stream 0 is named twice"),
        ([0, 3], "there is no stream 3; there are 3"),
        ([0, -1], "expected the numbers of streams"),
        (None, r"has shape \[2, 1\], but 3 streams of \[1\] need \[3, 1\]"),
    ],
)
def test_bad_choices_are_refused(which, message):
    with pytest.raises(runnel.Error, match=message):
        runnel.load(lookup()).streams(3).step({"index": [[0], [1]]}, which)


@pytest.mark.parametrize("count", [0, 10**12])
def test_bad_counts_are_refused(count):
    with pytest.raises(runnel.Error, match="streams"):
        runnel.load(lookup()).streams(count)
