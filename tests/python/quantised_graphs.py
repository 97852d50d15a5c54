"""Small QDQ models with int8 inputs and outputs, one for each path through the integer kernels."""

import numpy as np

from graphs import Graph
from layers import GATES


class QuantisedGraph(Graph):
    def __init__(self, seed, dtype=np.int8):
        super().__init__(seed, opset=20)
        self.dtype = dtype

    def form(self, scale):
        middle = 128 if self.dtype == np.uint8 else 0
        return np.float32(scale), self.dtype(middle + self.rng.integers(-30, 30))

    def real_input(self, *shape, name="x", form=None):
        limits = np.iinfo(self.dtype)
        values = self.rng.integers(limits.min, limits.max + 1, shape).astype(self.dtype)
        form = form or self.form(self.rng.uniform(0.015, 0.025))
        return self.node("DequantizeLinear", self.input(name, values), *form)

    def weights(self, *shape, axis=0, terms=None, least=-128):
        """Scaled so that a sum of `terms` products is about as large as its inputs."""
        values = self.rng.integers(least, 128, shape).astype(np.int8)
        terms = terms or values.size // shape[axis]
        scales = self.rng.uniform(0.005, 0.013, shape[axis]) / np.sqrt(terms)
        return self.node("DequantizeLinear", values, scales.astype(np.float32), axis=axis)

    def finish(self, value, scale=0.03, form=None):
        self.node("QuantizeLinear", value, *(form or self.form(scale)), outputs="y")
        return self.model("y"), self.feed


def dense(g):
    rows, depth, columns = g.rng.choice([1, 2, 7, 13]), *g.rng.choice([1, 3, 13, 64, 131], 2)
    product = g.node("MatMul", g.real_input(rows, depth), g.weights(depth, columns, axis=1))
    return g.finish(g.node("Relu", g.node("Add", product, g.random(columns))))


def convolution(g, groups=None, channels=None):
    groups = groups or int(g.rng.choice([1, 1, 2, 3]))
    channels, filters = channels or g.rng.choice([1, 3, 8, 18], 2)
    space = int(g.rng.choice([1, 2, 2, 3]))
    kernel, strides, dilations = (g.rng.integers(1, most + 1, space).tolist() for most in (3, 2, 2))
    sums = g.node(
        "Conv",
        g.real_input(2, groups * channels, *g.rng.integers(5, 11, space)),
        g.weights(groups * filters, channels, *kernel),
        g.random(groups * filters),
        group=groups,
        strides=strides,
        dilations=dilations,
        pads=g.rng.integers(0, 3, 2 * space).tolist(),
    )
    return g.finish(g.node("Clip", sums, np.float32(-1), np.float32(2)))


def depthwise(g):
    return convolution(g, int(g.rng.choice([5, 16, 37])), (1, 1))


def transposed_convolution(g):
    weights = g.weights(6, 5, 3, 4, axis=1)
    return g.finish(g.node("ConvTranspose", g.real_input(1, 6, 4, 5), weights, strides=[1, 2]))


def pooling(g):
    form = g.form(0.02)
    x = g.real_input(1, int(g.rng.choice([3, 20])), 7, 9, form=form)
    op = str(g.rng.choice(["MaxPool", "AveragePool"]))
    pooled = g.node(op, x, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 1])
    return g.finish(pooled, form=form if g.rng.random() < 0.6 else None)


def mean(g):
    return g.finish(g.node("GlobalAveragePool", g.real_input(2, 19, 5, 3)), scale=0.01)


def arithmetic(g):
    other = g.real_input(*[(3, 5, 21), (5, 1), (21,)][g.rng.integers(3)], name="other")
    op = str(g.rng.choice(["Add", "Sub", "Mul"]))
    return g.finish(g.node(op, g.real_input(3, 5, 21), other), scale=0.04)


def activation(g):
    op = str(g.rng.choice(["Sigmoid", "Tanh", "Elu", "HardSwish", "Gelu", "LeakyRelu", "Relu"]))
    return g.finish(g.node(op, g.real_input(4, 77)), scale=0.012)


def softmax(g):
    length = g.rng.choice([2, 12, 16, 37, 700])
    x = g.real_input(3, length, 5, form=g.form(g.rng.choice([0.02, 0.3])))
    shares = g.node("Softmax", x, axis=int(g.rng.choice([1, 1, 2])))
    return g.finish(shares, form=(np.float32(1 / 256), g.dtype(np.iinfo(g.dtype).min)))


def joined_and_resized(g):
    both = g.node("Concat", g.real_input(1, 3, 4, 5), g.real_input(1, 2, 4, 5, name="z"), axis=1)
    return g.finish(g.node("Resize", both, None, np.float32([1, 1, 2, 3]), mode="nearest"))


def interpolated(g):
    space = int(g.rng.choice([1, 2, 2, 3]))
    x = g.real_input(1, int(g.rng.choice([1, 3, 19])), *g.rng.integers(4, 9, space) * 2)
    resized = g.node(
        "Resize",
        x,
        None,
        np.float32([1, 1, *g.rng.choice([0.5, 1.5, 2, 3], space)]),
        mode="cubic" if space == 2 and g.rng.random() < 0.4 else "linear",
        coordinate_transformation_mode=str(g.rng.choice(["half_pixel", "align_corners"])),
    )
    return g.finish(resized, scale=0.02)


LAYERS = [
    dense,
    convolution,
    depthwise,
    transposed_convolution,
    pooling,
    mean,
    arithmetic,
    activation,
    softmax,
    joined_and_resized,
    interpolated,
]


def recurrent(op, steps, batch=1, hidden=19, cell_bits=12, least_weight=-128, **attributes):
    """With `cell_bits` of None the model runs in float, and ONNX Runtime accepts it."""
    g = QuantisedGraph(0)
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    rows, features = GATES[op] * hidden, 13
    inputs = [
        g.weights(directions, rows, features, axis=1, terms=features, least=least_weight),
        g.weights(directions, rows, hidden, axis=1, terms=hidden, least=least_weight),
        g.random(directions, 2 * rows, scale=0.3),
        None,
    ]
    state = ["h", "c"] if op == "LSTM" else ["h"]
    inputs += [g.input(name, np.zeros((directions, batch, hidden), np.float32)) for name in state]
    x = g.real_input(steps, batch, features, form=(np.float32(0.02), np.int8(-9)))
    outputs = [f"{name}_out" for name in state]
    if cell_bits is not None:
        attributes["runnel_cell_bits"] = cell_bits
    g.node(op, x, *inputs, outputs=["sequence", *outputs], hidden_size=hidden, **attributes)
    g.node("QuantizeLinear", "sequence", np.float32(1 / 120), np.int8(3), outputs="y")
    return g.model("y", *outputs), g.feed


CELLS = [
    ("RNN", {}),
    ("GRU", {"linear_before_reset": 0}),
    ("GRU", {"linear_before_reset": 1, "direction": "reverse"}),
    ("LSTM", {"direction": "bidirectional"}),
]
