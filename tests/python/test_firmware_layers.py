"""Random int8 networks on the boards, whose kernels and memory plans are not the host's."""

import os

import numpy as np
import pytest

import runnel
from bundles import build_object
from quantised_graphs import CELLS, QuantisedGraph, recurrent

BOARDS = {
    "m4": {"target": "cortex-m4"},
    "m55": {"target": "cortex-m55"},
    "m4-size": {"target": "cortex-m4", "optimize": "size"},
    "m55-gcc": {"target": "cortex-m55", "compiler": "gcc"},
    "m4-clang": {"target": "cortex-m4", "compiler": "clang"},
    "m55-size": {"target": "cortex-m55", "optimize": "size"},
    "m0": {"target": "cortex-m0"},
    "riscv32": {"target": "riscv32"},
}
SEEDS = int(os.environ.get("RUNNEL_SEEDS", len(BOARDS)))


class Network(QuantisedGraph):
    """Layers that follow one another in scratch, so that each may overwrite the last."""

    def __init__(self, seed, *shape):
        super().__init__(seed)
        self.shape = list(shape)
        self.last = self.real_input(*shape)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def filters(self, *shape, axis=0):
        """Converters leave out -128, and leave channels with no weights or a tiny scale."""
        values = self.rng.integers(self.pick(-127, -127, -128), 128, shape).astype(np.int8)
        scale = self.pick(0.008, 0.008, 0.008, 0.3) / np.sqrt(values.size // shape[axis])
        scales = scale * self.rng.uniform(0.6, 1.4, shape[axis])
        kind = self.pick("plain", "plain", "shared", "dead")
        if kind == "shared":
            scales[:] = scale
        if kind == "dead":
            scales[0] = 1e-7
        return self.node("DequantizeLinear", values, scales.astype(np.float32), axis=axis)

    def requantise(self, value, activation=None):
        activation = activation or self.pick("none", "relu", "clip")
        form = self.form(0.02)
        if activation == "relu":
            value, form = self.node("Relu", value), (np.float32(0.01), np.int8(-128))
        if activation == "clip":
            value = self.node("Clip", value, np.float32(self.pick(0, -1)), np.float32(1.5))
        self.last = self.node("DequantizeLinear", self.node("QuantizeLinear", value, *form), *form)

    def convolve(self, filters, kernel, groups=1, strides=None, dilations=None, pads=None):
        space = len(kernel)
        strides, dilations = strides or [1] * space, dilations or [1] * space
        pads = pads or [size // 2 for size in kernel] * 2
        weights = self.filters(filters, self.shape[1] // groups, *kernel)
        window = {"strides": strides, "dilations": dilations, "pads": pads, "group": groups}
        self.requantise(self.node("Conv", self.last, weights, self.random(filters) / 4, **window))
        self.shape[1] = filters
        for i in range(space):
            room = self.shape[2 + i] + pads[i] + pads[space + i] - (kernel[i] - 1) * dilations[i]
            self.shape[2 + i] = (room - 1) // strides[i] + 1

    def any_convolution(self):
        channels, *sizes = self.shape[1:]
        kind = self.pick("full", "pointwise", "depthwise", "depthwise", "grouped")
        filters, groups = self.pick(1, 3, 8, 13, 16, 20, 37, 70), 1
        if kind == "depthwise":
            filters = groups = channels
        if kind == "grouped":
            groups = next((each for each in (2, 3, 13) if channels % each == 0), 1)
            filters = groups * self.pick(2, 5)
        kernel = [1 if kind == "pointwise" else self.pick(1, 2, 3, 3, 3, 5) for _ in sizes]
        dilations = [self.pick(1, 1, 1, 2, 3) for _ in sizes]
        most = 0 if kind == "pointwise" else self.pick(0, 1, 3)
        pads = self.rng.integers(0, most + 1, 2 * len(sizes)).tolist()
        for i, size in enumerate(sizes):
            pads[i] = max(pads[i], (kernel[i] - 1) * dilations[i] + 1 - size)
        strides = [self.pick(1, 1, 2, 3) if size > 5 else 1 for size in sizes]
        self.convolve(filters, kernel, groups, strides, dilations, pads)

    def pool(self):
        space = len(self.shape) - 2
        op, kernel = self.pick("MaxPool", "MaxPool", "AveragePool"), self.pick(2, 3)
        stride, pad = self.pick(1, 2), 1 if min(self.shape[2:]) < kernel else self.pick(0, 1)
        window = {"kernel_shape": [kernel] * space, "strides": [stride] * space}
        counts = {"count_include_pad": self.pick(0, 1, 1)} if op == "AveragePool" else {}
        self.requantise(
            self.node(op, self.last, pads=[pad] * 2 * space, **window, **counts), "none"
        )
        self.shape[2:] = [(size + 2 * pad - kernel) // stride + 1 for size in self.shape[2:]]

    def residual(self):
        shortcut = self.last
        self.convolve(self.shape[1], [3] * (len(self.shape) - 2))
        self.requantise(self.node("Add", self.last, shortcut))

    def dense(self, filters):
        weights = self.filters(int(np.prod(self.shape[1:])), filters, axis=1)
        product = self.node("MatMul", self.node("Flatten", self.last), weights)
        self.requantise(self.node("Add", product, self.random(filters) / 4))
        self.shape[1:] = [filters]

    def show(self):
        """Copies the last layer out, since a later one could hide a wrong byte."""
        return self.node("QuantizeLinear", self.last, np.float32(0.02), np.int8(1))


def random_network(seed):
    rng = np.random.default_rng(seed)
    space = [(13, 11), (6, 17), (40,)][rng.integers(3)]
    network = Network(seed, 2 if seed % 5 == 4 else 1, int(rng.choice([1, 3, 8])), *space)
    outputs = []
    for layer in range(6):
        network.pick(network.residual, network.pool, *[network.any_convolution] * 5)()
        outputs += [network.show()] if layer % 2 else []
    for filters in network.pick(3, 10, 67), network.pick(1, 130):
        network.dense(filters)
        outputs.append(network.show())
    return network.model(*outputs), network.feed


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_random_network_gives_the_hosts_bytes(seed):
    model, feed = random_network(seed)
    emulation = runnel.emulate(model, [feed], **list(BOARDS.values())[seed % len(BOARDS)])
    assert set(emulation.errors.values()) == {0}
    assert any(len(np.unique(output)) > 2 for output in emulation.outputs[0].values())


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_a_chain_of_layers_needs_little_more_than_its_largest_result(target):
    network = Network(0, 1, 1, 40, 40)
    network.convolve(8, [3, 3])
    network.convolve(8, [3, 3], groups=8)
    network.convolve(16, [1, 1])
    network.convolve(16, [3, 3])
    network.requantise(network.node("MaxPool", network.last, kernel_shape=[3, 3], pads=[1] * 4))
    network.convolve(16, [3, 3], groups=16, strides=[2, 2])
    network.convolve(32, [1, 1])
    network.convolve(1, [3, 3])
    emulation = runnel.emulate(network.model(network.show()), [network.feed], target=target)
    assert set(emulation.errors.values()) == {0}
    assert emulation.footprint.scratch_bytes < 1.15 * 16 * 40 * 40


@pytest.mark.parametrize("board", ["m4", "m55", "m4-size", "riscv32"])
@pytest.mark.parametrize("least", [-127, -128])
def test_recurrent_layers_give_the_hosts_bytes(board, least):
    """The Cortex-M4 has a faster form for weights that leave out -128."""
    op, attributes = CELLS[(list(BOARDS).index(board) + least) % len(CELLS)]
    model, feed = recurrent(op, 4, batch=2, hidden=21, least_weight=least, **attributes)
    errors = runnel.emulate(model, [feed], **BOARDS[board]).errors
    assert errors["y"] == 0
    assert max(errors.values()) < 1e-6


def test_layers_share_code_if_they_are_alike_or_built_for_size(tmp_path):
    def code_bytes(widths, **options):
        graph = QuantisedGraph(0)
        x, channels = graph.real_input(1, 16, 8, 8), 16
        for width in widths:
            sums = graph.node("Conv", x, graph.weights(width, channels, 3, 3), pads=[1] * 4)
            form, channels = graph.form(0.02), width
            y = graph.node("QuantizeLinear", sums, *form)
            x = graph.node("DequantizeLinear", y, *form)
        bundle = runnel.compile(graph.model(y), tmp_path, target="cortex-m4", **options)
        return bundle.footprint.code_bytes

    assert code_bytes([16] * 8) < 1.25 * code_bytes([16] * 3)
    unlike = range(20, 52, 4)
    assert code_bytes(unlike, optimize="size") < 0.5 * code_bytes(unlike)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_the_assembly_builds_with_no_optimisation(target, tmp_path):
    network = Network(0, 1, 4, 6, 6)
    network.convolve(8, [3, 3])
    network.convolve(8, [3, 3], groups=8)
    bundle = runnel.compile(network.model(network.show()), tmp_path, target=target)
    assert build_object(bundle, tmp_path, "-O0", compiler="arm-none-eabi-g++").exists()
