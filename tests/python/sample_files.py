"""The files that the manual's examples name. The models are untrained."""

import numpy as np
import soundfile

from graphs import Graph


def gru(graph, x, features, hidden, initial=None, outputs=("", "last")):
    w, r = (graph.random(1, 3 * hidden, size, scale=size**-0.5) for size in (features, hidden))
    return graph.node(
        "GRU",
        *(x, w, r, graph.random(1, 6 * hidden, scale=0.1), None, initial),
        outputs=list(outputs),
        hidden_size=hidden,
        linear_before_reset=1,
    )[1]


def dense(graph, hidden, size, classes, output):
    rows = graph.node("Squeeze", hidden, np.array([0]))
    return graph.node("MatMul", rows, graph.random(size, classes, scale=0.5), outputs=output)


def step_model():
    graph = Graph()
    x = graph.node("Unsqueeze", graph.input("x", graph.random(1, 8)), np.array([0]))
    hidden = gru(graph, x, 8, 16, graph.input("h", graph.random(1, 1, 16)), ("", "hn"))
    return graph.model(dense(graph, hidden, 16, 4, "y"), "hn")


def classifier():
    graph = Graph()
    x = graph.node("Transpose", graph.input("features", graph.random(1, 49, 40)), perm=[1, 0, 2])
    return graph.model(dense(graph, gru(graph, x, 40, 32), 32, 10, "logits"))


def causal_convolutions():
    graph = Graph()
    x = graph.input("input", graph.random(1, 1, 256), [1, 1, "time"])
    x = graph.node("Tanh", graph.node("Conv", x, graph.random(8, 1, 3), pads=[2, 0]))
    weights = graph.random(1, 8, 3)
    return graph.model(graph.node("Conv", x, weights, dilations=[4], pads=[8, 0], outputs="output"))


def loudness_detector():
    """Silero VAD's ports. Its output is over 0.5 for a frame whose mean magnitude is over 0.05."""
    graph = Graph()
    x = graph.input("input", graph.random(1, 576), [None, None])
    state = graph.input("state", graph.random(2, 1, 128), [2, None, 128])
    graph.input("sr", np.array(16000))
    level = graph.node("ReduceMean", graph.node("Abs", x), np.array([1]))
    graph.node("Sigmoid", graph.node("Sub", level, np.float32(0.05)), outputs="output")
    return graph.model("output", graph.node("Add", state, level, outputs="stateN"))


def write_all(folder):
    rng = np.random.default_rng(0)
    (folder / "model.onnx").write_bytes(step_model())
    (folder / "gru.onnx").write_bytes(classifier())
    (folder / "tcn.onnx").write_bytes(causal_convolutions())
    (folder / "silero_vad.onnx").write_bytes(loudness_detector())
    np.save(folder / "frames.npy", rng.standard_normal((20, 1, 8), np.float32))
    for name in "calibration", "test":
        features = rng.standard_normal((20, 49, 40), np.float32)
        np.savez(folder / name, features=features, labels=rng.integers(10, size=20))
    soundfile.write(folder / "speech.wav", rng.uniform(-0.5, 0.5, 16000), 16000)
