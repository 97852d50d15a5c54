"""threads=N gives the bits of one thread, and its workers rest and survive a fork."""

import os
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import runnel
from graphs import Graph, assert_matches, reference
from layers import Layer

pytestmark = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="it needs two CPUs")

LAYERS = [
    Layer("LSTM", hidden=203, features=77, batch=1, steps=9),
    Layer("LSTM", hidden=277, features=50, batch=7, peepholes=True, direction="bidirectional"),
    Layer("GRU", hidden=330, features=19, batch=1, steps=60, direction="reverse"),
    Layer("GRU", hidden=45, features=45, batch=33, attributes={"linear_before_reset": 1}),
    Layer("GRU", hidden=350, features=300, batch=4, lengths=(5, 1, 3, 2)),
    Layer("RNN", hidden=131, features=131, batch=64, steps=1),
]


def threads_now():
    return {int(task.name) for task in Path("/proc/self/task").iterdir()}


def switches_and_time(threads):
    return [Path(f"/proc/self/task/{each}/schedstat").read_text() for each in sorted(threads)]


def assert_threads_change_nothing(model, feed, **options):
    expected = runnel.load(model, **options).run(feed)
    shared = runnel.load(model, threads=3, **options)
    # Workers wake only once there has been work for a while.
    for _ in range(40):
        np.testing.assert_equal(shared.run(feed), expected)
    return expected


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: f"{layer.op}{layer.hidden}")
def test_a_recurrent_layer(layer):
    assert_matches(assert_threads_change_nothing(*layer.build()), layer.expected())


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: f"{layer.op}{layer.hidden}")
def test_a_layer_in_other_number_formats(layer):
    model, feed = layer.build()
    assert_threads_change_nothing(model, feed, weights="f16")
    quantised = runnel.quantize(model, {name: value[None] for name, value in feed.items()})
    assert_threads_change_nothing(quantised.onnx, feed)


def random_network(seed):
    graph = Graph(seed)
    draw = lambda low, high: int(graph.rng.integers(low, high))  # noqa: E731
    channels = draw(5, 70)
    x = graph.input("x", graph.random(draw(1, 3), channels, draw(9, 30), draw(9, 30)))
    y = graph.node("Conv", x, graph.random(channels, channels, 3, 3, scale=0.1), pads=[1] * 4)
    y = graph.node("Relu", graph.node("Add", x, y))
    y = graph.node("Conv", y, graph.random(channels, 1, 5, 5, scale=0.2), group=channels)
    y = graph.node("Flatten", graph.node("Conv", y, graph.random(draw(1, 9), channels, 1, 1)))
    for units in (draw(100, 900), draw(100, 900), draw(1, 200)):
        features = graph.shape(y)[1]
        y = graph.node("Gemm", y, graph.random(features, units, scale=features**-0.5))
    return graph.model(y), graph.feed


@pytest.mark.parametrize("seed", range(8))
def test_products_of_random_sizes(seed):
    model, feed = random_network(seed)
    assert_matches(assert_threads_change_nothing(model, feed), reference(model, feed))
    assert_threads_change_nothing(model, feed, weights=["f16", "int8"][seed % 2])
    assert_threads_change_nothing(runnel.quantize(model, {"x": feed["x"][None]}).onnx, feed)


def test_workers_help_with_large_layers_then_sleep_and_end_with_the_model():
    model, feed = LAYERS[2].build()
    before = threads_now()
    shared = runnel.load(model, threads=2)
    workers = threads_now() - before
    assert workers

    def wait_for_rest():
        for _ in range(100):
            seen = switches_and_time(workers)
            time.sleep(0.1)
            if switches_and_time(workers) == seen:
                return seen
        pytest.fail("the workers keep running")

    asleep = wait_for_rest()
    shared.run(feed)
    assert wait_for_rest() != asleep
    del shared
    assert not workers & threads_now()


def test_several_callers_share_one_model():
    model, feed = LAYERS[0].build()
    shared = runnel.load(model, threads=2)
    results = []
    callers = [
        threading.Thread(target=lambda: results.extend(shared.run(feed) for _ in range(100)))
        for _ in range(3)
    ]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    np.testing.assert_equal(results, [runnel.load(model).run(feed)] * 300)


def test_a_forked_child_starts_its_own_workers():
    model, feed = LAYERS[2].build()
    shared = runnel.load(model, threads=2)
    expected = shared.run(feed)["y"]
    if (child := os.fork()) == 0:
        is_right = np.array_equal(shared.run(feed)["y"], expected) and len(threads_now()) > 1
        del shared
        os._exit(0 if is_right else 1)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize("threads", [0, -1, 5000])
def test_a_count_out_of_range_is_refused(threads):
    with pytest.raises(runnel.Error, match=f"threads is {threads}, but must be from 1 to 1024"):
        runnel.load(LAYERS[0].build()[0], threads=threads)
