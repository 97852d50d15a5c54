"""Small float models to quantise, and measures of the results."""

import numpy as np
import onnx
from onnx import numpy_helper

import runnel
from graphs import Graph, reference_session
from layers import GATES


def snr_db(actual, expected):
    expected = np.asarray(expected, np.float64)
    return 10 * np.log10(np.sum(expected**2) / (np.sum((actual - expected) ** 2) + 1e-30))


def noise_for(graph, count=64, seed=1, skip=()):
    rng = np.random.default_rng(seed)
    return {
        name: rng.standard_normal((count, *value.shape)).astype(np.float32)
        for name, value in graph.feed.items()
        if name not in skip
    }


def run_each(run, data):
    """The output "y" for each sample."""
    samples = zip(*data.values(), strict=True)
    return np.stack([run(dict(zip(data, sample, strict=True)))["y"] for sample in samples])


def assert_follows_float(quantised, model, data, least_db=28):
    """In Runnel and in ONNX Runtime alike."""
    onnx.checker.check_model(quantised, full_check=True)
    expected = run_each(reference_session(model), data)
    assert snr_db(run_each(runnel.load(quantised).run, data), expected) > least_db
    assert snr_db(run_each(reference_session(quantised), data), expected) > least_db


def float_steps(model, **options):
    """The steps on floats, apart from one conversion for each input and output."""
    stream = runnel.load(model, **options).stream()
    steps = [each for each in stream.summary().layers if each.kernel != "copy"]
    steps = [each for each in steps if "integer" not in each.kernel and each.kernel != "gather"]
    for _ in [*stream.inputs, *stream.outputs]:
        steps.remove(next(each for each in steps if each.kernel == "map"))
    return steps


def conversions(model, op="QuantizeLinear"):
    """The scale and zero point of each such node, by its input."""
    graph = onnx.load_from_string(model).graph
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    return {
        node.input[0]: (constants[node.input[1]], constants[node.input[2]])
        for node in graph.node
        if node.op_type == op
    }


def dense(g, x, features, units, **names):
    product = g.node("MatMul", x, g.random(features, units, scale=features**-0.5))
    return g.node("Add", product, g.random(units, scale=0.3), **names)


def convolution(g, x, channels, filters, *kernel, **attributes):
    weights = g.random(filters, channels, *kernel, scale=(channels * np.prod(kernel)) ** -0.5)
    return g.node("Conv", x, weights, g.random(filters, scale=0.3), **attributes)


def perceptron():
    """Its layers are MatMul_0 and MatMul_3."""
    g = Graph()
    hidden = g.node("Relu", dense(g, g.input("x", g.random(1, 12), ["batch", 12]), 12, 24))
    return g, g.model(dense(g, hidden, 24, 5, outputs="y"), author="someone")


def cell_weights(g, op, features, hidden, directions=1):
    rows = GATES[op] * hidden
    return [
        g.random(directions, rows, features, scale=features**-0.5),
        g.random(directions, rows, hidden, scale=0.7 * hidden**-0.5),
        g.random(directions, 2 * rows, scale=0.3),
    ]


def one_step(op, features=8, hidden=16, adjust=None, **attributes):
    """A cell with explicit state, whose weights and bias `adjust` may change; and that state."""
    g = Graph()
    weights = cell_weights(g, op, features, hidden)
    if adjust:
        adjust(*weights)
    state = {"h": "h_out", "c": "c_out"} if op == "LSTM" else {"h": "h_out"}
    x = g.input("x", g.random(1, 1, features))
    first = [g.input(name, g.random(1, 1, hidden)) for name in state]
    outputs = ["y", *state.values()]
    g.node(op, x, *weights, None, *first, outputs=outputs, hidden_size=hidden, **attributes)
    return g.model(*outputs), state


def reference_stream(model, state, frames):
    """ONNX Runtime's outputs at each step, by name."""
    run = reference_session(model)
    shapes = {each.name: each.shape for each in runnel.load(model).inputs}
    carried = {name: np.zeros(shapes[name], np.float32) for name in state}
    steps = []
    for frame in frames:
        steps.append(run({"x": frame, **carried}))
        carried = {name: steps[-1][output] for name, output in state.items()}
    return {name: np.stack([step[name] for step in steps]) for name in steps[0]}


def streamed(model, state, frames):
    return run_each(runnel.load(model, state=state).stream().step, {"x": frames})
