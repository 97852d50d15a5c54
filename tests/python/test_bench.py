import json
import subprocess
import sys

import numpy as np
import onnx
import pytest

from bench.cases import mismatch
from bench.litert import find_tflite_cases
from bench.measure import measure
from layers import Layer
from tflite_recurrent import keras_rnn, running_total


def write_case(folder, layer, error=0.0):
    data = folder / "test_data_set_0"
    data.mkdir(parents=True)
    model, feed = layer.build()
    (folder / "model.onnx").write_bytes(model)
    (folder / "case.json").write_text(json.dumps({"tolerance": 1e-4, "state": layer.state}))
    expected = {name: value + error for name, value in layer.expected().items()}
    for kind, arrays in (("input", feed), ("output", expected)):
        for index, (name, value) in enumerate(arrays.items()):
            onnx.save_tensor(onnx.numpy_helper.from_array(value, name), data / f"{kind}_{index}.pb")


def test_only_right_values_are_timed(tmp_path, pytestconfig):
    write_case(tmp_path / "cells/right", Layer("LSTM"))
    write_case(tmp_path / "cells/wrong", Layer("GRU"), error=0.01)
    write_case(tmp_path / "cells/filtered", Layer("RNN"))
    options = ["-k", "right|wrong", "--seconds", "0", "--json", tmp_path / "times.json"]
    command = [sys.executable, "-m", "bench", tmp_path, *options]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    assert "cells (1 of 2 cases)" in result.stdout
    right, wrong = json.loads((tmp_path / "times.json").read_text())
    assert list(right["times"]) == ["run", "step", "load"]
    assert not wrong["times"]
    assert "off by 0.01" in wrong["problem"]


@pytest.mark.parametrize(("make", "job"), [(lambda: keras_rnn(3), "run"), (running_total, "step")])
def test_tflite_cases_are_timed_beside_litert(tmp_path, make, job):
    (tmp_path / "model.tflite").write_bytes(make())
    (case,) = find_tflite_cases(tmp_path)
    result = measure(case, seconds=0)
    assert (result.problem, list(result.times)) == (None, [job, "load"])


@pytest.mark.parametrize(
    ("actual", "expected", "is_right"),
    [
        ([100.0, 0.9], [100.0, 0.0], True),
        ([100.0, 1.1], [100.0, 0.0], False),
        ([np.nan], [1.0], False),
        ([np.inf, 2.0], [np.inf, 1.0], False),
        ([np.nan, np.inf], [np.nan, np.inf], True),
        ([[1.0]], [1.0], False),
        (np.float32([1]), np.float64([1]), False),
        ([1001], [1000], False),
        (np.uint8([0]), np.uint8([2]), True),
        (np.uint8([0]), np.uint8([3]), False),
    ],
)
def test_the_tolerance_rule(actual, expected, is_right):
    assert (mismatch(np.array(actual), np.array(expected), 0.01) is None) == is_right
