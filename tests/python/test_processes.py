"""Models in other processes: pickled, inherited through fork, and on a Dask cluster."""

import copy
import csv
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile

import runnel
import sample_files
from bench.cases import find_cases
from graphs import Graph, accumulator, assert_matches, reference
from onnx_graphs import normal

FEED = {"x": normal(1, 8), "h": normal(1, 1, 16)}


def through_pickle(value):
    return pickle.loads(pickle.dumps(value))


def assert_equal(actual, expected):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_array_equal(actual[name], expected[name], strict=True)


def test_a_copy_keeps_its_options_and_takes_the_originals_state():
    shapes = {"x": [2, 3], "sum": [2, 3]}
    gain = np.array(2, np.float32)
    model = runnel.load(
        accumulator(), shapes=shapes, constants={"gain": gain}, state={"sum": "sum_out"}
    )
    # What the caller does to its arguments afterwards changes nothing.
    shapes["x"][0] = gain[...] = 5
    x = normal(2, 3)
    stream = model.stream()
    stream.step({"x": x})
    for twin in through_pickle(model), copy.deepcopy(model):
        assert (twin.metadata, twin.provenance) == (model.metadata, model.provenance)
        other = twin.stream()
        other.restore(stream.save())
        assert_equal(other.step({"x": x}), {"y": 4 * x})


def test_a_streamed_model_with_small_weights():
    options = {"stream_axis": {"input": -1}, "chunk": 4, "weights": "f16", "threads": 2}
    model = runnel.load(sample_files.causal_convolutions(), **options)
    signal = {"input": normal(1, 1, 32)}
    assert_equal(through_pickle(model).stream().run(signal), model.stream().run(signal))


def test_a_pickle_needs_none_of_the_files(tmp_path):
    content = sample_files.step_model()
    path = tmp_path / "model.onnx"
    onnx.save(onnx.load_from_string(content), path, save_as_external_data=True, size_threshold=256)
    session = runnel.InferenceSession(path)
    for file in tmp_path.iterdir():
        file.unlink()
    assert_matches(through_pickle(session).model.run(FEED), reference(content, FEED))


def test_a_quantised_model(pytestconfig):
    model = runnel.load(pytestconfig.rootpath / "tests/data/lstm_quantised_v1.onnx")
    feed = {info.name: normal(*info.shape) for info in model.inputs}
    assert_equal(through_pickle(model).run(feed), model.run(feed))


def test_trained_models_with_branches_loops_and_variables(models):
    for case in find_cases(models / "real"):
        model = runnel.load(case.model, **case.options)
        feed = case.variable_inputs
        assert_equal(through_pickle(model).run(feed), model.run(feed))
    for path in models.glob("tflite/*/model.tflite"):
        model = runnel.load(path)
        feed = {info.name: (20 * normal(*info.shape)).astype(info.dtype) for info in model.inputs}
        first, second = model.stream(), through_pickle(model).stream()
        first.step(feed)
        second.restore(first.save())
        assert_equal(second.step(feed), first.step(feed))


def test_a_built_model_with_state_and_a_function():
    layers = [
        runnel.layers.GRU(normal(3, 15), normal(5, 15), stateful=True),
        runnel.layers.Lambda(np.sin),
    ]
    model = runnel.Sequential((2, 3), layers).build()
    first, second = model.stream(), through_pickle(model).stream()
    feed = {info.name: normal(*info.shape) for info in first.inputs}
    first.step(feed)
    second.restore(first.save())
    assert_equal(second.step(feed), first.step(feed))


def test_errors_pickle_too():
    assert type(through_pickle(runnel.UnsupportedError("why"))) is runnel.UnsupportedError


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing(method):
    model = runnel.load(sample_files.step_model())
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert_equal(pool.apply_async(model.run, [FEED]).get(120), model.run(FEED))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fork_while_another_thread_compiles_and_runs(threads):
    graph = Graph()
    x = graph.input("x", graph.random(1, 256), [None, 256])
    for _ in range(8):
        x = graph.node("Tanh", graph.node("MatMul", x, graph.random(256, 256, scale=0.06)))
    model = runnel.load(graph.model(x), threads=threads)
    rows = normal(100, 256)
    expected = model.run({"x": rows})[x]
    is_over = threading.Event()

    def keep_busy():
        while not is_over.is_set():
            # More shapes than the model keeps plans for.
            for count in range(1, 30):
                model.run({"x": rows[:count]})

    thread = threading.Thread(target=keep_busy)
    thread.start()
    try:
        for _ in range(20):
            if (child := os.fork()) == 0:
                status = 1
                try:
                    signal.alarm(60)
                    result = model.run({"x": rows[:99]})[x]
                    status = int(not np.allclose(result, expected[:99], atol=1e-5))
                    del model
                finally:
                    os._exit(status)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        is_over.set()
        thread.join()


DAEMON = """
import sys, threading, time, numpy as np, runnel
from runnel import layers
layer = layers.Lambda(np.sin) if sys.argv[1] == "lambda" else layers.Dense(np.ones((4, 4)))
model = runnel.Sequential((4,), [layer]).build()
def serve():
    stream, feed = model.stream(), {"input": np.ones((1, 4), np.float32)}
    while True:
        stream.step(feed), model.run(feed)
for _ in range(3):
    threading.Thread(target=serve, daemon=True).start()
time.sleep(0.05)
"""


@pytest.mark.parametrize("layer", ["dense", "lambda"])
def test_python_exits_while_daemon_threads_step(layer):
    assert subprocess.run([sys.executable, "-c", DAEMON, layer], timeout=60).returncode == 0


def test_batch_scoring_on_a_local_cluster(tmp_path):
    (tmp_path / "vad.onnx").write_bytes(sample_files.loudness_detector())
    (folder := tmp_path / "enregistrements d'été" / "inner").mkdir(parents=True)
    # Name, rate, channels, and seconds of tone and then of silence.
    recordings = [("a b.wav", 16000, 1, 1, 2), ("é.flac", 44100, 2, 33, 3)]
    for name, rate, channels, loud, quiet in recordings:
        time = np.arange((loud + quiet) * rate) / rate
        tone = 0.3 * np.sin(2 * np.pi * 440 * time) * (time < loud)
        soundfile.write(folder / name, np.tile(tone[:, None], channels), rate)
    (folder / "broken.wav").write_text("not audio")

    script = Path(__file__).parents[2] / "examples" / "batch_scoring" / "score.py"
    command = [sys.executable, script, "vad.onnx", folder.parent, "--workers", "2"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout[:13]) == (1, "scored 2 of 3"), result.stderr
    with (tmp_path / "scores.csv").open(encoding="utf-8") as file:
        rows = {row["file"]: row for row in csv.DictReader(file)}
    assert "not recognised" in rows["inner/broken.wav"]["error"]
    for name, _, _, loud, quiet in recordings:
        row = rows[f"inner/{name}"]
        assert float(row["seconds"]) == loud + quiet
        assert float(row["speech_seconds"]) == pytest.approx(loud, abs=0.04)
