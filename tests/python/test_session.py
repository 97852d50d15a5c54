"""Each script runs with `runnel` and with `onnxruntime` as its module, and must see the same."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
import soundfile

import runnel
from graphs import Graph, accumulator
from onnx_graphs import assert_same, normal

FEED = {"x": normal(2, 3), "sum": normal(2, 3, seed=1), "gain": np.array(3, np.float32)}


def on_both(script):
    return script(runnel), script(onnxruntime)


@pytest.mark.parametrize("names", [None, [], ["sum_out"], ["sum_out", "y"]])
def test_runs(names, tmp_path):
    (path := tmp_path / "model.onnx").write_bytes(accumulator())

    def script(ort):
        options = ort.SessionOptions()
        options.intra_op_num_threads = 2
        options.inter_op_num_threads = 1
        options.log_severity_level = 3
        options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        assert "CPUExecutionProvider" in ort.get_available_providers()
        session = ort.InferenceSession(path, options, providers=[("CPUExecutionProvider", {})])
        assert session.get_providers() == ["CPUExecutionProvider"]
        return session.run(output_names=names, input_feed=FEED, run_options=ort.RunOptions())

    assert_same(*on_both(script))


@pytest.mark.parametrize("dtype", ["float32", "float64", "float16", "int64", "uint8", "bool"])
@pytest.mark.parametrize("batch", [None, 5])
def test_describes_inputs_and_outputs(dtype, batch):
    graph = Graph()
    graph.input("x", np.zeros(1, dtype), ["batch", "time", 3])
    graph.input("unused", np.zeros(1, dtype), [None])
    model = graph.model(graph.node("Transpose", "x"))

    def script(ort):
        options = ort.SessionOptions()
        if batch:
            options.add_free_dimension_override_by_name("batch", batch)
        session = ort.InferenceSession(model, options, ["CPUExecutionProvider"])
        return [(x.name, x.type, x.shape) for x in session.get_inputs() + session.get_outputs()]

    ours, theirs = on_both(script)
    assert ours == theirs


@pytest.mark.parametrize("is_described", [False, True])
def test_metadata(is_described):
    model = onnx.load_from_string(accumulator())
    if is_described:
        model.producer_name, model.domain, model.model_version = "maker", "org.example", 7
        model.doc_string, model.graph.doc_string = "of the model", "of the graph"
    fields = [name for name in dir(onnxruntime.ModelMetadata) if not name.startswith("_")]

    def script(ort):
        session = ort.InferenceSession(model.SerializeToString(), None, ["CPUExecutionProvider"])
        return {name: getattr(session.get_modelmeta(), name) for name in fields}

    ours, theirs = on_both(script)
    assert ours == theirs


def test_every_session_option_exists_with_its_default():
    ours, theirs = on_both(lambda ort: ort.SessionOptions())
    for name in dir(theirs):
        if not name.startswith("_") and not callable(value := getattr(theirs, name)):
            assert getattr(ours, name) == getattr(value, "value", value), name
    with pytest.raises(AttributeError):
        ours.intra_op_threads = 1


def test_bound_values():
    def script(ort):
        session = ort.InferenceSession(accumulator(), providers=["CPUExecutionProvider"])
        values = {name: ort.OrtValue.ortvalue_from_numpy(x.copy()) for name, x in FEED.items()}
        binding = session.io_binding()
        for name, value in values.items():
            binding.bind_ortvalue_input(name, value)
        place = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
        binding.bind_ortvalue_output("sum_out", place)
        binding.bind_output("y")
        values["x"].update_inplace(normal(2, 3, seed=2))
        session.run_with_iobinding(binding)
        (y,) = session.run_with_ort_values(["y"], values)
        return [*binding.copy_outputs_to_cpu(), place.numpy(), y.numpy()]

    assert_same(*on_both(script))


def test_another_provider_falls_back_with_a_warning():
    with pytest.warns(UserWarning, match="CUDAExecutionProvider is not available"):
        session = runnel.InferenceSession(accumulator(), providers=["CUDAExecutionProvider"])
    assert session.get_providers() == ["CPUExecutionProvider"]


def test_an_unknown_output_is_named():
    with pytest.raises(runnel.Error, match="no output 'z'"):
        runnel.InferenceSession(accumulator()).run(["z"], FEED)


def test_threads_share_a_session():
    session = runnel.InferenceSession(accumulator())

    def call(index):
        x = normal(1 + index % 20, 3, seed=index)
        assert_same(session.run(["y"], {**FEED, "x": x, "sum": x}), [6 * x])

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(call, range(400)))


def test_a_run_lets_other_threads_work():
    graph = Graph()
    x = graph.input("x", graph.random(512, 512))
    session = runnel.InferenceSession(graph.model(graph.node("MatMul", x, x)))
    has_started = threading.Event()
    has_worked = []

    def work():
        has_started.wait()
        has_worked.append(True)

    # With this interval, a thread runs only while the others give up the lock themselves.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        threading.Thread(target=work).start()
        has_started.set()
        assert any(session.run(None, graph.feed) and has_worked for _ in range(500))
    finally:
        sys.setswitchinterval(interval)


@pytest.mark.parametrize("rate", [8000, 16000])
@pytest.mark.parametrize("opset", [15, 16])
def test_sileros_own_wrapper_finds_the_same_speech(models, monkeypatch, rate, opset):
    silero = pytest.importorskip("silero_vad", reason="it needs silero-vad, and so PyTorch")
    if (rate, opset) == (8000, 15):
        return pytest.skip("that model is for 16 kHz only")
    clips = [soundfile.read(path, dtype="float32")[0] for path in models.glob("audio/*.wav")]

    def script(ort):
        monkeypatch.setitem(sys.modules, "onnxruntime", ort)
        vad = silero.load_silero_vad(onnx=True, opset_version=opset)
        assert isinstance(vad.session, ort.InferenceSession)
        find = silero.get_speech_timestamps
        return [find(clip[:: 16000 // rate].copy(), vad, sampling_rate=rate) for clip in clips]

    ours, theirs = on_both(script)
    assert all(theirs)
    assert ours == theirs
