"""Each rewrite keeps ONNX Runtime's values, and is seen to fire."""

import numpy as np
import pytest

import runnel
from graphs import Graph, assert_matches, reference

pytestmark = pytest.mark.usefixtures("each_isa")


def checked_layers(graph, output):
    model = graph.model(output)
    loaded = runnel.load(model)
    assert_matches(loaded.run(graph.feed), reference(model, graph.feed))
    return loaded.stream().summary().layers


def kernels_of(graph, output):
    return [layer.kernel for layer in checked_layers(graph, output)]


def test_batch_norm_residual_and_activation_join_a_convolution():
    g = Graph()
    x = g.input("x", g.random(1, 3, 40))
    sums = g.node("Conv", x, g.random(3, 3, 1), g.random(3))
    statistics = [g.random(3), g.random(3), g.random(3), 1 + g.random(3) ** 2]
    total = g.node("Add", g.node("BatchNormalization", sums, *statistics), x)
    assert kernels_of(g, g.node("PRelu", total, g.random(3, 1))) == ["product"]


def test_elementwise_chain_is_one_pass_across_a_reshape():
    g = Graph()
    x = g.node("Exp", g.input("x", g.random(6, 35)))
    x = g.node("Where", g.node("Less", x, np.float32(0.8)), g.node("Tanh", x), x)
    x = g.node("Add", g.node("Reshape", x, np.int64([2, 3, 35])), 1 + g.random(35) ** 2)
    assert kernels_of(g, g.node("Div", np.float32(1), x)) == ["map"]


def test_producers_write_straight_into_a_concatenation():
    g = Graph()
    x = g.input("x", g.random(4, 9))
    parts = [g.node("MatMul", x, g.random(9, 40)), g.node("Sigmoid", x)]
    assert kernels_of(g, g.node("Concat", *parts, axis=1)) == ["product", "map"]


def test_taps_that_only_meet_padding_are_dropped():
    g = Graph()
    x = g.input("x", g.random(1, 8, 1, 2))
    y = g.node("Conv", x, g.random(20, 8, 3, 3), pads=[1, 1, 1, 1], strides=[1, 2])
    assert sum(layer.macs for layer in checked_layers(g, y)) == 20 * 8 * 2


def test_one_hot_product_is_a_lookup():
    g = Graph()
    chosen = g.input("chosen", np.int32([[3], [0], [-1], [6], [7], [-9], [99]]))
    one_hot = g.node("Cast", g.node("Equal", chosen, np.arange(7, dtype=np.int32)), to=1)
    assert "product" not in kernels_of(g, g.node("MatMul", one_hot, g.random(7, 5)))


def test_classifier_stores_no_sequence():
    g = Graph()
    x = g.input("x", g.random(500, 1, 3))
    sequence = g.node("GRU", x, g.random(1, 12, 3), g.random(1, 12, 4), hidden_size=4)
    (layer,) = checked_layers(g, g.node("Gather", sequence, np.int64(-1)))
    assert layer.output_bytes == 4 * 4
