"""Compressed sparse rows in the builder."""

import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from scipy import sparse

import runnel
from bench.pruning import pruned
from bundles import call
from graphs import assert_matches, reference
from onnx_graphs import normal
from runnel import layers


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
@pytest.mark.parametrize("layout", ["keras", "torch"])
def test_a_dense_layer_takes_scipys_formats(form, layout):
    weights, bias, x = pruned(300, 200, density=0.02), normal(200), normal(1, 300)
    kernel = form(weights if layout == "keras" else weights.T)
    dense = layers.Dense(kernel, bias, name="y")
    stream = runnel.Sequential([300], [dense], layout=layout).build().stream()
    assert [layer.kernel for layer in stream.summary().layers] == ["sparse_product"]
    assert_matches(stream.step({"input": x}), {"y": x @ weights + bias})


def test_scipys_repeated_elements_add_up():
    kernel = sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3]), shape=(1, 2))
    model = runnel.Sequential([1], [layers.Dense(kernel, name="y")]).build()
    np.testing.assert_array_equal(model.run({"input": np.float32([[1]])})["y"], [[2, 5]])


@pytest.mark.parametrize(("cell", "gates"), [(layers.GRU, 3), (layers.LSTM, 4)])
def test_a_sparse_recurrent_layer_equals_its_dense_twin_and_is_saved_sparse(cell, gates):
    matrices = [pruned(size, gates * 128, block=(1, 16)) for size in (70, 128)]
    feed = {"input": normal(1, 4, 70)}
    dense, listed = (
        runnel.Sequential([4, 70], [cell(*map(form, matrices), normal(gates * 128))]).build()
        for form in (np.asarray, sparse.csr_array)
    )
    expected = reference(dense.onnx(), feed)
    assert_matches(listed.run(feed), expected)
    assert len(onnx.load_from_string(listed.onnx()).graph.sparse_initializer) == 2
    assert_matches(reference(listed.onnx(), feed), expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"indptr": [0, 2]}, r"row starts are int64 \[2\], but must be 3 integers"),
        ({"indptr": [0, 3, 2]}, "row starts must rise from 0 to the number of values, 2"),
        ({"indptr": [1, 1, 2]}, "row starts must rise"),
        ({"indices": [0.0, 1.0]}, "columns are float64"),
        ({"indices": [0, 3]}, r"row 1 has column 3, which is outside \[2, 3\]"),
        ({"indices": [-1, 0]}, "row 0 has column -1"),
        ({"indices": [1, 1], "indptr": [0, 2, 2]}, r"element \[0, 1\] is given twice"),
        ({"shape": (2,)}, "must have two axes"),
    ],
)
def test_bad_rows_are_refused(change, message):
    kernel = layers.Csr([1.0, 2.0], [0, 2], [0, 1, 2], (2, 3))._replace(**change)
    with pytest.raises(runnel.Error, match=f"its kernel: .*{message}"):
        runnel.Sequential([2], [layers.Dense(kernel)])


def test_the_perceptron_example_gives_prims_sums_in_little_memory():
    script = Path(__file__).parents[2] / "examples/sparse_mlp/sparse_mlp.py"
    printed = call(sys.executable, script).decode()
    assert re.findall(r"sum ([\d,]+)", printed) == ["0", "11,264,465,050"]
    assert int(re.search(r"peak memory: (\d+) MB", printed)[1]) < 300
