"""Trained models, quantised with the defaults. With -s these print the figures in the docs."""

import numpy as np
import onnxruntime
import pytest

import runnel
from bench.firmware.networks import dtln_magnitudes, windows
from graphs import reference_session
from quantising import float_steps, snr_db

CLIPS = ["clean_0119", "noisy_0119", "noisy_gtcrn_mix"]


@pytest.mark.parametrize("name", ["gru", "lstm", "conv_gru"])
def test_spoken_digits(models, name):
    model = (models / "digits" / f"{name}.onnx").read_bytes()
    quantised = runnel.quantize(model, np.load(models / "digits" / "calibration.npz")).onnx
    assert not float_steps(quantised)
    assert len(quantised) <= 0.4 * len(model)

    test = dict(np.load(models / "digits" / "test.npz"))
    feeds = [{"features": each[None].astype(np.float32)} for each in test["features"]]
    theirs = onnxruntime.InferenceSession(quantised, providers=["CPUExecutionProvider"])
    runs = [reference_session(model), runnel.load(quantised).run]
    expected, actual = (np.concatenate([run(feed)["logits"] for feed in feeds]) for run in runs)
    elsewhere = np.concatenate([theirs.run(None, feed)[0] for feed in feeds])
    agreements = [np.mean(each.argmax(1) == expected.argmax(1)) for each in [actual, elsewhere]]
    assert min(agreements) >= 0.99
    assert snr_db(actual, expected) >= 32

    # 110 words of 49 frames, with no reset between them.
    words = {"features": test["features"][:110]}
    drift = runnel.evaluate(quantised, words, against=model, stream_axis={"features": 1}).drift_db
    assert np.median(drift) >= 32
    assert np.mean(drift[-3:]) > np.mean(drift[:3]) - 3

    correct = [np.mean(each.argmax(1) == test["labels"]) for each in [expected, actual]]
    print(f"\n{name}: size {len(quantised) / len(model):.1%}, {snr_db(actual, expected):.1f} dB")
    print(f"agreement {np.round(agreements, 3)}, top-1 {np.round(correct, 3)}")
    print(f"along a stream {np.round(drift, 1)}")


def on_clip_left_out(models, name, features, left_out, quantising, **options):
    model = runnel.load(models / "real" / name / "model.onnx", **options)
    clips = {clip: features(models / "audio" / f"{clip}.wav") for clip in CLIPS}
    test, input_name = clips.pop(left_out), model.inputs[0].name
    result = runnel.quantize(
        model, {input_name: np.concatenate(list(clips.values()))}, **quantising
    )
    found = runnel.evaluate(runnel.load(result.onnx, **options), {input_name: test}, against=model)
    print(f"\n{name} {quantising} without {left_out}: {found.outputs[0].snr_db:.1f} dB,", end=" ")
    print(f"agreement {found.agreement:.2%}, {len(result.onnx)} bytes,", end=" ")
    print("in float:", [layer.op for layer in result.float_layers])
    return result, found


@pytest.mark.parametrize("left_out", CLIPS)
def test_silero_decides_as_in_float(models, left_out):
    def frames(path):
        return windows(path, 576, 512)

    options = {"constants": {"sr": 16000}, "state": {"state": "stateN"}}
    result, found = on_clip_left_out(models, "silero_vad", frames, left_out, {}, **options)
    assert found.agreement >= 0.98
    assert "LSTM" not in [layer.op for layer in result.float_layers]


@pytest.mark.parametrize("quantising", [{}, {"method": "kl"}], ids=["defaults", "kl"])
@pytest.mark.parametrize("left_out", CLIPS)
def test_dtln_mask_stays_above_the_floor(models, left_out, quantising):
    state = {"input_3": "tf_op_layer_stack_2"}
    _, found = on_clip_left_out(
        models, "dtln_1", dtln_magnitudes, left_out, quantising, state=state
    )
    assert found.outputs[0].snr_db > 20
