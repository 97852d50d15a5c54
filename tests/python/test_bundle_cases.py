"""Trained models as bundles. RUNNEL_ALL_BUNDLES=1 builds every one, with both compilers."""

import os

import numpy as np
import pytest

import runnel
from bench.cases import find_cases, load_case, mismatches, models_folder, without
from bundles import assert_steps_match, step_bundle, step_reference
from graphs import reference_session

REAL = {case.name: case for case in find_cases(models_folder() / "real")} if models_folder() else {}
FLOAT = [name for name, case in REAL.items() if case.group != "quantised"]
SPREAD = [
    ("silero_vad", "clang++-22"),
    ("fastenhancer_t", "g++"),
    ("poem_lstm_loop", "clang++-22"),
    ("nnsplit_bilstm", "g++"),
    ("mlperf_resnet8", "g++"),
]
EVERY = [(name, compiler) for name in FLOAT for compiler in ("g++", "clang++-22")]


@pytest.mark.parametrize(
    ("name", "compiler"), EVERY if os.environ.get("RUNNEL_ALL_BUNDLES") else SPREAD
)
def test_a_native_bundle_is_right(tmp_path, models, name, compiler):
    case = load_case(models / "real" / name)
    model = runnel.load(case.model, **without(case.options, ["state"]))
    (outputs,) = step_bundle(model, [case.variable_inputs], tmp_path, "-lm", compiler=compiler)
    assert mismatches(outputs, case.expected, case.tolerance) == []


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
@pytest.mark.parametrize("name", ["silero_vad", "gtcrn_simple"])
def test_a_stream_on_a_board(models, name, target):
    case = load_case(models / "real" / name)
    given = without(case.inputs, case.state)
    expected = step_reference(reference_session(case.model), [given] * 3, case.state, case.inputs)
    frames = [without(given, case.constants)] * 3
    emulation = runnel.emulate(case.model, frames, target=target, **case.options)
    assert_steps_match(emulation.outputs, expected, case.tolerance)
    assert emulation.stack_bytes < 2048


def test_variables_start_from_their_initial_values(tmp_path, models):
    model = runnel.load(models / "tflite" / "mww_alexa" / "model.tflite")
    stream, rng = model.stream(), np.random.default_rng(0)
    (given,) = stream.inputs
    frames = [{given.name: rng.integers(-128, 128, given.shape, np.int8)} for _ in range(3)]
    np.testing.assert_equal(step_bundle(model, frames, tmp_path), [*map(stream.step, frames)])


@pytest.mark.parametrize("name", REAL)
def test_scratch_is_near_the_peak_of_live_tensors(name):
    summary = runnel.load(REAL[name].model, **REAL[name].options).stream().summary()
    assert summary.scratch_bytes <= 1.1 * max(layer.live_bytes for layer in summary.layers)
