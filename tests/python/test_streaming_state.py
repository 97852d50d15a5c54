"""The state of a converted model, whole arrays, and the same from the command line."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import runnel
from graphs import accumulator, assert_matches, reference
from stream_graphs import AXES, frames, joined, step_through, time_graph

HEADER_BYTES = 64


def look_ahead(channels=2, length=24):
    """One frame of look-ahead, then a history of six frames."""
    g = time_graph(1, channels, length)
    ahead = g.node("Conv", "x", g.random(channels, channels, 3), pads=[1, 1])
    g.node("Conv", ahead, g.random(channels, channels, 3), pads=[6, 0], dilations=[3], outputs="y")
    return g.model("y"), g.feed


def test_saved_history_is_the_last_frames_oldest_first():
    g = time_graph(1, 2, 11)
    file = g.model(g.node("Conv", "x", g.random(2, 2, 3), pads=[4, 0], dilations=[2]))
    stream = runnel.load(file, stream_axis=AXES).stream()
    stream.run(g.feed)
    assert stream.save()[HEADER_BYTES:] == g.feed["x"][0, :, -4:].T.tobytes()


def test_saved_state_keeps_the_form_that_every_release_must_open():
    g = time_graph(1, 1, 1)
    weights = np.float32([[[100, 10, 1]]])
    g.node("Conv", "x", weights, pads=[2, 2], dilations=[2], outputs="y")
    stream = runnel.load(g.model("y"), stream_axis=AXES).stream()
    stream.run({"x": np.float32([[[1, 2, 3, 4, 5]]])})
    saved = stream.save()
    # Bytes 16 to 32 are the digest of the file; the next 16, that of the names and shapes.
    assert saved[:16] == b"RNLSTATE" + np.uint64(1).tobytes()
    assert saved[32:48].hex() == "f48349a09daec8598e657d6c6777f9e4"
    assert saved[HEADER_BYTES:] == np.float32([2, 3, 4, 5]).tobytes() + np.int64(0).tobytes()
    stream.reset()
    stream.restore(saved)
    np.testing.assert_equal(stream.flush()["y"], [[[240, 350]]])


@pytest.mark.parametrize("chunk", [1, 2, 8])
@pytest.mark.parametrize("cut", [8, 16])
def test_a_signal_continues_from_its_saved_state(cut, chunk):
    file, feed = look_ahead()
    model = runnel.load(file, stream_axis=AXES, chunk=chunk)
    start, saved = model.stream().run({"x": frames(feed["x"], 2, 0, cut)}, return_state=True)
    stream = runnel.load(file, stream_axis=AXES, chunk=chunk).stream()
    stream.run(feed)
    rest = stream.run({"x": frames(feed["x"], 2, cut)}, initial_state=saved)
    assert_matches(joined(model.timing, [start, rest, stream.flush()]), reference(file, feed))


def test_state_saved_with_another_chunk_is_refused():
    file, _ = look_ahead()
    saved = runnel.load(file, stream_axis=AXES, chunk=2).stream().save()
    with pytest.raises(runnel.Error, match="other options"):
        runnel.load(file, stream_axis=AXES).stream().restore(saved)


def test_a_flush_readies_the_stream_for_another_signal():
    file, feed = look_ahead()
    stream = runnel.load(file, stream_axis=AXES).stream()
    stream.run({"x": np.full_like(feed["x"], np.nan)})
    stream.flush()
    pieces = [*step_through(stream, feed, AXES, 1), stream.flush()]
    assert_matches(
        {"y": np.concatenate([p["y"] for p in pieces], 2)[..., 1:]}, reference(file, feed)
    )


def test_a_whole_array_through_a_model_with_its_own_state():
    model = runnel.load(accumulator((1, 3)), state={"sum": "sum_out"})
    x = np.arange(15, dtype=np.float32).reshape(5, 1, 3)
    outputs, saved = model.stream().run({"x": x, "gain": 2}, return_state=True)
    np.testing.assert_equal(outputs, {"y": 2 * x.cumsum(0)})
    more = model.stream().run({"x": x[:1], "gain": [3]}, initial_state=saved)
    np.testing.assert_equal(more["y"], 3 * (x.sum(0) + x[:1]))
    with pytest.raises(runnel.Error, match='"gain" lasts 2 steps, but input "x" lasts 5'):
        model.stream().run({"x": x, "gain": [1, 2]})
    with pytest.raises(runnel.Error, match="extra first axis"):
        model.stream().run({"x": x[0], "gain": 1})


@pytest.mark.parametrize(
    ("shape", "message"),
    [((1, 2, 7), "7 frames.*chunks of 2"), ((1, 2, 0), "0 frames"), ((1, 3, 4), "has shape")],
)
def test_a_bad_array_is_refused_and_changes_nothing(shape, message):
    file, feed = look_ahead()
    stream = runnel.load(file, stream_axis=AXES, chunk=2).stream()
    _, saved = stream.run(feed, return_state=True)
    with pytest.raises(runnel.Error, match=message):
        stream.run({"x": np.zeros(shape, np.float32)})
    assert stream.save() == saved


FLAGS = ("--stream-axis", "x=2", "--chunk", 4)


def test_the_command_streams_an_array(cli):
    file, feed = look_ahead()
    np.save("x.npy", feed["x"])
    cli("run", cli.file("m.onnx", file), "-i", "x.npy", *FLAGS, "-o", "out.npz")
    assert_matches(dict(np.load("out.npz")), reference(file, feed))


def test_the_command_streams_audio_without_the_delay(cli):
    file, feed = look_ahead(channels=1, length=400)
    soundfile.write("in.wav", feed["x"].ravel(), 8000, "FLOAT")
    cli("run", cli.file("m.onnx", file), "-i", "in.wav", *FLAGS, "-o", "out.wav")
    samples, _ = soundfile.read("out.wav", dtype="float32")
    assert_matches({"y": samples[None, None]}, reference(file, feed))
    assert "--chunk" in cli("run", "m.onnx", "-i", "in.wav", *FLAGS, "--hop", 2, status=2)


def test_inspect_shows_delay_rate_and_state(cli):
    model = cli.file("m.onnx", look_ahead()[0])
    report = cli.json("inspect", model, *FLAGS)
    assert report["timing"] == {"y": {"axis": 2, "delay": 1, "frames": 4, "owed": 1}}
    assert report["state_bytes"] >= (2 + 6) * 2 * 4
    assert "delay" in cli("inspect", model, *FLAGS)
    assert cli.json("bench", model, *FLAGS, "--seconds", 0)["macs"] == report["macs"] == 2 * 4 * 12


def test_export_writes_the_step(cli):
    file, _ = look_ahead()
    cli("export", cli.file("m.onnx", file), *FLAGS, "-o", "step.onnx")
    assert (
        Path("step.onnx").read_bytes() == runnel.load(file, stream_axis=AXES, chunk=4).step_onnx()
    )
    assert "--stream-axis" in cli("export", "m.onnx", "-o", "none.onnx", status=1)
    assert not Path("none.onnx").exists()


def signal_to_distortion(estimate, clean):
    """Scale-invariant, in dB."""
    target = clean * (estimate @ clean) / (clean @ clean)
    return 10 * np.log10((target @ target) / np.sum((estimate - target) ** 2))


def test_the_denoising_example_removes_noise(models, tmp_path):
    script = Path(__file__).parents[2] / "examples/denoise/denoise.py"
    noisy, output = models / "audio/noisy_0119.wav", tmp_path / "clean.wav"
    subprocess.run(
        [sys.executable, script, models / "real/gtcrn/model.onnx", noisy, output], check=True
    )
    clean, _ = soundfile.read(models / "audio/clean_0119.wav")
    assert signal_to_distortion(soundfile.read(output)[0], clean) > 11.7


def classifier():
    cell = runnel.layers.SimpleRNN(np.ones((1, 1)), np.ones((1, 1)), name="y")
    stream = runnel.Sequential((None, 1), [cell]).build(stream_axis={"input": 1}).stream()
    return stream, stream.step({"input": np.ones((1, 1, 1), np.float32)})["y"]


def test_a_flush_gives_the_last_value_after_a_profile():
    stream, last = classifier()
    stream.profile()
    assert stream.flush()["y"] == last != 0


def test_a_flush_shows_nothing_from_before_a_reset():
    stream, _ = classifier()
    stream.reset()
    assert stream.flush()["y"] == 0


def test_a_flush_after_a_restore_is_refused_if_state_is_not_enough():
    stream, _ = classifier()
    stream.restore(stream.save())
    with pytest.raises(runnel.Error, match=r'latest value of "y".*take a step'):
        stream.flush()

    g = time_graph(1, 1, 8)
    ahead = g.node("Conv", "x", g.random(1, 1, 3), pads=[1, 1])
    g.node("Mul", ahead, g.input("gain", g.random(1, 1, 1)), outputs="y")
    stream = runnel.load(g.model("y"), stream_axis=AXES).stream()
    stream.restore(stream.save())
    with pytest.raises(runnel.Error, match='latest value of "gain"'):
        stream.flush()


def test_a_flush_after_a_restore_gives_the_frames_owed():
    file, feed = look_ahead()
    first, second = (runnel.load(file, stream_axis=AXES).stream() for _ in range(2))
    first.run(feed)
    second.restore(first.save())
    np.testing.assert_equal(second.flush(), first.flush())
