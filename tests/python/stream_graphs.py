"""Random offline models with an open time axis, and a stream's outputs joined to match theirs."""

from fractions import Fraction
from math import lcm

import numpy as np
import onnx

from graphs import Graph, reference_session

TIME = 2
AXES = {"x": TIME}
END = 2**62


def integers(*values):
    return np.array(values, np.int64)


def time_graph(*shape, axis=TIME, seed=0):
    """A graph whose input "x" has this shape, but declares its time axis open."""
    graph = Graph(seed)
    declared = ["time" if index == axis else size for index, size in enumerate(shape)]
    graph.input("x", graph.random(*shape), declared)
    return graph


def crop(graph, x, start, end=END, step=1, axis=TIME):
    return graph.node("Slice", x, *(integers(value) for value in (start, end, axis, step)))


def frames(array, axis, start, end=None):
    return array[(slice(None),) * axis + (slice(start, end),)]


def joined(timing, pieces):
    """The offline outputs, from those of each step and of the flush."""
    return {
        name: pieces[-1][name]
        if each.axis is None
        else frames(np.concatenate([p[name] for p in pieces], each.axis), each.axis, each.delay)
        for name, each in timing.items()
    }


def step_through(stream, feed, axes, chunk):
    """The outputs of each step."""
    name, axis = next(iter(axes.items()))
    return [
        stream.step(feed | {n: frames(feed[n], a, start, start + chunk) for n, a in axes.items()})
        for start in range(0, feed[name].shape[axis], chunk)
    ]


def streamed(model, feed, axes, chunk):
    stream = model.stream()
    return joined(model.timing, [*step_through(stream, feed, axes, chunk), stream.flush()])


def spoiled(array):
    return np.full_like(array, np.nan if array.dtype.kind == "f" else 99)


class OnnxStream:
    """A saved step, driven as docs/streaming.md says."""

    def __init__(self, file):
        proto = onnx.load_from_string(file)
        onnx.checker.check_model(proto, full_check=True)
        self.run = reference_session(file)
        self.state = {}
        for value in proto.graph.input:
            if value.name.startswith("runnel."):
                tensor = value.type.tensor_type
                dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
                self.state[value.name] = np.zeros([d.dim_value for d in tensor.shape.dim], dtype)

    def step(self, feed):
        self.feed = {name: np.ascontiguousarray(value) for name, value in feed.items()}
        outputs = self.run(self.feed | self.state)
        self.state = {name: outputs.pop(f"{name}.next") for name in self.state}
        return outputs

    def flush(self, timing, last):
        timed = {name: each for name, each in timing.items() if each.axis is not None}
        steps = []
        for number in range(
            1, max((-(-t.owed // t.frames) for t in timed.values()), default=0) + 1
        ):
            if "runnel.flush" in self.state:
                self.state["runnel.flush"] = np.array(number, np.int64)
            # Nothing may depend on the input once the signal has ended.
            steps.append(self.step({name: spoiled(x) for name, x in self.feed.items()}))
        return last | {
            name: frames(
                np.concatenate([s[name] for s in steps or [last]], t.axis), t.axis, 0, t.owed
            )
            for name, t in timed.items()
        }


def streamed_in_onnx_runtime(model, feed, axes, chunk):
    stream = OnnxStream(model.step_onnx())
    steps = step_through(stream, feed, axes, chunk)
    return joined(model.timing, [*steps, stream.flush(model.timing, steps[-1])])


class RandomModel:
    """Layers over [batch, channels, time], which now and then split into branches that merge."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.batch, self.channels = self.pick(1, 1, 2), self.pick(1, 2, 4, 6)
        self.shape = (self.batch, self.channels)
        self.graph = time_graph(*self.shape, 1, seed=seed)
        # Frames here for each frame of the input.
        self.rate = Fraction(1)
        self.least_chunk = 1
        layers = [self.convolve, self.convolve, self.pool, self.upsample, self.pad, self.cut]
        layers += [self.merge, self.merge, self.recur, self.accumulate, self.activate, self.plane]
        layers += [self.regroup, self.normalise]
        x = "x"
        for _ in range(self.rng.integers(1, 6)):
            x = self.pick(*layers)(x)
        outputs = [self.graph.node("Identity", x, outputs="y")]
        if self.pick(True, False, False):
            outputs.append(self.graph.node("Gather", x, np.int64(-1), axis=TIME, outputs="last"))
        self.file = self.graph.model(*outputs)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def stride(self):
        stride = self.pick(1, 1, 1, 2, 3) if self.least_chunk < 6 else 1
        self.rate /= stride
        self.least_chunk = lcm(self.least_chunk, self.rate.denominator)
        return stride

    def weights(self, *shape):
        return self.graph.random(*shape, scale=1 / np.sqrt(np.prod(shape[1:])))

    def convolve(self, x, keeps_length=False):
        size, dilation = self.pick(1, 2, 3, 4), self.pick(1, 1, 2, 5)
        reach = (size - 1) * dilation
        before = int(self.rng.integers(reach + (1 if keeps_length else 3)))
        after = reach - before if keeps_length else self.pick(0, 0, 1, reach)
        groups = self.pick(1, self.channels)
        weights = self.weights(self.channels, self.channels // groups, size)
        window = {"dilations": [dilation], "pads": [before, after], "group": groups}
        strides = [1 if keeps_length else self.stride()]
        bias = self.graph.random(self.channels)
        return self.graph.node("Conv", x, weights, bias, strides=strides, **window)

    def pool(self, x):
        size = self.pick(2, 3, 4)
        pads = [int(each) for each in self.rng.integers(size, size=2)]
        op = self.pick("MaxPool", "AveragePool")
        return self.graph.node(op, x, kernel_shape=[size], pads=pads, strides=[self.stride()])

    def upsample(self, x):
        stride = self.pick(1, 2, 3)
        self.rate *= stride
        if self.pick(True, False, False):
            return self.graph.node("Resize", x, None, np.float32([1, 1, stride]))
        size = self.pick(1, 2, 4, 5)
        pads = [int(each) for each in self.rng.integers(size, size=2)]
        weights, bias = self.weights(*[self.channels] * 2, size), self.graph.random(self.channels)
        return self.graph.node("ConvTranspose", x, weights, bias, strides=[stride], pads=pads)

    def pad(self, x):
        pads = integers(0, 0, self.pick(0, 1, 4, 7), 0, 0, self.pick(0, 0, 1, 3))
        mode = self.pick("constant", "constant", "reflect", "edge")
        return self.graph.node("Pad", x, pads, np.float32(self.pick(0, 1.5)), mode=mode)

    def cut(self, x):
        return crop(self.graph, x, self.pick(0, 1, 4), self.pick(END, -1, -3), self.stride())

    def merge(self, x):
        other = self.pick(self.activate, self.recur, lambda same: same)(x)
        branches = [self.convolve(x, True), self.pick(other, self.convolve(other, True))]
        if self.channels < 8 and self.pick(True, False):
            self.channels *= 2
            return self.graph.node("Concat", *branches, axis=1)
        return self.graph.node(self.pick("Add", "Mul"), *branches)

    def recur(self, x):
        op, gates = self.pick(("RNN", 1), ("GRU", 3), ("LSTM", 4))
        size = self.channels
        weights = [self.graph.random(1, gates * size, size, scale=0.4) for _ in range(2)]
        bias = self.graph.random(1, 2 * gates * size)
        initial = self.pick(None, self.graph.random(1, self.batch, size))
        x = self.graph.node("Transpose", x, perm=[2, 0, 1])
        x = self.graph.node(op, x, *weights, bias, None, initial, hidden_size=size)
        return self.graph.node(
            "Transpose", self.graph.node("Squeeze", x, integers(1)), perm=[1, 2, 0]
        )

    def accumulate(self, x):
        total = self.graph.node("CumSum", x, np.int64(TIME), exclusive=self.pick(0, 1))
        return self.graph.node("Softsign", self.graph.node("Mul", total, np.float32(0.1)))

    def activate(self, x):
        return self.graph.node(self.pick("Tanh", "Sigmoid", "Elu", "LeakyRelu"), x)

    def normalise(self, x):
        return self.graph.node("Softmax", x, axis=1)

    def plane(self, x):
        """A convolution over channels and time as an image, with time on either axis."""
        order = self.pick([0, 1, 2, 3], [0, 1, 3, 2])
        image = self.graph.node(
            "Transpose", self.graph.node("Unsqueeze", x, integers(1)), perm=order
        )
        before, after = self.pick(0, 2), self.pick(0, 2)
        pads = [1, before, 1, after] if order[2] == 2 else [before, 1, after, 1]
        image = self.graph.node("Conv", image, self.weights(2, 1, 3, 3), pads=pads)
        image = self.graph.node("Transpose", image, perm=order)
        return self.graph.node("ReduceMax", image, integers(1), keepdims=0)

    def regroup(self, x):
        """A dense layer on rows of batch and time together, as exporters write one."""
        rows = self.graph.node("Transpose", x, perm=[0, 2, 1])
        rows = self.graph.node("Reshape", rows, integers(-1, self.channels))
        rows = self.graph.node("Gemm", rows, self.weights(self.channels, self.channels))
        rows = self.graph.node("Reshape", rows, integers(self.batch, -1, self.channels))
        return self.graph.node("Transpose", rows, perm=[0, 2, 1])
