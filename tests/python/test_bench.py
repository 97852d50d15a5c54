import json
import re
import subprocess
import sys

import numpy as np
import onnx
import pytest

from bench.cases import mismatch
from bench.floor import Hardware, Work
from bench.litert import find_tflite_cases
from bench.measure import measure
from bench.tables import fill_page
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
    options = [
        "-k",
        "right|wrong",
        "--against",
        "onnxruntime",
        "--seconds",
        "0",
        "--json",
        tmp_path / "times.json",
    ]
    command = [sys.executable, "-m", "bench", tmp_path, *options]
    result = subprocess.run(command, cwd=pytestconfig.rootpath, capture_output=True, text=True)
    assert result.returncode == 1, result.stderr
    assert re.search(r"cells +\| +1 of 2 ", result.stdout)
    right, wrong = json.loads((tmp_path / "times.json").read_text())
    assert list(right["figures"]) == ["Runnel", "ONNX Runtime"]
    for figures in right["figures"].values():
        assert list(figures["latency"]) == ["run", "step"]
        assert figures["peak_bytes"] > 0
    assert not wrong["figures"]
    assert "off by 0.01" in wrong["problems"]["Runnel"]


@pytest.mark.parametrize(("make", "job"), [(lambda: keras_rnn(3), "run"), (running_total, "step")])
def test_tflite_cases_are_timed_beside_litert(tmp_path, make, job):
    (tmp_path / "model.tflite").write_bytes(make())
    (case,) = find_tflite_cases(tmp_path)
    result = measure(case, 0, ["ai_edge_litert"])
    assert not result.problems
    assert list(result.figures["LiteRT"].latency) == [job]


def test_the_floor_is_arithmetic_or_one_read_from_the_cache_that_holds_the_weights():
    hardware = Hardware(float_macs=10, byte_macs=40, caches=[(100, 50), (1000, 20)], memory=5)
    works = [Work(30, 80, 100), Work(0, 0, 100), Work(30, 80, 200), Work(0, 0, 2000)]
    assert [hardware.floor_seconds(work) for work in works] == [5, 2, 10, 400]


def test_a_measured_part_replaces_only_its_own_place(tmp_path):
    page = tmp_path / "page.md"
    place = "<!-- measured: {} -->\n\n{}\n\n<!-- end -->\n".format
    page.write_text(place("a", "old") + "Text.\n" + place("b", "kept"))
    fill_page(page, {"a": "new"})
    assert page.read_text() == place("a", "new") + "Text.\n" + place("b", "kept")
    with pytest.raises(SystemExit, match='no place for "c"'):
        fill_page(page, {"b": "lost", "c": "new"})
    assert "kept" in page.read_text()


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
