"""`evaluate`'s figures against the same figures worked out with NumPy."""

import numpy as np
import pytest

import runnel
from graphs import Graph, identity, reference_session
from quantising import (
    cell_weights,
    noise_for,
    one_step,
    perceptron,
    reference_stream,
    run_each,
    snr_db,
    streamed,
)

GRAPH, MODEL = perceptron()
DATA = noise_for(GRAPH, 300)
SCORES = run_each(reference_session(MODEL), DATA)[:, 0]
LABELS = (SCORES + np.random.default_rng(2).standard_normal(SCORES.shape)).argmax(1)
LABELLED = DATA | {"labels": LABELS}


def test_top_k_and_confusion_matrix():
    found = runnel.evaluate(MODEL, LABELLED, top_k=3)
    places = (np.argsort(-SCORES) == LABELS[:, None]).argmax(1)
    assert found.accuracy.top_k == [np.mean(places < k) for k in [1, 2, 3]]
    confusion = np.zeros((5, 5), int)
    np.add.at(confusion, (LABELS, SCORES.argmax(1)), 1)
    assert found.accuracy.confusion == confusion.tolist()
    assert (found.samples, found.agreement, found.layers) == (300, None, [])


def test_one_score_for_each_frame_is_a_probability():
    data = {"x": [[[0.1], [0.9], [0.6]]], "labels": [[0, 1, 0]]}
    found = runnel.evaluate(identity(np.zeros((1, 3, 1), np.float32)), data)
    assert found.accuracy.confusion == [[1, 1], [0, 1]]


def test_error_and_saturation_of_each_layer_worst_first():
    quantised = runnel.quantize(MODEL, {"x": 0.5 * DATA["x"]}).onnx
    found = runnel.evaluate(quantised, LABELLED, against=MODEL)
    actual = run_each(runnel.load(quantised).run, DATA)[:, 0]
    (output,) = found.outputs
    assert output.snr_db == pytest.approx(snr_db(actual, SCORES), abs=0.01)
    assert output.max_error == pytest.approx(np.abs(actual - SCORES).max(), rel=1e-4)
    assert found.agreement == np.mean(actual.argmax(1) == SCORES.argmax(1))
    assert found.against_accuracy.top_k[0] == np.mean(SCORES.argmax(1) == LABELS)

    ratios = [layer.snr_db for layer in found.layers]
    assert ratios == sorted(ratios)
    layers = {layer.tensor: layer for layer in found.layers}
    assert {name: layer.op for name, layer in layers.items()} == {
        "x": "",
        "Relu_2": "Relu",
        "y": "Add",
    }
    assert layers["y"].snr_db == pytest.approx(output.snr_db)
    outside = (DATA["x"] < DATA["x"].min() / 2) | (DATA["x"] > DATA["x"].max() / 2)
    assert layers["x"].saturated == pytest.approx(outside.mean(), rel=0.1)


def test_integer_io_model_takes_the_same_data():
    plain, integer = (runnel.quantize(MODEL, DATA, integer_io=each).onnx for each in [False, True])
    assert repr(runnel.evaluate(integer, LABELLED, against=MODEL)) == repr(
        runnel.evaluate(plain, LABELLED, against=MODEL)
    )


def test_integer_ports_are_found_behind_reshapes():
    g, form = Graph(), (np.float32(0.05), np.int8(3))
    flat = g.node("Flatten", g.input("x", np.zeros((1, 12), np.int8)))
    rounded = g.node("QuantizeLinear", g.node("DequantizeLinear", flat, *form), *form)
    model = g.model(g.node("Flatten", rounded, outputs="y"))
    (output,) = runnel.evaluate(model, DATA, against=identity(DATA["x"][0])).outputs
    assert output.max_error == pytest.approx(0.025, rel=0.01)


def test_two_float_models_are_compared_by_their_tensors_names():
    found = runnel.evaluate(MODEL, DATA, against=runnel.load(MODEL))
    assert [(layer.snr_db, layer.max_error) for layer in found.layers] == [(np.inf, 0)] * 5


def test_drift_along_a_stream():
    model, state = one_step("GRU")
    signal = Graph().random(200, 1, 1, 8) * np.linspace(0.5, 3, 200, dtype=np.float32).reshape(
        -1, 1, 1, 1
    )
    quantised = runnel.quantize(model, {"x": signal[:50]}, state=state).onnx
    actual, expected = (
        streamed(quantised, state, signal),
        reference_stream(model, state, signal)["y"],
    )
    parts = [snr_db(actual[part], expected[part]) for part in np.split(np.arange(200), 10)]
    found = runnel.evaluate(quantised, {"x": signal}, against=model, state=state)
    assert found.drift_db == pytest.approx(parts, abs=0.01)


def test_samples_along_a_stream_axis_are_one_stream():
    g = Graph()
    x = g.input("x", g.random(20, 1, 8), ["time", 1, 8])
    model = g.model(g.node("LSTM", x, *cell_weights(g, "LSTM", 8, 16), hidden_size=16, outputs="y"))
    data = noise_for(g, 10)
    quantised = runnel.quantize(model, data, stream_axis={"x": 0}).onnx
    joined = {"x": np.concatenate(data["x"])}
    actual, expected = (
        runnel.load(quantised).run(joined)["y"],
        reference_session(model)(joined)["y"],
    )
    parts = [snr_db(actual[part], expected[part]) for part in np.split(np.arange(200), 10)]
    found = runnel.evaluate(quantised, data, against=model, stream_axis={"x": 0})
    assert found.drift_db == pytest.approx(parts, abs=0.01)


def test_streamed_inputs_of_two_rates_in_chunks_shorter_than_a_window():
    def build(gain):
        g = Graph()
        slow = g.input("a", g.random(1, 1, 1), [1, 1, 8])
        fast = g.input("b", g.random(1, 1, 2), [1, 1, 16])
        total = g.node("Add", slow, g.node("AveragePool", fast, kernel_shape=[2], strides=[2]))
        g.node("Conv", total, np.float32([[[gain] * 3]]), outputs="y")
        return g.model("y"), noise_for(g, 50)

    (model, data), (other, _) = build(1.1), build(1)
    found = runnel.evaluate(model, data, against=other, stream_axis={"a": 2, "b": 2})
    assert found.drift_db == pytest.approx([20] * 10, abs=0.01)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA, {}, "nothing to measure"),
        (DATA | {"labels": LABELS[:7]}, {}, r'array "labels" has shape \[7\]'),
        (DATA | {"labels": LABELS + 1}, {}, "holds 5, but the classes are 0 to 4"),
        (DATA | {"labels": LABELS + 0.5}, {}, "which is no int64"),
        (LABELLED, {"top_k": 0}, "top-k is 0"),
        (LABELLED, {"output": "z"}, 'there is no output "z"'),
        (DATA, {"against": identity(DATA["x"][0])}, r"\[1, 5\], but \[1, 12\] in the other"),
        (DATA, {"against": identity(DATA["x"][0], output="z")}, 'other model has no output "y"'),
    ],
)
def test_bad_request_is_refused_by_name(data, options, message):
    with pytest.raises(runnel.Error, match=message):
        runnel.evaluate(MODEL, data, **options)


def test_command(cli):
    np.savez("data.npz", **LABELLED)
    quantised = runnel.quantize(MODEL, DATA).onnx
    command = ["evaluate", cli.file("q.onnx", quantised), "--data", "data.npz"]
    command += ["--against", cli.file("float.onnx", MODEL), "--top-k", 2]
    expected = runnel.evaluate(quantised, LABELLED, against=MODEL, top_k=2)
    report = cli.json(*command)
    assert report["accuracy"]["confusion"] == expected.accuracy.confusion
    assert [each["snr_db"] for each in report["layers"]] == [
        each.snr_db for each in expected.layers
    ]
    printed = cli(*command)
    assert f"top-2: {expected.accuracy.top_k[1]:.2%} against" in printed
    assert f"output y: {expected.outputs[0].snr_db:.1f} dB" in printed
