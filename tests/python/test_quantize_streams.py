"""Quantised recurrent layers over long streams, and the file format that holds their settings."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import runnel
from graphs import Graph, reference_session
from quantising import (
    conversions,
    convolution,
    float_steps,
    one_step,
    reference_stream,
    snr_db,
    streamed,
)

DATA_FOLDER = Path(__file__).parents[1] / "data"


def frames(count, features=8, seed=0):
    return np.random.default_rng(seed).standard_normal((count, 1, 1, features), np.float32)


def test_gru_weights_shrink_about_fourfold():
    model, state = one_step("GRU", features=128, hidden=128)
    quantised = runnel.quantize(model, {"x": frames(50, 128)}, state=state).onnx
    assert len(model) / len(quantised) > 3.6
    before, after = (
        runnel.load(each, state=state).stream().summary() for each in [model, quantised]
    )
    assert before.constant_bytes / after.constant_bytes > 3.6


def test_slow_gru_with_an_outlier_weight_neither_decays_nor_drifts():
    def slow(weights, recurrence, bias):
        weights[0, :16] *= 0.1
        recurrence[0, :16] *= 0.1
        bias[0, :16], bias[0, 48:64] = np.log(99), 0
        recurrence[0, 40, 3] = 8

    model, state = one_step("GRU", adjust=slow, linear_before_reset=1)
    quantised = runnel.quantize(model, {"x": frames(2000, seed=1)}, state=state).onnx
    signal = frames(10_000)
    actual, expected = (
        streamed(quantised, state, signal),
        reference_stream(model, state, signal)["y"],
    )
    for part in np.split(np.arange(10_000), 10):
        assert snr_db(actual[part], expected[part]) > 33
        assert np.linalg.norm(actual[part]) == pytest.approx(
            np.linalg.norm(expected[part]), rel=0.01
        )


@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_one_step_model_is_calibrated_along_the_stream(op):
    model, state = one_step(op)
    signal = 0.1 * frames(300) + 0.5
    quantised = runnel.quantize(model, {"x": signal}, state=state).onnx
    expected = reference_stream(model, state, signal)["y"]
    assert conversions(quantised)["y_float"][0] == pytest.approx(np.ptp(expected) / 255, rel=1e-4)
    assert snr_db(streamed(quantised, state, signal), expected) > 33
    assert not float_steps(quantised, state=state)
    assert runnel.load(quantised, state=state).stream().summary().state_bytes == 2 * 16 * len(state)

    restarted = runnel.quantize(model, {"x": signal, "reset": np.ones(300)}, state=state).onnx
    run, zeros = reference_session(model), dict.fromkeys(state, 0 * expected[0, 0])
    firsts = [run({"x": frame, **zeros})["y"] for frame in signal]
    assert conversions(restarted)["y_float"][0] == pytest.approx(np.ptp(firsts) / 255, rel=1e-4)


def test_cache_shares_a_scale_in_and_out_and_stays_int8():
    g = Graph()
    x = g.node("Relu", convolution(g, g.input("x", g.random(1, 4, 1)), 4, 6, 1))
    window = g.node("Concat", g.input("cache", g.random(1, 6, 3)), x, axis=2)
    g.node("Slice", window, [1], [4], [2], outputs="cache_out")
    model = g.model(convolution(g, window, 6, 5, 4, outputs="y"), "cache_out")
    state, signal = {"cache": "cache_out"}, g.random(200, 1, 4, 1)
    quantised = runnel.quantize(model, {"x": signal}, state=state).onnx
    forms = conversions(quantised)
    assert forms["cache"] == forms["cache_out_float"]
    assert forms["cache"][1] == -128
    assert runnel.load(quantised, state=state).stream().summary().state_bytes == 18
    assert not float_steps(quantised, state=state)
    actual, expected = (
        streamed(quantised, state, signal),
        reference_stream(model, state, signal)["y"],
    )
    assert snr_db(actual[:3], expected[:3]) > 30
    assert snr_db(actual, expected) > 30


def counting(weights, recurrence, bias):
    """Every gate is open, so each cell adds up a function of its input."""
    recurrence[:] = 0
    weights[0, :48], weights[0, 48:] = 0, 0.25
    bias[:], bias[0, :48] = 0, 12


def test_cell_past_its_calibrated_range_saturates_and_is_counted():
    model, state = one_step("LSTM", adjust=counting)
    swings = np.tile(np.float32([1, -1, -1, 1]).reshape(4, 1, 1, 1), (5, 1, 1, 8))
    quantised = runnel.quantize(model, {"x": swings}, state=state).onnx
    assert (
        runnel.evaluate(quantised, {"x": swings}, against=model, state=state).cells[0].saturated
        == 0
    )
    for sign in [1, -1]:
        signal = np.full((500, 1, 1, 8), sign, np.float32)
        cells = reference_stream(model, state, signal)["c_out"]
        assert (sign * streamed(quantised, state, signal) > 0.7).all()
        (cell,) = runnel.evaluate(quantised, {"x": signal}, against=model, state=state).cells
        assert np.abs(cells).max() > 50 * cell.limit
        assert (cell.saturated, cell.values) == ((np.abs(cells) >= cell.limit).sum(), cells.size)


def test_cell_that_counts_down_again_keeps_its_range():
    model, state = one_step("LSTM", adjust=counting)
    signal = np.ones((200, 1, 1, 8), np.float32)
    signal[50:150] = -1
    result = runnel.quantize(model, {"x": signal}, state=state, min_snr_db=0)
    (cell,) = runnel.evaluate(result.onnx, {"x": signal}, against=model, state=state).cells
    assert (cell.limit > 48, cell.saturated) == (True, 0)


def version_1(**changes):
    """A file from the first release, with changes to its metadata; None removes an entry."""
    model = onnx.load(DATA_FOLDER / "lstm_quantised_v1.onnx")
    metadata = {entry.key: entry.value for entry in model.metadata_props} | changes
    onnx.helper.set_model_props(model, {key: text for key, text in metadata.items() if text})
    return model.SerializeToString()


def cell_kernels(model):
    layers = runnel.load(model).stream().summary().layers
    return [layer.kernel for layer in layers if "recurrent" in layer.kernel]


def test_file_of_format_version_1_still_runs_in_integers():
    model, state, signal = version_1(), {"h": "h_out", "c": "c_out"}, frames(50)
    metadata = runnel.load(model).metadata
    assert metadata == {"runnel.quantisation": "1", "runnel.cell_bits.y_float": "12"}
    assert cell_kernels(model) == ["integer_recurrent"]
    assert snr_db(streamed(model, state, signal), reference_stream(model, state, signal)["y"]) > 35
    assert cell_kernels(version_1(**dict.fromkeys(metadata))) == ["recurrent"]


@pytest.mark.parametrize(
    ("key", "text", "error", "message"),
    [
        ("runnel.quantisation", "2", runnel.UnsupportedError, 'has version "2"'),
        ("runnel.cell_bits.y_float", "16", runnel.Error, "from 0 to 15"),
        ("runnel.cell_bits.y_float", "9x", runnel.Error, '"9x" is not a number'),
        ("runnel.cell_bits.gone", "9", runnel.Error, "no recurrent node has that output"),
    ],
)
def test_bad_metadata_is_refused_by_name(key, text, error, message):
    with pytest.raises(error, match=f"{key}.*{message}"):
        runnel.load(version_1(**{key: text}))


def test_cell_clip_survives_in_the_metadata():
    model, state = one_step("LSTM", adjust=counting, runnel_cell_clip=0.5)
    signal = np.ones((20, 1, 1, 8), np.float32)
    quantised = runnel.quantize(model, {"x": signal}, state=state).onnx
    assert runnel.load(quantised).metadata["runnel.cell_clip.y_float"] == "0.5"
    np.testing.assert_allclose(streamed(quantised, state, signal), np.tanh(0.5), atol=0.005)
    onnx.checker.check_model(quantised)
