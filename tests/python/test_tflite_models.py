"""Trained TFLite models and Keras exports from the folder that RUNNEL_MODELS names."""

import pytest

import runnel
from bench.cases import load_case, mismatch, models_folder
from bench.litert import (
    operator_name,
    schema,
    tolerance_for,
    unpack,
)
from tflite_files import assert_follows_litert, pack, paired_steps

# Their integer results may differ from the reference kernels' by rounding.
INEXACT_OPERATORS = {"LOGISTIC", "SOFTMAX", "TANH", "UNIDIRECTIONAL_SEQUENCE_LSTM"}


def files(pattern):
    models = models_folder()
    if models is None:
        return [pytest.param(None, marks=pytest.mark.skip(reason="RUNNEL_MODELS is not set"))]
    found = sorted(models.glob(pattern))
    assert found, f"RUNNEL_MODELS names {models}, which holds no {pattern}"
    return [pytest.param(path, id=f"{path.parent.name}-{path.stem}") for path in found]


each_file = pytest.mark.parametrize("path", files("*/*/*.tflite"))


@each_file
def test_outputs_follow_litert(path):
    content = path.read_bytes()
    assert_follows_litert(content, tolerance_for(unpack(content)))


def expose_inner_tensors(model):
    """Makes every computed tensor an output. Returns the names of those that must be exact."""
    graph = model.subgraphs[0]
    graph.outputs, inexact = [], set()
    for operator in graph.operators:
        results = [] if operator.outputs is None else list(operator.outputs)
        if operator_name(model, operator) in INEXACT_OPERATORS or inexact & set(operator.inputs):
            inexact.update(results)
        graph.outputs += [k for k in results if graph.tensors[k].type != schema.TensorType.RESOURCE]
    return {
        graph.tensors[index].name.decode()
        for index in graph.outputs
        if index not in inexact and graph.tensors[index].type != schema.TensorType.FLOAT32
    }


@each_file
def test_inner_tensors_follow_litert(path):
    model = unpack(path.read_bytes())
    exact = expose_inner_tensors(model)
    tolerance = tolerance_for(model)
    for step, (actual, expected) in enumerate(paired_steps(pack(model))):
        assert actual.keys() == expected.keys()
        for name, value in expected.items():
            assert not mismatch(actual[name], value, 0 if name in exact else tolerance), (
                step,
                name,
            )


@pytest.mark.parametrize("path", files("exports/*/float.tflite"))
def test_exports_give_what_keras_gave(path):
    case = load_case(path.parent)
    model = runnel.load(path)
    (frame,), (expected,) = case.inputs.values(), case.expected.values()
    (actual,) = model.run({model.inputs[0].name: frame}).values()
    assert not mismatch(actual, expected, case.tolerance)
