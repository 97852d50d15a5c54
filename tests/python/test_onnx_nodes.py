"""ONNX's own node tests. Each is right or refused, and only what is out of scope is refused."""

import re
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases

import runnel
import runnel.backend
from onnx_graphs import check, floats, node, normal, single

PAGE = Path(__file__).parents[2] / "docs" / "operators.md"
OPERATORS = set(re.findall(r"^\| (\w+) \|", PAGE.read_text().split("## Operators")[1], re.M))
TYPES = {*range(1, 14)} - {onnx.TensorProto.STRING}

# Cases that use only listed operators and types, and are refused all the same.
REFUSED = re.compile(r"test_training_dropout(_default)?(_mask)?$")

# Cases whose expected values ONNX Runtime misses too. They are compared with it instead.
DISPUTED = [
    # It expects its own rounding error, 1.9e-7, where the exact result is 0.
    r"test_dft_inverse(_opset19)?$",
    # It counts the part of a window that overhangs the padding as padding.
    r"test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True$",
    # The expansion takes the logarithm of a sum that has already rounded to 1.
    r"test_logsoftmax_small_log_probability_float(32|64)_axis_-?\d_expanded",
]


def is_tensor(value):
    return value.type.HasField("tensor_type")


with warnings.catch_warnings():
    warnings.simplefilter("ignore")
    CASES = [
        case
        for case in collect_testcases(None)
        if all(map(is_tensor, [*case.model.graph.input, *case.model.graph.output]))
    ]


def is_in_scope(graph):
    types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
    for each in graph.node:
        if each.domain or each.op_type not in OPERATORS:
            return False
        for attribute in each.attribute:
            if attribute.HasField("g") and not is_in_scope(attribute.g):
                return False
            types |= {attribute.t.data_type, attribute.i if attribute.name == "to" else 0}
    return types - {0} <= TYPES


def as_array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


def run_case(case):
    prepared = runnel.backend.prepare(case.model)
    for inputs, outputs in case.data_sets:
        results = prepared.run([as_array(x) for x in inputs])
        for actual, expected in zip(results, map(as_array, outputs), strict=True):
            assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, case.rtol, case.atol)
            else:
                np.testing.assert_array_equal(actual, expected)


IN_SCOPE = {c.name: c for c in CASES if is_in_scope(c.model.graph) and not REFUSED.match(c.name)}
OUT_OF_SCOPE = {case.name: case for case in CASES if case.name not in IN_SCOPE}


@pytest.mark.parametrize("name", IN_SCOPE)
def test_is_right(name):
    case = IN_SCOPE[name]
    if any(re.match(pattern, name) for pattern in DISPUTED):
        names = [each.name for each in case.model.graph.input]
        check(case.model, dict(zip(names, case.data_sets[0][0], strict=True)))
    else:
        run_case(case)


@pytest.mark.parametrize("name", OUT_OF_SCOPE)
def test_is_refused(name):
    with pytest.raises(runnel.UnsupportedError):
        run_case(OUT_OF_SCOPE[name])


def test_at_least_a_thousand_are_in_scope():
    assert len(IN_SCOPE) >= 1000


def test_backend_takes_an_array_a_list_or_a_dict():
    proto, feed = single("Neg", normal(3))
    x = feed["x0"]
    for inputs in (x, [x], feed):
        outputs = runnel.backend.run_model(proto, inputs)
        assert outputs[0] is outputs["y0"]
        np.testing.assert_array_equal(outputs[0], -x)
    with pytest.raises(runnel.Error, match="takes 1 inputs, but 2"):
        runnel.backend.run_model(proto, [x, x])


def test_backend_runs_one_node():
    clip = node("Clip", ["x", "", "high"], ["y"])
    (y,) = runnel.backend.run_node(clip, [floats(1, 5), np.float32(2)], opset_version=13)
    np.testing.assert_array_equal(y, [1, 2])


def test_backend_is_for_the_cpu():
    assert runnel.backend.supports_device("CPU")
    with pytest.raises(runnel.UnsupportedError, match="CUDA"):
        runnel.backend.prepare(single("Neg", normal(3))[0], "CUDA")
