"""ONNX models written node by node, for tests that need bodies, functions or malformed files."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

import graphs
import runnel

node = helper.make_node

# The oldest that has function overloads; ONNX Runtime refuses the newest.
IR_VERSION = 10


def ints(*values):
    return np.array(values, np.int64)


def floats(*values):
    return np.array(values, np.float32)


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def declared(name, example):
    example = np.asarray(example)
    return helper.make_tensor_value_info(
        name, helper.np_dtype_to_tensor_dtype(example.dtype), example.shape
    )


def graph(nodes, inputs, outputs, constants=None):
    """`inputs` maps names to examples, or to None for no declared type; `outputs` lists names."""
    untyped = helper.make_empty_tensor_value_info
    return helper.make_graph(
        nodes,
        "graph",
        [untyped(name) if x is None else declared(name, x) for name, x in inputs.items()],
        [untyped(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(x), name) for name, x in (constants or {}).items()],
    )


def model(nodes, inputs, outputs, constants=None, opset=21, **fields):
    return helper.make_model(
        graph(nodes, inputs, outputs, constants),
        opset_imports=[helper.make_opsetid("", opset), helper.make_opsetid("local", 1)],
        ir_version=IR_VERSION,
        **fields,
    )


def single(op, *operands, fed=1, outputs=1, opset=21, **attributes):
    """A one-node model and its feed: the first `fed` operands are inputs, and the rest weights."""
    names = ["" if x is None else f"x{index}" for index, x in enumerate(operands)]
    given = [(name, np.asarray(x)) for name, x in zip(names, operands, strict=True) if name]
    results = [f"y{index}" for index in range(outputs)]
    feed = dict(given[:fed])
    only = node(op, names, results, name="only", **attributes)
    return model([only], feed, results, dict(given[fed:]), opset), feed


def load(proto, **options):
    return runnel.load(proto.SerializeToString(), **options)


def run(proto, feed, **options):
    results = load(proto, **options).run(feed)
    return [results[output.name] for output in proto.graph.output]


def onnx_runtime(proto, feed):
    return list(graphs.reference(proto.SerializeToString(), feed).values())


def onnx_reference(proto, feed):
    return ReferenceEvaluator(proto).run(None, feed)


# Shares of the largest expected magnitude: a few roundings of each type.
TOLERANCES = {np.float16: 2e-3, np.float32: 1e-5, np.float64: 1e-12}


def assert_same(actual, expected):
    for got, wanted in zip(actual, map(np.asarray, expected), strict=True):
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        if wanted.dtype.type not in TOLERANCES:
            np.testing.assert_array_equal(got, wanted)
            continue
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(got, wanted, 0, TOLERANCES[wanted.dtype.type] * largest)


def check(proto: onnx.ModelProto, feed, reference=onnx_runtime):
    assert_same(run(proto, feed), reference(proto, feed))
