"""Streamed equals offline: on random graphs, and on the trained models that can stream."""

import numpy as np
import pytest

import runnel
from bench.cases import find_cases, mismatches, models_folder
from graphs import assert_matches, reference, reference_session
from stream_graphs import (
    AXES,
    TIME,
    RandomModel,
    frames,
    joined,
    step_through,
    streamed,
    streamed_in_onnx_runtime,
)

# Enough for five layers to crop and stride, and still leave frames to reflect.
LEAST_FRAMES = 64


def random_stream(seed):
    random = RandomModel(seed)
    chunk = random.least_chunk * random.pick(1, 1, 2, 3, 7)
    steps = -(-LEAST_FRAMES * random.least_chunk // chunk) + random.pick(0, 1, 2)
    feed = {"x": random.graph.random(*random.shape, steps * chunk)}
    return random.file, feed, chunk


@pytest.mark.parametrize("seed", range(300))
def test_a_random_model_streams_its_offline_outputs(seed):
    file, feed, chunk = random_stream(seed)
    offline = reference_session(file)
    model = runnel.load(file, stream_axis=AXES, chunk=chunk)
    stream = model.stream()
    steps = step_through(stream, feed, AXES, chunk)
    assert_matches(joined(model.timing, [*steps, stream.flush()]), offline(feed))
    if "last" in model.timing:
        earlier = offline({"x": frames(feed["x"], TIME, 0, -chunk)})
        assert_matches({"last": steps[-2]["last"]}, {"last": earlier["last"]})


@pytest.mark.parametrize("seed", range(1000, 1060))
def test_a_saved_step_streams_in_onnx_runtime(seed):
    file, feed, chunk = random_stream(seed)
    model = runnel.load(file, stream_axis=AXES, chunk=chunk)
    assert_matches(streamed_in_onnx_runtime(model, feed, AXES, chunk), reference(file, feed))


def streamable_cases():
    models = models_folder()
    if models is None:
        return [pytest.param(None, marks=pytest.mark.skip(reason="RUNNEL_MODELS is not set"))]
    cases = find_cases(models / "real") + find_cases(models / "exports")
    return [pytest.param(case, id=case.name) for case in cases if case.stream_axis]


def check_case(case, chunk, run):
    """A length of no whole chunks is extended with NaN, which must not reach the earlier frames."""
    model = runnel.load(case.model, stream_axis=case.stream_axis, chunk=chunk, **case.options)
    feed = case.variable_inputs
    for name, axis in case.stream_axis.items():
        extra = -feed[name].shape[axis] % chunk
        widths = [(0, extra * (index == axis)) for index in range(feed[name].ndim)]
        feed[name] = np.pad(feed[name], widths, constant_values=np.nan)
    actual, expected = run(model, feed, case.stream_axis, chunk), dict(case.expected)
    for name, timing in model.timing.items():
        if timing.axis is not None:
            actual[name] = frames(actual[name], timing.axis, 0, -extra or None)
        elif extra:
            del actual[name], expected[name]
    assert mismatches(actual, expected, case.tolerance) == []


@pytest.mark.parametrize("chunk", [1, 3, 7])
@pytest.mark.parametrize("case", streamable_cases())
def test_a_trained_model_streams_its_offline_outputs(case, chunk):
    check_case(case, chunk, streamed)


@pytest.mark.parametrize("case", streamable_cases())
def test_a_trained_model_saves_a_step_for_onnx_runtime(case):
    check_case(case, 3, streamed_in_onnx_runtime)
