"""The log-mel features as ONNX nodes, so that a bundle takes a microphone's samples."""

import numpy as np
import onnx
import speech

NODES = """
front_end (int16[1, {samples}] samples) => (float[1, ?, {bands}] features)
<int64 hop = {{{hop}}}, int64[1] channel_axis = {{2}}, int64[1] complex_axis = {{3}}>
{{
    real = Cast<to = 1>(samples)
    signal = Unsqueeze(real, channel_axis)
    spectrum = STFT(signal, hop, window)
    squares = Mul(spectrum, spectrum)
    power = ReduceSum<keepdims = 0>(squares, complex_axis)
    bands = MatMul(power, filters)
    floored = Add(bands, floor)
    logarithms = Log(floored)
    centred = Sub(logarithms, mean)
    features = Div(centred, deviation)
}}"""


def with_front_end(classifier: bytes) -> bytes:
    """The classifier, with its input `features` computed from int16 `samples`."""
    front = onnx.parser.parse_graph(
        NODES.format(samples=speech.RATE, bands=speech.BANDS, hop=speech.HOP)
    )
    window = np.pad(np.hanning(speech.FRAME), (0, speech.FFT_SIZE - speech.FRAME))
    constants = {
        "window": window / speech.FULL_SCALE,
        "filters": speech.mel_filters(),
        "floor": speech.POWER_FLOOR,
        "mean": speech.MEAN,
        "deviation": speech.DEVIATION,
    }
    for name, value in constants.items():
        front.initializer.append(onnx.numpy_helper.from_array(np.array(value, np.float32), name))
    model = onnx.load_from_string(classifier)
    model.graph.CopyFrom(onnx.compose.merge_graphs(front, model.graph, [("features", "features")]))
    serialised: bytes = model.SerializeToString()
    return serialised
