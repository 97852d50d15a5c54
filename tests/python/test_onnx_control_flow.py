"""If, Loop, Scan and sequences, both where they fold away and where they run."""

import numpy as np
import onnx
import pytest

import runnel
from onnx_graphs import (
    assert_same,
    check,
    floats,
    graph,
    ints,
    load,
    model,
    node,
    normal,
    onnx_runtime,
    run,
)

X = normal(2, 3)
YES = np.bool_(True)
# Enough iterations to pass the budget for unrolling.
LONG = 120_000


def choice(condition, output, if_true, if_false):
    """Each branch is a list of nodes, whose last gives the result."""
    return node(
        "If",
        [condition],
        [output],
        then_branch=graph(if_true, {}, if_true[-1].output),
        else_branch=graph(if_false, {}, if_false[-1].output),
    )


def is_positive(name, output):
    return [
        node("ReduceSum", [name], [f"{output}.sum"], keepdims=0),
        node("Greater", [f"{output}.sum", "zero"], [output]),
    ]


def kernels(proto, **options):
    return [layer.kernel for layer in load(proto, **options).stream().summary().layers]


def test_if_on_a_rank_around_an_lstm_folds_away():
    x = normal(5, 3)
    weights = {"w": normal(1, 16, 3), "r": normal(1, 16, 4), "two": np.int64(2), "one": ints(1)}
    lstm = node("LSTM", ["batched", "w", "r"], ["y"], hidden_size=4)
    unsqueeze = node("Unsqueeze", ["x", "one"], ["batched"])
    nodes = [
        node("Shape", ["x"], ["shape"]),
        node("Size", ["shape"], ["rank"]),
        node("Equal", ["rank", "two"], ["is_unbatched"]),
        choice(
            "is_unbatched",
            "batched",
            [node("Unsqueeze", ["x", "one"], ["a"])],
            [node("Identity", ["x"], ["b"])],
        ),
        lstm,
    ]
    proto, plain = (model(n, {"x": x}, ["y"], weights) for n in (nodes, [unsqueeze, lstm]))
    assert_same(run(proto, {"x": x}), onnx_runtime(plain, {"x": x}))
    assert kernels(proto) == kernels(plain)


def test_if_on_an_integer_input_may_change_shapes():
    nodes = [
        node("Equal", ["rate", "wide"], ["is_wide"]),
        choice(
            "is_wide",
            "y",
            [node("Concat", ["x", "x"], ["a"], axis=0)],
            [node("Neg", ["x"], ["b"])],
        ),
    ]
    proto = model(nodes, {"x": X, "rate": np.int64(0)}, ["y"], {"wide": np.int64(16000)})
    loaded = load(proto)
    for rate, expected in [(16000, np.vstack([X, X])), (8000, -X), (16000, np.vstack([X, X]))]:
        assert_same([loaded.run({"x": X, "rate": np.array(rate)})["y"]], [expected])
    with pytest.raises(runnel.Error, match="rate"):
        loaded.stream()


@pytest.mark.parametrize("x", [np.abs(X), -np.abs(X), floats([-1, -1, -1], [9, 9, 9])])
def test_nested_ifs_on_data_capture_outer_values(x):
    inner = [
        node("Gather", ["x", "first"], ["row"]),
        *is_positive("row", "inner"),
        choice("inner", "c", [node("Mul", ["x", "w"], ["a"])], [node("Identity", ["w"], ["b"])]),
    ]
    nodes = [
        node("Tanh", ["x"], ["t"]),
        *is_positive("x", "outer"),
        choice("outer", "y", inner, [node("Identity", ["t"], ["d"])]),
    ]
    constants = {"w": normal(2, 3, seed=1), "zero": np.float32(0), "first": np.int64(0)}
    check(model(nodes, {"x": x}, ["y"], constants), {"x": x})


def test_if_on_state_is_decided_at_each_step():
    nodes = [
        node("Not", ["flag"], ["next"]),
        choice("flag", "y", [node("Neg", ["x"], ["a"])], [node("Abs", ["x"], ["b"])]),
    ]
    proto = model(nodes, {"x": X, "flag": YES}, ["y", "next"])
    stream = load(proto, state={"flag": "next"}).stream()
    assert_same([stream.step({"x": X})["y"] for _ in range(3)], [np.abs(X), -X, np.abs(X)])


def test_a_shape_inside_a_run_time_branch_may_come_from_a_small_input():
    reshaped = [node("Reshape", ["x", "shape"], ["a"])]
    nodes = [*is_positive("x", "c"), choice("c", "y", reshaped, [node("Transpose", ["x"], ["b"])])]
    feed = {"x": np.abs(X), "shape": ints(3, 2)}
    proto = model(nodes, feed, ["y"], {"zero": np.float32(0)})
    check(proto, feed)
    with pytest.raises(runnel.UnsupportedError, match=r"\[6, 1\] in one branch and \[3, 2\]"):
        run(proto, feed | {"shape": ints(6, 1)})


def test_a_shape_that_depends_on_data_is_refused():
    nodes = [node("ArgMax", ["x"], ["shape"], keepdims=0), node("Expand", ["x", "shape"], ["y"])]
    with pytest.raises(runnel.UnsupportedError, match='"shape" decides a shape'):
        run(model(nodes, {"x": X}, ["y"]), {"x": X})


def loop(nodes, carried, results, trips="trips", condition="yes"):
    """The body's nodes read `i` and the keys of `carried`; `results` maps its outputs to ours."""
    inputs = {"i": np.int64(0), "go": YES} | dict.fromkeys(carried)
    body = graph(nodes, inputs, ["again", *results])
    return node("Loop", [trips, condition, *carried.values()], list(results.values()), body=body)


GO_ON = node("Identity", ["go"], ["again"])


def counted_model(steps, trips):
    """As Keras writes it: a carried counter ends the loop, and the weights are carried too."""
    body = [
        node("Gather", ["x", "t"], ["row"]),
        node("Mul", ["h", "w"], ["decayed"]),
        node("Add", ["decayed", "row"], ["h2"]),
        node("Add", ["t", "one"], ["t2"]),
        node("Less", ["t2", "steps"], ["again"]),
        node("Identity", ["w"], ["w2"]),
        node("Neg", ["h2"], ["out"]),
    ]
    carried = {"t": "start", "h": "h0", "w": "decay"}
    nodes = [loop(body, carried, {"t2": "count", "h2": "last", "w2": "same", "out": "y"})]
    constants = {
        "trips": np.int64(trips),
        "yes": YES,
        "start": np.int32(0),
        "one": np.int32(1),
        "steps": np.int32(steps),
        "h0": normal(3),
        "decay": floats(0.5, -0.25, 0.1),
    }
    feed = {"x": normal(steps, 3)}
    return model(nodes, feed, ["count", "last", "same", "y"], constants), feed


@pytest.mark.parametrize(
    ("steps", "trips"), [(1, 9), (7, 7), (7, 4), (7, 2**63 - 1), (LONG // 4, LONG)]
)
def test_counted_loop(steps, trips):
    check(*counted_model(steps, trips))


def test_a_long_loop_stays_a_loop():
    assert len(kernels(counted_model(LONG, LONG)[0])) < 30


def test_a_loop_that_never_runs_has_empty_scan_outputs():
    count, last, _, y = run(*counted_model(3, 0))
    assert_same([count, last, y], [np.int32(0), normal(3), normal(0, 3)])


def halving_model(outputs, trips="trips"):
    body = [
        node("Mul", ["h", "half"], ["h2"]),
        node("Sub", ["h2", "half"], ["excess"]),
        *is_positive("excess", "again"),
    ]
    nodes = [loop(body, {"h": "x"}, {"h2": "last", "excess": "rows"}, trips)]
    constants = {"trips": np.int64(6), "yes": YES, "half": np.float32(0.5), "zero": np.float32(0)}
    return model(nodes, {"x": X}, outputs, constants)


@pytest.mark.parametrize("scale", [0.1, 10, 1e6])
def test_loop_that_data_ends(scale):
    check(halving_model(["last"]), {"x": np.abs(X) * np.float32(scale)})


def test_loop_that_data_ends_needs_a_bound_and_no_scan_outputs():
    with pytest.raises(runnel.UnsupportedError, match="scan outputs depends on run-time data"):
        run(halving_model(["rows"]), {"x": X})
    with pytest.raises(runnel.UnsupportedError, match="needs a trip count"):
        run(halving_model(["last"], trips=""), {"x": X})


def test_loop_may_grow_a_tensor_and_a_sequence():
    body = [
        GO_ON,
        node("Cast", ["i"], ["number"], to=1),
        node("Add", ["x", "number"], ["item"]),
        node("Concat", ["pile", "item"], ["pile2"], axis=0),
        node("SequenceInsert", ["list", "item"], ["list2"]),
    ]
    nodes = [
        node("SequenceEmpty", [], ["empty"]),
        loop(body, {"pile": "x", "list": "empty"}, {"pile2": "grown", "list2": "items"}),
        node("ConcatFromSequence", ["items"], ["stacked"], axis=-1, new_axis=1),
    ]
    feed = {"x": X, "trips": np.array(3)}
    items = [X, X + 1, X + 2]
    results = run(model(nodes, feed, ["grown", "stacked"], {"yes": YES}), feed)
    assert_same(results, [np.vstack([X, *items]), np.stack(items, -1)])


def test_an_endless_loop_is_refused():
    nodes = [loop([GO_ON, node("Neg", ["h"], ["h2"])], {"h": "x"}, {"h2": "y"}, trips="")]
    with pytest.raises(runnel.Error, match="trip count"):
        run(model(nodes, {"x": X}, ["y"], {"yes": YES}), {"x": X})


def test_an_endless_loop_that_cannot_stay_a_loop_is_refused():
    body = [GO_ON, node("SequenceInsert", ["list", "x"], ["list2"])]
    nodes = [
        node("SequenceEmpty", [], ["empty"]),
        loop(body, {"list": "empty"}, {"list2": "items"}, trips=""),
        node("SequenceLength", ["items"], ["y"]),
    ]
    with pytest.raises(runnel.UnsupportedError, match="a sequence cannot be carried"):
        run(model(nodes, {"x": X}, ["y"], {"yes": YES}), {"x": X})


def running_sum_body():
    nodes = [
        node("Add", ["sum", "a"], ["sum2"]),
        node("Mul", ["sum2", "b"], ["product"]),
        node("Neg", ["b"], ["negated"]),
    ]
    return graph(nodes, dict.fromkeys(["sum", "a", "b"], normal(3)), ["sum2", "product", "negated"])


@pytest.mark.parametrize("steps", [1, 5, LONG])
def test_scan_axes_and_directions(steps):
    feed = {"first": normal(3), "p": normal(steps, 3), "q": normal(3, steps)}
    scan = node(
        "Scan",
        list(feed),
        ["total", "y", "z"],
        body=running_sum_body(),
        num_scan_inputs=2,
        scan_input_axes=[0, -1],
        scan_input_directions=[1, 0],
        scan_output_axes=[1, 0],
        scan_output_directions=[0, 1],
    )
    check(model([scan], feed, scan.output), feed)


def test_scan_has_a_batch_axis_in_opset_8():
    feed = {"first": normal(2, 3), "p": normal(2, 4, 3), "q": normal(2, 4, 3, seed=1)}
    attributes = {"body": running_sum_body(), "num_scan_inputs": 2, "directions": [0, 1]}
    scan = node("Scan", ["", *feed], ["total", "y", "z"], **attributes)
    check(model([scan], feed, scan.output, opset=8), feed)


def test_sequences_are_values():
    nodes = [
        node("SplitToSequence", ["x"], ["columns"], axis=1, keepdims=0),
        node("SequenceAt", ["columns", "where"], ["chosen"]),
        node("Neg", ["chosen"], ["negated"]),
        node("SequenceInsert", ["columns", "chosen"], ["one"]),
        node("SequenceInsert", ["columns", "negated"], ["other"]),
        node("SequenceInsert", ["other", "chosen", "back"], ["longer"]),
        node("SequenceErase", ["one", "back"], ["shorter"]),
        node("SequenceLength", ["longer"], ["length"]),
        node("ConcatFromSequence", ["longer"], ["y"], axis=0),
        node("ConcatFromSequence", ["shorter"], ["z"], axis=0),
    ]
    feed = {"x": X, "where": np.array(-1)}
    check(model(nodes, feed, ["length", "y", "z"], {"back": np.int64(-2)}), feed)


def test_a_pruned_matrix_is_looked_through_once_however_long_its_loop():
    weights = normal(1024, 1024) / 64 * (normal(1024, 1024, seed=1) > 0)
    nodes = [GO_ON, node("MatMul", ["h", "w"], ["sums"]), node("Sin", ["sums"], ["next"])]
    feed, constants = {"x": normal(1, 1024)}, {"w": weights, "trips": np.int64(3000), "yes": YES}
    proto = model([loop(nodes, {"h": "x"}, {"next": "y"})], feed, ["y"], constants)
    assert len(kernels(proto)) == 6000


def test_a_saved_model_leaves_undeclared_types_undeclared():
    nodes = [GO_ON, node("Add", ["count", "i"], ["next"])]
    feed, constants = {"x": np.array(5)}, {"trips": np.int64(4), "yes": YES}
    proto = model([loop(nodes, {"count": "x"}, {"next": "y"})], feed, ["y"], constants)
    assert onnx_runtime(onnx.load_from_string(load(proto).onnx()), feed) == [11]
