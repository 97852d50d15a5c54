"""TFLite's sparse tensors, against LiteRT."""

import numpy as np
import pytest
from scipy.sparse import bsr_array

import runnel
from bench.pruning import pruned
from tflite_files import Graph, assert_follows_litert, options, schema

SHAPE = (96, 128)


def level(size=0, segments=None, indices=None, width="Int32"):
    table = schema.DimensionMetadataT()
    table.denseSize = size
    if segments is not None:
        table.format = schema.DimensionType.SPARSE_CSR
        for field, values in (("arraySegments", segments), ("arrayIndices", indices)):
            vector = getattr(schema, f"{width}VectorT")()
            vector.values = values.tolist()
            setattr(table, field, vector)
            setattr(table, f"{field}Type", getattr(schema.SparseIndexVector, f"{width}Vector"))
    return table


def sparse_layer(block, width="Int32", by_columns=False):
    """The graph, its output, and how its weights are stored."""
    weights = pruned(*SHAPE, density=0.02, block=block)
    rows = bsr_array(weights.T if by_columns else weights, blocksize=block)
    form = schema.SparsityParametersT()
    form.traversalOrder = [1, 0] if by_columns else [0, 1]
    form.dimMetadata = [level(len(rows.indptr) - 1), level(0, rows.indptr, rows.indices, width)]
    form.blockMap = [axis for axis in (0, 1) if block[axis] > 1]
    for axis in form.blockMap:
        form.traversalOrder.append(len(form.traversalOrder))
        form.dimMetadata.append(level(block[axis]))
    g = Graph()
    stored = g.constant(rows.data, shape=SHAPE)
    g.table.tensors[stored].sparsity = form
    dense = g.shaped(g.op("DENSIFY", [stored]), *SHAPE)
    inputs = [g.input(1, SHAPE[1]), dense, g.weights(SHAPE[0])]
    return g, g.op("FULLY_CONNECTED", inputs, options("FullyConnected")), form


@pytest.mark.parametrize(
    "arguments",
    [((1, 1),), ((1, 1), "Uint16", True), ((1, 4), "Uint8"), ((16, 1),), ((4, 4), "Uint16")],
    ids=str,
)
def test_each_way_of_storing(arguments):
    g, y, _ = sparse_layer(*arguments)
    content = g.file(y)
    assert_follows_litert(content)
    assert runnel.load(content).stream().summary().macs < np.prod(SHAPE) / 10


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda form: form.traversalOrder.pop(), "its levels do not match its axes"),
        (lambda form: form.blockMap.__setitem__(0, 2), "its blocks do not divide"),
        (lambda form: setattr(form.dimMetadata[2], "denseSize", 0), "its blocks do not divide"),
        (lambda form: setattr(form.dimMetadata[1], "format", 0), "it has too few values"),
        (lambda form: form.dimMetadata[1].arraySegments.values.pop(), "its segments do not"),
        (lambda form: form.dimMetadata[1].arrayIndices.values.__setitem__(0, 32), "an index is"),
    ],
)
def test_damage_is_named(damage, message):
    g, y, form = sparse_layer((1, 4))
    damage(form)
    with pytest.raises(runnel.Error, match=f"its sparse form is damaged: {message}"):
        runnel.load(g.unchecked_file(y))
