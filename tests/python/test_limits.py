"""Small files that ask for a great deal. Without its limit, each would run for minutes or more."""

import numpy as np
import pytest

import runnel
from onnx_graphs import floats, graph, ints, load, model, node, normal

X = {"x": normal(1, 4)}


def with_constant(nodes, constants):
    """x plus the sum of `c`."""
    ending = [node("ReduceSum", ["c"], ["sum"], keepdims=0), node("Add", ["x", "sum"], ["y"])]
    return model([*nodes, *ending], X, ["y"], {"one": floats(1), **constants})


def loop(nodes, depth, trips, first, result):
    """`nodes` turn s{depth} into r{depth}."""
    inputs = dict.fromkeys(f"{name}{depth}" for name in "iks")
    condition = node("Identity", [f"k{depth}"], [f"next{depth}"])
    body = graph([condition, *nodes], inputs, [f"next{depth}", f"r{depth}"])
    return node("Loop", [trips, "", first], [result], body=body)


def huge_product():
    nodes = [node("Add", ["row", "column"], ["a"]), node("MatMul", ["a", "a"], ["c"])]
    return with_constant(nodes, {"row": normal(1, 4000), "column": normal(4000, 1)})


def huge_constant():
    nodes = [node("Expand", ["one", "shape"], ["a"]), node("CumSum", ["a", "axis"], ["c"])]
    return with_constant(nodes, {"shape": ints(3 << 28), "axis": np.array(0)})


def endless_constant_loop():
    repeat = loop([node("MatMul", ["s0", "w"], ["r0"])], 0, "trips", "w", "c")
    return with_constant([repeat], {"w": normal(256, 256), "trips": np.array(9_000_000)})


def long_loop():
    repeat = loop([node("Tanh", ["s0"], ["r0"])], 0, "trips", "x", "y")
    return model([repeat], X, ["y"], {"trips": np.array(10**9)})


def growing_loop():
    repeat = loop([node("Concat", ["s0", "x"], ["r0"], axis=0)], 0, "trips", "x", "y")
    return model([repeat], X, ["y"], {"trips": np.array(9_000_000)})


def huge_output():
    return model([node("Expand", ["x", "shape"], ["y"])], X, ["y"], {"shape": ints(2**29 - 1, 4)})


def overflowing_size():
    return model([node("Tile", ["x", "times"], ["y"])], X, ["y"], {"times": ints(2**62, 2**62)})


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (huge_product, "limit of 1073741824 operations"),
        (huge_constant, "constants that the model computes pass the limit"),
        (endless_constant_loop, "limit of 1073741824 operations"),
        (long_loop, "limit of 10000000"),
        (growing_loop, "9000000 iterations would expand"),
        (huge_output, "working memory"),
        (overflowing_size, "limit"),
    ],
)
def test_is_refused(make, message):
    with pytest.raises(runnel.Error, match=message):
        load(make())
