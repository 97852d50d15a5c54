"""Fused and unfused plans against ONNX Runtime. RUNNEL_SEEDS sets how many graphs."""

import os

import numpy as np
import onnx
import pytest

import runnel
from bench.cases import without
from graphs import Graph, assert_matches, reference, reference_session
from random_graphs import RandomGraph

each_seed = pytest.mark.parametrize("seed", range(int(os.environ.get("RUNNEL_SEEDS", "400"))))


@pytest.mark.usefixtures("each_isa")
@each_seed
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


@each_seed
def test_random_graph_with_state_updated_in_place(seed):
    graph = RandomGraph(seed)
    graph.grow(3 + seed % 8)
    model, state = graph.close_loops()
    stream, run = runnel.load(model, state=state).stream(), reference_session(model)
    frame = without(graph.feed, state)
    carried = {name: np.zeros_like(graph.feed[name]) for name in state}
    text = onnx.printer.to_text(graph.proto)
    for step in range(3):
        expected = run(frame | carried)
        carried = {name: expected.pop(output) for name, output in state.items()}
        assert_matches(stream.step(frame), expected, f"step {step} of {state}\n{text}")


def test_optimise_decides_whether_layers_fuse():
    graph = Graph()
    product = graph.node("MatMul", graph.input("x", graph.random(2, 5)), graph.random(5, 7))
    model = graph.model(graph.node("Relu", graph.node("Add", product, graph.random(7))))
    assert len(runnel.load(model).stream().summary().layers) == 1
    assert len(runnel.load(model, optimise=False).stream().summary().layers) >= 3
