from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import runnel
from graphs import Graph, accumulator, assert_matches, reference, reference_session
from layers import GATES, Layer

STEP = Layer("LSTM", steps=1, batch=1)


def load(layer, **options):
    return runnel.load(layer.build()[0], **{"state": layer.state} | options)


def frames(seed, count=20):
    return Graph(seed).random(count, 1, 1, STEP.features)


def play(stream, inputs):
    return np.concatenate([stream.step({"x": frame})["y"] for frame in inputs])


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("batch", [1, 3])
def test_twenty_steps_of_one_equal_one_step_of_twenty(op, batch):
    whole = Layer(op, steps=20, batch=batch, hidden=37, initial_state=False)
    model, feed = whole.build()
    stream = load(replace(whole, steps=1, initial_state=True)).stream()
    stepped = {"y": play(stream, feed["x"][:, None])}
    assert_matches(stepped, {"y": whole.expected()["y"]})
    np.testing.assert_allclose(stepped["y"], runnel.load(model).run(feed)["y"], rtol=0, atol=1e-6)


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("chunk", [1, 3, 7])
def test_a_dilated_convolution_with_a_cache_into_a_gru_equals_the_offline_run(chunk):
    def network(length):
        graph = Graph()
        filters = graph.random(9, 5, 3, scale=0.3)
        w, r = graph.random(1, 33, 9, scale=0.3), graph.random(1, 33, 11, scale=0.3)
        graph.input("x", graph.random(1, 5, length))
        graph.input("cache", np.zeros((1, 5, 4), np.float32))
        graph.input("h", np.zeros((1, 1, 11), np.float32))
        joined = graph.node("Concat", "cache", "x", axis=2)
        graph.node("Slice", joined, [length], [length + 4], [2], outputs="cache_out")
        filtered = graph.node("Conv", joined, filters, dilations=[2])
        x = graph.node("Transpose", filtered, perm=[2, 0, 1])
        graph.node("GRU", x, w, r, None, None, "h", outputs=["y", "h_out"], hidden_size=11)
        return graph.model("y", "cache_out", "h_out"), graph.feed

    offline, feed = network(21)
    stream = runnel.load(network(chunk)[0], state={"cache": "cache_out", "h": "h_out"}).stream()
    streamed = play(stream, np.split(feed["x"], 21 // chunk, axis=2))
    assert_matches({"y": streamed}, {"y": reference(offline, feed)["y"]})


@pytest.mark.parametrize(
    ("a_out", "b_out"),
    [
        (("Identity", "b"), ("Identity", "a")),
        (("Add", "b", "x"), ("Identity", "a")),
        (("Transpose", "b"), ("Add", "a", "x")),
        (("MatMul", "a", "x"), ("Sub", "x", "a")),
        (("Identity", "x"), ("Identity", "x")),
    ],
)
def test_state_is_read_before_it_is_overwritten(a_out, b_out):
    graph = Graph()
    for name in "xab":
        graph.input(name, np.zeros((5, 5), np.float32))
    graph.node(*a_out, outputs="a_out")
    graph.node(*b_out, outputs="b_out")
    graph.node("Sum", "a", graph.node("Mul", "b", "x"), "x", "b_out", outputs="y")
    model = graph.model("y", "a_out", "b_out")
    stream = runnel.load(model, state={"a": "a_out", "b": "b_out"}).stream()
    run, feed = reference_session(model), graph.feed
    for x in graph.random(4, 5, 5):
        expected = run(feed | {"x": x})
        feed = {"a": expected.pop("a_out"), "b": expected.pop("b_out")}
        assert_matches(stream.step({"x": x}), expected)


def test_interleaved_streams_equal_their_solo_runs():
    model = load(STEP)
    inputs = [frames(1), frames(2)]
    streams = [model.stream(), model.stream()]
    steps = [[play(streams[k], inputs[k][t : t + 1]) for k in (0, 1)] for t in range(20)]
    for k in (0, 1):
        interleaved = np.concatenate([step[k] for step in steps])
        np.testing.assert_array_equal(interleaved, play(model.stream(), inputs[k]))


def test_streams_on_threads_equal_their_solo_runs():
    model = load(STEP)

    def run(seed):
        return play(model.stream(), frames(seed, 500))

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal(list(pool.map(run, range(4))), [run(k) for k in range(4)])


def test_one_stream_on_two_threads_is_an_error_and_not_a_race():
    size = 1 << 18
    options = {"state": {"sum": "sum_out"}, "constants": {"gain": 1}}
    stream = runnel.load(accumulator([size]), **options).stream()
    ones, refusals = {"x": np.ones(size, np.float32)}, []

    def count_steps(_):
        steps = 0
        while not refusals and steps < 50_000:
            try:
                stream.step(ones)
                steps += 1
            except runnel.Error as error:
                refusals.append(str(error))
        return steps

    with ThreadPoolExecutor(2) as pool:
        steps = sum(pool.map(count_steps, range(2)))
    assert "another thread" in refusals[0]
    assert (stream.step(ones)["y"] == steps + 1).all()


def test_reset_returns_to_the_start():
    stream = load(STEP).stream()
    first = play(stream, frames(1))
    assert not np.array_equal(play(stream, frames(1)), first)
    stream.reset()
    np.testing.assert_array_equal(play(stream, frames(1)), first)


def test_saved_state_continues_in_another_load_of_the_model():
    stream, other = load(STEP).stream(), load(STEP).stream()
    play(stream, frames(1))
    other.restore(bytearray(stream.save()))
    np.testing.assert_array_equal(play(other, frames(2)), play(stream, frames(2)))


@pytest.mark.parametrize(
    "other",
    [
        lambda: load(replace(STEP, seed=1)),
        lambda: load(replace(STEP, hidden=20)),
        lambda: load(STEP, state={"h": "c_out", "c": "h_out"}),
    ],
    ids=["weights", "size", "pairing"],
)
def test_state_from_another_model_is_refused(other):
    with pytest.raises(runnel.Error, match="model"):
        other().stream().restore(load(STEP).stream().save())


def test_damaged_state_is_refused_and_changes_nothing():
    stream = load(STEP).stream()
    play(stream, frames(1))
    saved = stream.save()
    play(stream, frames(2))
    before = stream.save()
    flipped = [saved[:k] + bytes([saved[k] ^ 1]) + saved[k + 1 :] for k in range(len(saved))]
    for damaged in [b"", saved[:-1], saved + b"\0", "text", None, *flipped]:
        with pytest.raises(runnel.Error):
            stream.restore(damaged)
    assert stream.save() == before


def test_a_profile_covers_each_layer_and_leaves_the_state():
    stream = load(STEP).stream()
    play(stream, frames(1))
    before, summary = stream.save(), stream.summary()
    assert len(stream.profile(5)) == len(summary.layers)
    assert stream.save() == before
    assert "LSTM" in [layer.op for layer in summary.layers]
    assert summary.macs == 4 * STEP.hidden * (STEP.features + STEP.hidden)
    assert summary.state_bytes >= 2 * STEP.hidden * 4
    with pytest.raises(runnel.Error, match="steps"):
        stream.profile(0)


@pytest.mark.usefixtures("each_isa")
def test_state_saved_in_format_1_still_opens():
    """A dilated convolution into a GRU, saved after 25 frames. Never write these files again."""
    data = Path(__file__).parents[1] / "data"
    model = (data / "stream_v1.onnx").read_bytes()
    signal = np.sin(np.arange(80, dtype=np.float32)).reshape(1, 2, 40)
    stream = runnel.load(model, stream_axis={"x": 2}).stream()
    stream.restore((data / "stream_v1.state").read_bytes())
    rest = [stream.step({"x": signal[..., time : time + 1]})["y"] for time in range(25, 40)]
    assert_matches({"y": np.concatenate(rest)}, {"y": reference(model, {"x": signal})["y"][25:]})
