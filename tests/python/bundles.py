"""Builds bundles as their users do, and steps them from a C program."""

import subprocess
from pathlib import Path

import numpy as np

import runnel
from bench.cases import mismatches
from graphs import Graph, reference_session

STRICT = ["-O2", "-Wall", "-Wextra", "-Werror"]
C_FLAGS = ["-std=c99", "-pedantic", *STRICT]
PROGRAMS = Path(__file__).parents[1] / "bundle"


def call(*command, folder=None, text=b""):
    """Returns what a program printed."""
    result = subprocess.run(list(map(str, command)), cwd=folder, input=text, capture_output=True)
    assert result.returncode == 0, result.stderr.decode(errors="replace")[:4000]
    return result.stdout


def build_object(bundle, folder, *flags, compiler="g++"):
    source = f"{bundle.name}.cpp"
    call(compiler, "-std=c++17", *STRICT, *bundle.flags, *flags, "-c", source, folder=folder)
    return folder / f"{bundle.name}.o"


def link_c(folder, *files):
    """With the C compiler alone, so any use of the C++ runtime fails."""
    call("gcc", *C_FLAGS, "-I.", *files, "-o", "program", folder=folder)
    return folder / "program"


def step_bundle(model, frames, folder, *libraries, compiler="g++", **options):
    """The outputs of each step, with each region of exactly its stated size between guards."""
    bundle = runnel.compile(model, folder, **options)
    steps = build_object(bundle, folder, compiler=compiler)
    program = link_c(folder, PROGRAMS / "step.c", steps, *libraries)
    stream = model.stream()
    given = b"".join(frame[each.name].tobytes() for frame in frames for each in stream.inputs)
    printed = call(program, "model.weights.bin", len(frames), folder=folder, text=given)
    layout = np.dtype([(each.name, each.dtype, each.shape) for each in stream.outputs])
    records = np.frombuffer(printed, layout)
    return [{name: np.asarray(record[name]) for name in layout.names} for record in records]


def assert_steps_match(actual, expected, tolerance=1e-4):
    reasons = [mismatches(*pair, tolerance) for pair in zip(actual, expected, strict=True)]
    assert not any(reasons), reasons


def step_reference(session, frames, state, zeros):
    """The same from ONNX Runtime, which is given the state by hand."""
    carried = {name: np.zeros_like(zeros[name]) for name in state}
    steps = []
    for frame in frames:
        outputs = session(frame | carried)
        carried = {name: outputs.pop(output) for name, output in state.items()}
        steps.append(outputs)
    return steps


class Spotter:
    """A convolution, a GRU and a softmax at sizes that fill no vector, one frame at a time."""

    def __init__(self, seed=0, units=11):
        graph = Graph(seed)
        x = graph.input("x", graph.random(1, 3, 9))
        h = graph.input("h", graph.random(1, 1, units))
        x = graph.node("Conv", x, graph.random(5, 3, 3, scale=0.3), graph.random(5), pads=[1, 1])
        x = graph.node("Reshape", graph.node("Sqrt", graph.node("Relu", x)), np.array([1, 1, 45]))
        weights = [graph.random(1, 3 * units, size, scale=0.2) for size in (45, units)]
        bias = graph.random(1, 6 * units)
        cell = {"hidden_size": units, "linear_before_reset": 1}
        graph.node("GRU", x, *weights, bias, None, h, outputs=["", "h_out"], **cell)
        graph.node("Softmax", graph.node("MatMul", "h_out", graph.random(units, 7)), outputs="y")
        self.onnx = graph.model("y", "h_out")
        self.state = {"h": "h_out"}
        self.frames = [{"x": graph.random(1, 3, 9)} for _ in range(4)]
        self.expected = step_reference(
            reference_session(self.onnx), self.frames, self.state, graph.feed
        )

    def load(self, **options):
        return runnel.load(self.onnx, state=self.state, **options)
