"""Random float graphs. Each rule adds a few nodes to a value, or returns None if it does not fit.

Every operator here is continuous and keeps values moderate, so rounding cannot grow past the
tolerance, and any mismatch is a fault.
"""

import math
import random

import numpy as np

from graphs import Graph
from layers import GATES

SIZES = [1, 2, 3, 4, 5, 7, 9, 16, 17, 33]
MOST_ELEMENTS = 20_000
UNARY = ["Abs", "Elu", "Erf", "HardSigmoid", "HardSwish", "Identity", "LeakyRelu", "Neg", "Relu"]
UNARY += ["Sigmoid", "Softplus", "Softsign", "Tanh"]


class RandomGraph(Graph):
    def __init__(self, seed):
        super().__init__(seed)
        self.dice = random.Random(seed)
        self.shapes = {}

    def chance(self, probability):
        return self.dice.random() < probability

    def pick(self, *choices):
        return self.dice.choice(choices)

    def axis(self, shape):
        return self.dice.randrange(len(shape))

    def operand(self, shape, scale=1.0):
        """An earlier value of this shape, a new input, or a weight."""
        earlier = [name for name, known in self.shapes.items() if known == list(shape)]
        if earlier and scale == 1 and self.chance(0.7):
            return self.pick(*earlier)
        value = self.random(*shape, scale=scale)
        return self.input(f"input_{len(self.feed)}", value) if self.chance(0.25) else value

    def grow(self, count):
        """Adds `count` values, and returns the model."""
        first = [self.pick(*SIZES[: self.pick(6, 10)]) for _ in range(self.pick(1, 2, 3, 3, 3, 4))]
        self.shapes[self.input("x", self.random(*first))] = first
        used = set()
        while len(self.shapes) <= count:
            # Mostly chains, which fuse, and sometimes a second user of an earlier value.
            source = list(self.shapes)[-1] if self.chance(0.75) else self.pick(*self.shapes)
            shape = self.shapes[source]
            rule = slice_ if math.prod(shape) > MOST_ELEMENTS else self.pick(*RULES)
            if result := rule(self, source, list(shape)):
                self.shapes[result] = self.shape(result)
                used.add(source)
        inner = list(self.shapes)[1:]
        return self.model(*[name for name in inner if name not in used or self.chance(0.1)])

    def close_loops(self):
        """The model again, with values fed back to the inputs of their shapes, and those pairs."""
        state = {}
        inner = list(self.shapes)[1:]
        for name, value in self.feed.items():
            fits = [each for each in inner[:-1] if self.shapes[each] == list(value.shape)]
            fits = [each for each in fits if each not in state.values()]
            if fits and value.dtype == np.float32:
                state[name] = self.pick(*fits)
        return self.model(inner[-1], *state.values()), state


def unary(graph, x, shape):
    if graph.chance(0.1):
        return graph.node("Clip", x, np.float32(-0.5), np.float32(0.8))
    return graph.node(graph.pick(*UNARY), x)


def binary(graph, x, shape):
    other = shape
    if graph.chance(0.6):
        other = [graph.pick(1, size if size > 1 else 3) for size in shape]
        other = other[graph.dice.randint(0, len(shape)) :]
    op, y = graph.pick("Add", "Add", "Sub", "Mul", "Mul", "Div", "Max", "Min"), graph.operand(other)
    if op == "Div":
        return graph.node(op, x, graph.node("Add", graph.node("Abs", y), np.float32(1)))
    return graph.node(op, *graph.dice.sample([x, y], 2))


def select(graph, x, shape):
    y = graph.operand(shape[-1:])
    return graph.node("Where", graph.node(graph.pick("Less", "Greater"), x, y), x, y)


def transpose(graph, x, shape):
    return graph.node("Transpose", x, perm=graph.dice.sample(range(len(shape)), len(shape)))


def reshape(graph, x, shape):
    rest, sizes = math.prod(shape), []
    for _ in range(graph.pick(0, 1, 2, 2, 3)):
        sizes.append(graph.pick(*[size for size in range(1, 40) if rest % size == 0]))
        rest //= sizes[-1]
    sizes.insert(graph.dice.randint(0, len(sizes)), -1)
    return graph.node("Reshape", x, sizes)


def slice_(graph, x, shape):
    axis = graph.axis(shape)
    low, high = sorted(graph.dice.choices(range(shape[axis]), k=2))
    step = graph.pick(1, 1, 2, 3, -1, -2)
    start, end = (low, high + 1) if step > 0 else (high, low - 1 - shape[axis])
    return graph.node("Slice", x, [start], [end], [axis], [step])


def split_and_gate(graph, x, shape):
    if axes := [axis for axis, size in enumerate(shape) if size % 2 == 0]:
        halves = [f"{side}_{len(graph.proto.node)}" for side in ("left", "right")]
        graph.node("Split", x, outputs=halves, axis=graph.pick(*axes), num_outputs=2)
        return graph.node("Mul", halves[0], graph.node("Sigmoid", halves[1]))


def expand(graph, x, shape):
    if graph.chance(0.5):
        return graph.node("Tile", x, [graph.pick(1, 1, 2) for _ in shape])
    return graph.node("Expand", x, [size if size > 1 else graph.pick(1, 3) for size in shape])


def concat(graph, x, shape):
    axis, parts = graph.axis(shape), [x]
    for _ in range(graph.pick(1, 1, 2)):
        shape[axis] = graph.pick(shape[axis], shape[axis], 1, 3)
        parts.append(graph.operand(shape))
    return graph.node("Concat", *graph.dice.sample(parts, len(parts)), axis=axis)


def pad(graph, x, shape):
    mode = graph.pick("constant", "constant", "reflect", "edge")
    limits = [min(2, size - 1) if mode == "reflect" else 2 for size in shape * 2]
    pads = [graph.pick(0, graph.dice.randint(0, limit)) for limit in limits]
    return graph.node("Pad", x, pads, np.float32(graph.pick(0, 0, 1.5)), mode=mode)


def gather(graph, x, shape):
    axis = graph.axis(shape)
    index_shape = graph.pick(
        (3,), (1,), (2, 2) if len(shape) < 4 else (5,), () if shape[1:] else (2,)
    )
    indices = np.asarray(graph.rng.integers(-shape[axis], shape[axis], index_shape))
    if graph.chance(0.5):
        indices = graph.input(f"indices_{len(graph.feed)}", indices)
    return graph.node("Gather", x, indices, axis=axis)


def matmul(graph, x, shape):
    size, batch = graph.pick(*SIZES), graph.pick([], [], shape[:-2])
    if len(shape) > 1 and graph.chance(0.25):
        return graph.node("MatMul", graph.operand([*batch, size, shape[-2]], shape[-2] ** -0.5), x)
    product = graph.node("MatMul", x, graph.operand([*batch, shape[-1], size], shape[-1] ** -0.5))
    return graph.node("Add", product, graph.random(size)) if graph.chance(0.5) else product


def self_product(graph, x, shape):
    if len(shape) > 1 and shape[-2] < 50:
        order = [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2]
        product = graph.node("MatMul", x, graph.node("Transpose", x, perm=order))
        return graph.node("Mul", product, np.float32(1 / shape[-1]))


def gemm(graph, x, shape):
    if len(shape) != 2:
        return None
    flip_a, flip_b, size = graph.pick(0, 1), graph.pick(0, 1), graph.pick(*SIZES)
    rows, depth = shape[::-1] if flip_a else shape
    b = graph.operand([size, depth] if flip_b else [depth, size], depth**-0.5)
    c = graph.operand(graph.pick([size], [rows, size], [rows, 1]))
    scales = {"alpha": graph.pick(1.0, 0.5), "beta": graph.pick(1.0, -2.0)}
    return graph.node("Gemm", x, b, c, transA=flip_a, transB=flip_b, **scales)


def window(graph, sizes, dilate):
    """Attributes of a window that fits, with less padding than its size."""
    kernel, dilations, before, after = [], [], [], []
    for size in sizes:
        dilations.append(graph.pick(1, 1, 2, 3) if dilate else 1)
        kernel.append(min(graph.pick(1, 2, 3, 3, 5), (size - 1) // dilations[-1] + 1))
        before.append(graph.dice.randrange(kernel[-1]))
        after.append(graph.dice.randrange(kernel[-1]))
    strides = [graph.pick(1, 1, 2, 3) for _ in sizes]
    attributes = {"kernel_shape": kernel, "strides": strides, "pads": before + after}
    return attributes | {"dilations": dilations} if dilate else attributes


def convolution(graph, x, shape):
    if len(shape) not in (3, 4):
        return None
    channels, attributes = shape[1], window(graph, shape[2:], dilate=True)
    groups = graph.pick(1, channels, graph.pick(*[n for n in SIZES if channels % n == 0]))
    filters = groups * (graph.pick(*SIZES) if groups == 1 else graph.pick(1, 1, 2, 3))
    kernel = attributes["kernel_shape"]
    scale = (math.prod(kernel) * channels / groups) ** -0.5
    bias = graph.pick(None, graph.random(filters))
    if graph.chance(0.25):
        attributes["pads"] = [amount // 2 for amount in attributes["pads"]]
        weights = graph.operand([channels, filters // groups, *kernel], scale)
        return graph.node("ConvTranspose", x, weights, bias, group=groups, **attributes)
    weights = graph.operand([filters, channels // groups, *kernel], scale)
    return graph.node("Conv", x, weights, bias, group=groups, **attributes)


def pool(graph, x, shape):
    if len(shape) not in (3, 4):
        return None
    attributes = window(graph, shape[2:], dilate=False)
    if graph.chance(0.2):
        return graph.node(graph.pick("GlobalAveragePool", "GlobalMaxPool"), x)
    if graph.chance(0.5):
        return graph.node("MaxPool", x, **attributes)
    return graph.node("AveragePool", x, count_include_pad=graph.pick(0, 1), **attributes)


def batch_norm(graph, x, shape):
    if len(shape) > 1:
        scale, bias, mean, spread = graph.random(4, shape[1])
        return graph.node("BatchNormalization", x, scale, bias, mean, 0.5 + np.abs(spread))


def layer_norm(graph, x, shape):
    axis = graph.axis(shape)
    scale, bias = graph.random(2, *shape[axis:])
    return graph.node("LayerNormalization", x, scale, bias, axis=axis, epsilon=0.1)


def reduce(graph, x, shape):
    axes = graph.dice.sample(range(len(shape)), graph.dice.randint(1, len(shape)))
    keep = int(len(axes) == len(shape) or graph.chance(0.5))
    op = graph.pick("ReduceMean", "ReduceMax", "ReduceMin", "ReduceSum", "ReduceL2")
    reduced = graph.node(op, x, axes, keepdims=keep)
    if op in ("ReduceSum", "ReduceL2"):
        return graph.node("Div", reduced, np.float32(math.prod(shape[k] for k in axes) ** 0.5))
    return reduced


def softmax(graph, x, shape):
    return graph.node(graph.pick("Softmax", "LogSoftmax"), x, axis=graph.axis(shape))


def recurrent(graph, x, shape):
    if len(shape) != 3 or shape[0] * shape[1] > 500:
        return None
    op, hidden, directions = graph.pick(*GATES), graph.pick(*SIZES), graph.pick(1, 1, 2)
    rows = GATES[op] * hidden
    w = graph.random(directions, rows, shape[2], scale=shape[2] ** -0.5)
    r = graph.random(directions, rows, hidden, scale=0.5 * hidden**-0.5)
    b = graph.random(directions, 2 * rows, scale=0.3)
    h = graph.operand([directions, shape[1], hidden]) if graph.chance(0.5) else None
    direction = "bidirectional" if directions == 2 else graph.pick("forward", "reverse")
    outputs = [f"{name}_{len(graph.proto.node)}" for name in ("y", "h")]
    graph.node(op, x, w, r, b, None, h, outputs=outputs, hidden_size=hidden, direction=direction)
    return graph.pick(*outputs)


RULES = [unary, binary] * 4 + [transpose, reshape, slice_, concat, matmul, convolution] * 2
RULES += [select, split_and_gate, expand, pad, gather, self_product, gemm, convolution, pool]
RULES += [batch_norm, layer_norm, reduce, softmax, recurrent]
