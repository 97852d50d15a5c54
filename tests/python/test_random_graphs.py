"""Fused and unfused plans against ONNX Runtime. RUNNEL_SEEDS sets how many graphs."""

import os

import onnx
import pytest

import runnel
from graphs import Graph, assert_matches, reference
from random_graphs import RandomGraph


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("seed", range(int(os.environ.get("RUNNEL_SEEDS", "400"))))
def test_random_graph(seed):
    graph = RandomGraph(seed)
    model = graph.grow(1 + seed % 12)
    expected = reference(model, graph.feed)
    text = onnx.printer.to_text(graph.proto)
    for optimise in (False, True):
        loaded = runnel.load(model, optimise=optimise)
        # The second run meets whatever the first left in memory.
        for _ in range(2):
            assert_matches(loaded.run(graph.feed), expected, f"optimise={optimise}\n{text}")


def test_optimise_decides_whether_layers_fuse():
    graph = Graph()
    product = graph.node("MatMul", graph.input("x", graph.random(2, 5)), graph.random(5, 7))
    model = graph.model(graph.node("Relu", graph.node("Add", product, graph.random(7))))
    assert len(runnel.load(model).stream().summary().layers) == 1
    assert len(runnel.load(model, optimise=False).stream().summary().layers) >= 3
