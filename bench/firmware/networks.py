"""What runs on the boards: trained models from $RUNNEL_MODELS, and small ones made here."""

import wave
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

import runnel
from bench.cases import Arrays, load_case
from bench.layers import Layer
from bench.litert import noise

# Enough for a stream's state to be both written and read.
STREAMED_STEPS = 3

Loaded = tuple[runnel.Model, list[Arrays]]

CONVOLUTIONS = """
<ir_version: 8, opset_import: ["": 17]>
convolutions (float[1, 3, 20, 20] x) => (float[1, 10] y) {
    first = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(x, w_first)
    image = Relu(first)
    depthwise = Conv<pads = [1, 1, 1, 1], group = 32>(image, w_depthwise)
    rectified = Relu(depthwise)
    pointwise = Conv(rectified, w_pointwise)
    residual = Add(pointwise, image)
    last = Conv<pads = [1, 1, 1, 1]>(residual, w_last)
    pooled = GlobalAveragePool(last)
    flat = Flatten(pooled)
    scores = Gemm<transB = 1>(flat, w_dense)
    y = Softmax(scores)
}"""
CONVOLUTION_WEIGHTS = {
    "w_first": (32, 3, 3, 3),
    "w_depthwise": (32, 1, 3, 3),
    "w_pointwise": (32, 32, 1, 1),
    "w_last": (16, 32, 3, 3),
    "w_dense": (10, 16),
}


@dataclass(frozen=True)
class Network:
    name: str
    load: Callable[[], Loaded]
    keeps_dead_channels: bool = False


def on_noise(model: runnel.Model, steps: int = 1) -> Loaded:
    rng = np.random.default_rng(0)
    shapes = {each.name: (np.array(each.shape), each.dtype) for each in model.stream().inputs}
    frames = [{name: noise(rng, *form) for name, form in shapes.items()} for _ in range(steps)]
    return model, frames


def quantised_on_noise(source: bytes) -> Loaded:
    model, frames = on_noise(runnel.load(source), steps=8)
    samples = {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}
    return on_noise(runnel.load(runnel.quantize(model, samples, min_snr_db=0).onnx))


def convolutions() -> bytes:
    model, rng = onnx.parser.parse_model(CONVOLUTIONS), np.random.default_rng(0)
    for name, shape in CONVOLUTION_WEIGHTS.items():
        weights = rng.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights.astype("f"), name))
    serialised: bytes = model.SerializeToString()
    return serialised


def recurrent(op: str) -> bytes:
    layer = Layer(op, units=48, features=24, steps=10, batch=1)
    return layer.model(layer.weights(np.random.default_rng(0)))


def made_networks() -> list[Network]:
    return [
        Network("random_cnn_int8", lambda: quantised_on_noise(convolutions())),
        Network("random_lstm_int8", lambda: quantised_on_noise(recurrent("LSTM"))),
        Network("random_gru_int8", lambda: quantised_on_noise(recurrent("GRU"))),
        Network("random_gru_float", lambda: on_noise(runnel.load(recurrent("GRU")))),
    ]


def tflite(models: Path, name: str, steps: int = 1) -> Loaded:
    return on_noise(runnel.load(models / "tflite" / name / "model.tflite"), steps)


def digits(models: Path, name: str, integer_io: bool) -> Loaded:
    folder = models / "digits"
    calibration = np.load(folder / "calibration.npz")
    quantised = runnel.quantize(folder / f"{name}.onnx", calibration, integer_io=integer_io)
    model = runnel.load(quantised.onnx)
    word = calibration["features"][:1].astype(np.float32)
    return on_noise(model) if integer_io else (model, [{"features": word}])


def windows(path: Path, length: int, hop: int) -> NDArray[np.float64]:
    """The frames of a 16-bit clip, as a stream that starts in silence sees them."""
    with wave.open(str(path)) as clip:
        samples = np.frombuffer(clip.readframes(clip.getnframes()), np.int16) / 32768
    return sliding_window_view(np.pad(samples, (length - hop, 0)), length)[::hop]


def dtln_magnitudes(path: Path) -> NDArray[np.float32]:
    return np.abs(np.fft.rfft(windows(path, 512, 128)))[:, None].astype(np.float32)


def dtln(models: Path) -> Loaded:
    """Clipping by `kl` lets every layer be integer."""
    case = load_case(models / "real" / "dtln_1")
    clips = sorted((models / "audio").glob("*.wav"))
    spectra = np.concatenate([dtln_magnitudes(clip) for clip in clips])
    quantised = runnel.quantize(case.model, {"input_2": spectra}, method="kl", **case.options)
    frames = [{"input_2": each[None]} for each in spectra[len(spectra) // 2 :][:STREAMED_STEPS]]
    return runnel.load(quantised.onnx, **case.options), frames


def trained_networks(models: Path) -> list[Network]:
    mlperf = [f"mlperf_{task}_int8" for task in ("kws", "vww", "resnet", "ad")]
    return [
        *(Network(name, partial(tflite, models, name)) for name in mlperf),
        Network("mlperf_vww_int8, every filter", partial(tflite, models, "mlperf_vww_int8"), True),
        *(
            Network(f"digits_{cell}{ending}", partial(digits, models, cell, integer_io))
            for cell in ("lstm", "gru")
            for ending, integer_io in (("", True), (", float input", False))
        ),
        *(
            Network(name, partial(tflite, models, name, STREAMED_STEPS))
            for name in ("mww_alexa", "mww_okay_nabu")
        ),
        Network("dtln_1_int8", partial(dtln, models)),
    ]


def all_networks(models: Path | None) -> list[Network]:
    return (trained_networks(models) if models else []) + made_networks()
