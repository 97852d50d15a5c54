"""Sparse tensors in ONNX files: reading them, computing with them, and writing them again."""

import numpy as np
import onnx
import pytest

import runnel
from bench.pruning import pruned
from onnx_graphs import (
    assert_same,
    floats,
    ints,
    load,
    model,
    node,
    normal,
    onnx_runtime,
    run,
    single,
)
from quantising import snr_db
from sparse_graphs import given_sparse, listed, sparse_tensor


@pytest.mark.parametrize("coordinates", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("shape", [(2, 3), (3, 7, 9)])
def test_any_operator_reads_a_sparse_initializer(shape, dtype, coordinates):
    weights = pruned(*shape, density=0.4, dtype=dtype)
    proto, feed = single("Add", np.ones(shape, dtype), weights)
    assert_same(run(given_sparse(proto, "x1", coordinates=coordinates), feed), [weights + 1])


def test_constant_with_a_sparse_value():
    weights, feed = pruned(40, 50), {"x": normal(2, 40)}
    nodes = [
        node("Constant", [], ["w"], sparse_value=sparse_tensor("", weights)),
        node("MatMul", ["x", "w"], ["y"]),
    ]
    assert_same(run(model(nodes, feed, ["y"]), feed), [feed["x"] @ weights])


def with_listed(values, indices, shape=(10, 10)):
    proto = model([node("Add", ["x", "w"], ["y"])], {"x": floats(0)}, ["y"])
    proto.graph.sparse_initializer.append(listed("w", values, indices, shape))
    return proto


def test_indices_may_be_unsorted_narrow_or_absent():
    feed, expected = {"x": floats(0)}, np.zeros((10, 10), np.float32)
    empty = with_listed(floats(), ints())
    empty.graph.sparse_initializer[0].ClearField("indices")
    assert_same(run(empty, feed), [expected])
    expected.flat[[70, 3, 41]] = 1, 2, 3
    assert_same(run(with_listed(floats(1, 2, 3), np.int16([70, 3, 41])), feed), [expected])


@pytest.mark.parametrize(
    ("values", "indices", "shape", "message"),
    [
        (floats(1, 2), ints(13, 13), (10, 10), r"element \[1, 3\] is given twice"),
        (floats(1), ints(100), (10, 10), "index 100, which is outside"),
        (floats(1), ints(-1), (10, 10), "index -1, which is outside"),
        (floats(1), ints([0, 10]), (10, 10), "index 10, which is outside"),
        (floats(1, 2), ints(1), (10, 10), r"need integers of shape \[2\] or \[2, 2\]"),
        (floats(1), floats(1), (10, 10), "need integers"),
        (floats([1]), ints(1), (10, 10), "must be a list"),
        (floats(1), ints(1), (10, -1), "negative dimension"),
        (floats(1), ints(1), (1 << 20, 1 << 20), "more than the limit"),
    ],
)
def test_bad_sparse_tensors_are_refused_by_name(values, indices, shape, message):
    with pytest.raises(runnel.Error, match=f'sparse tensor "w": .*{message}'):
        load(with_listed(values, indices, shape))


def computed_weights():
    """Weights that pass through each kind of node that keeps them sparse, and one that does not."""
    constants = {
        "a": pruned(6, 20, 16),
        "b": pruned(30, 48, dtype=np.float16),
        "gain": normal(48),
        "shape": ints(-1, 48),
        "start": ints(-2),
        "end": ints(2),
        "axis": ints(0),
        "step": ints(-2),
    }
    nodes = [
        node("Transpose", ["a"], ["turned"], perm=[2, 0, 1]),
        node("Reshape", ["turned", "shape"], ["flat"]),
        node("Cast", ["b"], ["wide"], to=onnx.TensorProto.FLOAT),
        node("Concat", ["flat", "wide"], ["joined"], axis=0),
        node("Slice", ["joined", "start", "end", "axis", "step"], ["cut"]),
        node("Mul", ["gain", "cut"], ["scaled"]),
        node("MatMul", ["x", "scaled"], ["y"]),
        node("Add", ["cut", "gain"], ["filled"]),
        node("MatMul", ["x", "filled"], ["z"]),
    ]
    feed = {"x": normal(3, 33)}
    return model(nodes, feed, ["y", "z"], constants), feed


def test_a_saved_step_keeps_computed_weights_sparse():
    dense, feed = computed_weights()
    expected = onnx_runtime(dense, feed)
    sparse = given_sparse(dense, "a", "b")
    assert_same(run(sparse, feed), expected)
    saved = onnx.load_from_string(load(sparse, stream_axis={"x": 0}, chunk=3).step_onnx())
    assert len(saved.graph.sparse_initializer) == 1
    assert_same(onnx_runtime(saved, feed), expected)


def test_quantising_keeps_weights_sparse_and_gives_the_dense_models_values():
    constants = {"w": pruned(64, 80), "gain": normal(64), "shift": normal(64, seed=1)}
    constants["spread"] = np.ones(64, np.float32)
    nodes = [
        node("Gemm", ["x", "w"], ["sums"], transB=1),
        node("BatchNormalization", ["sums", "gain", "shift", "shift", "spread"], ["y"]),
    ]
    data = {"x": normal(32, 1, 80)}
    feed = {"x": data["x"][0]}
    dense = model(nodes, feed, ["y"], constants)
    from_dense, from_sparse = (
        onnx.load_from_string(runnel.quantize(each.SerializeToString(), data).onnx)
        for each in (dense, given_sparse(dense, "w"))
    )
    (stored,) = from_sparse.graph.sparse_initializer
    assert stored.values.data_type == onnx.TensorProto.INT8
    np.testing.assert_array_equal(run(from_sparse, feed), run(from_dense, feed))
    assert snr_db(onnx_runtime(from_sparse, feed)[0], onnx_runtime(dense, feed)[0]) > 28
