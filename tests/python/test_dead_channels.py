"""Channels that are constant or unread are removed, and the results stay as they were."""

import numpy as np
import pytest

import runnel
from graphs import Graph, assert_matches, reference
from quantised_graphs import QuantisedGraph

pytestmark = pytest.mark.usefixtures("each_isa")

PADDED = {"pads": [1, 1, 1, 1]}


def macs_of(model):
    return sum(layer.macs for layer in model.stream().summary().layers)


def checked_macs(g, *outputs):
    model = g.model(*outputs)
    loaded = runnel.load(model)
    assert_matches(loaded.run(g.feed), reference(model, g.feed))
    return macs_of(loaded)


def zeroed(values, filters=(), columns=()):
    values[list(filters)] = 0
    values[:, list(columns)] = 0
    return values


def dense(g, x, weights):
    return g.node("Gemm", x, weights, g.random(len(weights)), transB=1)


def test_constant_and_unread_channels_go():
    g = Graph()
    x = g.input("x", g.random(3, 10))
    hidden = g.node("Tanh", dense(g, x, zeroed(g.random(16, 10), filters=[0, 3, 4, 9, 15])))
    y = g.node("MatMul", hidden, zeroed(g.random(5, 16), columns=[1, 3, 7, 8]).T)
    assert checked_macs(g, y) == 3 * 8 * (10 + 5)


def test_channels_that_are_outputs_stay():
    g = Graph()
    hidden = dense(g, g.input("x", g.random(1, 10)), zeroed(g.random(16, 10), filters=range(8)))
    assert checked_macs(g, hidden, dense(g, hidden, g.random(5, 16))) == 16 * (10 + 5)


def test_a_filter_that_feeds_only_removed_filters_goes_too():
    g = Graph()
    middle = g.random(8, 8)
    middle[:4, 4:] = 0
    x = g.node("Relu", dense(g, g.input("x", g.random(1, 6)), g.random(8, 6)))
    x = g.node("Relu", dense(g, x, middle))
    y = dense(g, x, zeroed(g.random(3, 8), columns=range(4, 8)))
    assert checked_macs(g, y) == 4 * 6 + 4 * 4 + 3 * 4


@pytest.mark.parametrize(("bias", "pads", "kept"), [(1, 1, 8), (-1, 1, 4), (1, 0, 4)])
def test_a_constant_channel_stays_only_where_padding_differs_from_it(bias, pads, kept):
    g = Graph()
    weights = zeroed(g.random(8, 3, 1, 1), filters=[1, 2, 5, 6])
    x = g.node("Conv", g.input("x", g.random(1, 3, 5, 5)), weights, np.full(8, bias, np.float32))
    y = g.node("Conv", g.node("Relu", x), g.random(2, 8, 3, 3), pads=[pads] * 4)
    assert checked_macs(g, y) == kept * (3 * 25 + 2 * 9 * (3 + 2 * pads) ** 2)


def test_a_batch_norm_scale_of_zero_kills_a_channel_that_is_then_pooled_and_flattened():
    g = Graph()
    x = g.node("Conv", g.input("x", g.random(1, 3, 4, 4)), g.random(8, 3, 1, 1))
    scale = np.float32([0, 1, 2, 0, 0, 1, 0, 3])
    x = g.node("BatchNormalization", x, scale, g.random(8), g.random(8), 1 + g.random(8) ** 2)
    x = g.node("Flatten", g.node("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2]))
    assert checked_macs(g, dense(g, x, g.random(5, 32))) == 4 * (3 * 16 + 5 * 4)


def test_added_channels_go_only_together_and_joined_ones_apart():
    g = Graph()
    x = g.input("x", g.random(2, 6))
    left, right, beside = (
        dense(g, x, zeroed(g.random(12, 6), filters=dead))
        for dead in (range(8), range(4, 12), range(0, 12, 3))
    )
    both = g.node("Concat", g.node("Add", left, right), x, beside, axis=1)
    assert checked_macs(g, dense(g, both, g.random(5, 30))) == 2 * (3 * 8 * 6 + 5 * (8 + 6 + 8))


def test_a_signal_too_long_to_fold_loses_only_its_unread_channels():
    g = Graph()
    x = g.input("x", g.random(1, 1, 300_015))
    x = g.node("Conv", x, zeroed(g.random(16, 1, 1), filters=range(4)), g.random(16))
    y = g.node("Conv", x, zeroed(g.random(1, 16, 16), columns=range(8, 16)))
    assert checked_macs(g, y) == 8 * (300_015 + 300_000 * 16)


class PrunedNetwork:
    """Random convolutional blocks in which many filters and columns are zeros."""

    def __init__(self, seed, quantised):
        self.g = g = QuantisedGraph(seed)
        self.quantised = quantised
        self.channels = 3
        x = g.real_input(2, 3, 9, 8) if quantised else g.input("x", g.random(2, 3, 9, 8))
        x = self.convolution(x, 24)
        blocks = [self.convolution, self.depthwise, self.residual, self.joined, self.pooled]
        for block in g.rng.choice(blocks, 4):
            x = block(x)
        self.model = g.model(self.convolution(self.convolution(x, pads=0), 5, pads=0))

    def rounded(self, x):
        if not self.quantised:
            return x
        form = self.g.form(0.03)
        return self.g.node("DequantizeLinear", self.g.node("QuantizeLinear", x, *form), *form)

    def layer(self, x, filters, depth, size, pads, **attributes):
        g = self.g
        values = g.rng.integers(-127, 128, (filters, depth, size, size)).astype(np.int8)
        values[g.rng.random(filters) < 0.45] = 0
        values[:, g.rng.random(depth) < (0.3 if depth > 3 else 0)] = 0
        scales = (g.rng.uniform(0.01, 0.03, filters) / (size * depth**0.5)).astype(np.float32)
        weights = g.node("DequantizeLinear", values, scales, axis=0)
        x = g.node("Conv", x, weights, g.random(filters), pads=[pads] * 4, **attributes)
        self.channels = filters
        x = self.rounded(g.node("Relu", x) if g.rng.random() < 0.6 else x)
        return self.rounded(g.node("Tanh", x)) if g.rng.random() < 0.2 else x

    def convolution(self, x, filters=None, pads=None):
        pads = int(self.g.rng.integers(2)) if pads is None else pads
        filters = filters or int(self.g.rng.integers(17, 40))
        return self.layer(x, filters, self.channels, 1 + 2 * pads, pads)

    def depthwise(self, x):
        return self.layer(x, self.channels, 1, 3, 1, group=self.channels)

    def residual(self, x):
        return self.rounded(self.g.node("Add", x, self.convolution(x, self.channels)))

    def joined(self, x):
        channels = self.channels
        both = self.g.node("Concat", x, self.convolution(x), axis=1)
        self.channels += channels
        return self.rounded(both)

    def pooled(self, x):
        op = str(self.g.rng.choice(["MaxPool", "AveragePool"]))
        return self.rounded(self.g.node(op, x, kernel_shape=[3, 3], **PADDED))


@pytest.mark.parametrize("quantised", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_pruned_networks_give_the_same_results_with_less_work(seed, quantised, monkeypatch):
    network = PrunedNetwork(seed, quantised)
    feed = network.g.feed
    loaded = runnel.load(network.model)
    outputs, macs = loaded.run(feed), macs_of(loaded)
    monkeypatch.setenv("RUNNEL_KEEP_DEAD_CHANNELS", "1")
    whole = runnel.load(network.model)
    assert macs < macs_of(whole)
    if quantised:
        np.testing.assert_equal(outputs, whole.run(feed))
    else:
        assert_matches(outputs, reference(network.model, feed))
