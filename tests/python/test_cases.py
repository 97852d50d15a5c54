"""Trained models and framework exports from the folder that RUNNEL_MODELS names."""

import pytest

import runnel
from bench.cases import find_cases, mismatches, models_folder
from bench.engines import Runnel
from bench.trial import wrong_values

pytestmark = pytest.mark.usefixtures("each_isa")


def float_cases():
    models = models_folder()
    if models is None:
        return [pytest.param(None, marks=pytest.mark.skip(reason="RUNNEL_MODELS is not set"))]
    cases = find_cases(models / "real") + find_cases(models / "exports")
    assert cases, f"RUNNEL_MODELS names {models}, which holds no case"
    return [pytest.param(case, id=case.name) for case in cases if case.group != "quantised"]


each_case = pytest.mark.parametrize("case", float_cases())


@each_case
def test_run_and_stream_with_everything_fixed(case):
    assert wrong_values(case, Runnel(case)) == []


@each_case
def test_run_with_no_options(case):
    outputs = runnel.load(case.model).run(case.inputs)
    assert mismatches(outputs, case.expected, case.tolerance) == []


@each_case
def test_run_without_optimising(case):
    outputs = runnel.load(case.model, optimise=False).run(case.inputs)
    assert mismatches(outputs, case.expected, case.tolerance) == []
