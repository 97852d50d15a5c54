"""`runnel run` on audio files."""

import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from graphs import Graph, accumulator, assert_matches, identity, reference_session

RATE = 16000


def tone(rate, seconds=0.5):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(int(rate * seconds)) / rate)).astype("float32")


def frames_of(samples, size, hop):
    padded = np.pad(samples, (size - hop, -len(samples) % hop))
    return np.lib.stride_tricks.sliding_window_view(padded, size)[::hop, None]


@pytest.fixture
def echo(cli):
    soundfile.write("tone.wav", tone(RATE), RATE, "FLOAT")
    return cli.file("echo.onnx", identity(np.zeros((1, 96), np.float32)))


@pytest.mark.parametrize("hop", [96, 37, 1])
def test_a_frame_starts_with_the_samples_before_its_hop(cli, echo, hop):
    cli("run", echo, "-i", "x=tone.wav", "--hop", hop, "-o", "out.npz")
    np.testing.assert_array_equal(
        np.load("out.npz")["y"], frames_of(tone(RATE), 96, hop), strict=True
    )


@pytest.mark.parametrize(
    ("name", "subtype", "rate", "error"),
    [
        ("a.wav", "PCM_16", 16000, 1e-4),
        ("a.wav", "PCM_24", 44100, 1e-3),
        ("a.wav", "ULAW", 8000, 0.03),
        ("a.flac", "PCM_16", 48000, 1e-3),
        ("a.aiff", "PCM_32", 22050, 1e-3),
        ("a.ogg", "VORBIS", 32000, 0.03),
    ],
)
def test_any_format_and_rate_in_stereo(cli, echo, name, subtype, rate, error):
    soundfile.write(name, np.outer(tone(rate), [1.5, 0.5]), rate, subtype)
    cli("run", echo, "-i", name, "--rate", RATE, "-o", "out.wav")
    samples, written_rate = soundfile.read("out.wav")
    assert (written_rate, len(samples)) == (RATE, len(tone(RATE)))
    # The resampler rings where the tone starts and stops.
    np.testing.assert_allclose(samples[200:-200], tone(RATE)[200:-200], atol=error)


def test_state_runs_across_frames_and_arrays_stay_fixed(cli, echo):
    np.save("gain.npy", 2.0)
    command = ["run", cli.file("adder.onnx", accumulator()), "-i", "x=tone.wav", "gain=gain.npy"]
    report = cli.json(*command, "--shape", "x=1,3", "--shape", "sum=1,3", "--state", "sum=sum_out")
    expected = 2 * np.cumsum(frames_of(tone(RATE), 3, 3), axis=0)
    np.testing.assert_array_equal(np.float32(report["outputs"]["y"]), expected)
    assert (report["rate"], report["hop"], report["frames"]) == (RATE, 3, len(expected))


def test_two_files_run_until_the_longer_ends(cli, echo):
    graph = Graph()
    near, far = (graph.input(name, graph.random(50)) for name in ("near", "far"))
    model = cli.file("m.onnx", graph.model(graph.node("Sub", near, far)))
    soundfile.write("short.wav", tone(RATE)[:1000], RATE, "FLOAT")
    cli("run", model, "-i", "near=tone.wav", "-i", "far=short.wav", "-o", "out.wav")
    expected = np.concatenate([np.zeros(1000), tone(RATE)[1000:]])
    np.testing.assert_array_equal(soundfile.read("out.wav")[0], expected)


def test_prints_a_row_for_each_frame(cli, echo):
    lines = cli("run", echo, "-i", "tone.wav").splitlines()
    assert len(lines) == 1 + 84 + 1
    start, first_sample = map(float, lines[2].split()[:2])
    assert (start, first_sample) == pytest.approx((96 / RATE, tone(RATE)[96]), abs=1e-5)


def test_long_audio_runs_in_less_memory_than_it_fills(cli, echo):
    limit = 16 << 20
    soundfile.write("long.wav", np.zeros(limit // 2, np.int16), RATE)
    subprocess.run(
        [cli.program, "run", echo, "-i", "long.wav", "-o", "out.npz"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
        check=True,
    )
    assert np.load("out.npz")["y"].nbytes >= 2 * limit


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("echo.onnx -i tone.wav --hop 97", "hop of 97"),
        ("echo.onnx -i tone.wav --hop 48 -o out.wav", "not audio"),
        ("echo.onnx -i tone.wav --rate 1", "resample"),
        ("echo.onnx -i empty.wav", "no samples"),
        ("echo.onnx -i header.wav", "header.wav"),
        ("echo.onnx -i absent.wav", "absent.wav"),
        ("open.onnx -i tone.wav", "--shape x="),
        ("open.onnx -i tone.wav --shape x=2,96", "one row"),
    ],
)
def test_bad_audio_is_refused(cli, echo, arguments, cause):
    cli.file("open.onnx", identity(np.float32(0), ["batch", "samples"]))
    cli.file("header.wav", Path("tone.wav").read_bytes()[:20])
    soundfile.write("empty.wav", np.zeros(0), RATE)
    before = set(Path().iterdir())
    assert cause in cli("run", *arguments.split(), status=1)
    assert set(Path().iterdir()) == before


def test_silero_gives_onnx_runtimes_probabilities(models, cli):
    model, clip = models / "real/silero_vad/model.onnx", models / "audio/noisy_0119.wav"
    options = "--rate 16000 --hop 512 --shape input=1,576 --shape state=2,1,128 --const sr=16000"
    options += " --state state=stateN -o out.npz"
    cli("run", model, "-i", f"input={clip}", *options.split())

    run, state, expected = reference_session(model), np.zeros((2, 1, 128), np.float32), []
    for frame in frames_of(soundfile.read(clip, dtype="float32")[0], 576, 512):
        outputs = run({"input": frame, "state": state, "sr": np.array(16000)})
        state = outputs["stateN"]
        expected.append(outputs["output"])
    assert_matches(dict(np.load("out.npz")), {"output": np.stack(expected)})


def test_progress_shows_on_a_terminal(cli, echo):
    screen, terminal = os.openpty()
    subprocess.run(
        [cli.program, "run", echo, "tone.wav", "-o", "y.npy"], stderr=terminal, check=True
    )
    os.close(terminal)
    assert b"running: 50%" in os.read(screen, 4096)
    os.close(screen)


def test_an_interrupted_write_leaves_the_old_output_and_nothing_else(cli, echo):
    soundfile.write("tone.wav", tone(RATE, 600), RATE)
    old = Path(cli.file("é y.json", b"old"))
    before = set(Path().iterdir())
    with subprocess.Popen([cli.program, "run", echo, "tone.wav", "-o", old]) as process:
        while process.poll() is None and set(Path().iterdir()) == before:
            time.sleep(0.001)
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert set(Path().iterdir()) == before
    assert old.read_bytes() == b"old"
