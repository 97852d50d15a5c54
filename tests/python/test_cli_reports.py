"""`runnel inspect` and `runnel bench`, and what every command shares."""

import numpy as np
import pytest

import runnel
from graphs import Graph, accumulator, identity
from layers import Layer

GRU = Layer("GRU", steps=1, batch=1)
GRU_MACS = 3 * GRU.hidden * (GRU.features + GRU.hidden)


@pytest.fixture
def gru(cli):
    return cli.file("gru.onnx", GRU.build()[0])


def test_inspect(cli, gru):
    report = cli.json("inspect", gru, "--state", "h=h_out")
    assert report["inputs"][0] == {"name": "x", "type": "float32", "shape": [1, 1, GRU.features]}
    assert [output["name"] for output in report["outputs"]] == ["y", "h_out"]
    assert report["macs"] == sum(layer["macs"] for layer in report["layers"]) == GRU_MACS
    assert report["constant_bytes"] >= 4 * GRU_MACS
    assert report["state_bytes"] >= 4 * GRU.hidden
    text = cli("inspect", gru)
    assert "--state h=h_out" in text
    assert f"{GRU_MACS} MACs" in text


def test_open_dimensions_are_taken_as_one_and_that_is_said(cli):
    model = cli.file("adder.onnx", accumulator())
    report = cli.json("inspect", model)
    assert report["inputs"][0]["shape"] == ["batch", 3]
    assert report["assumed_shapes"] == {"x": [1, 3], "sum": [1, 3]}
    assert "--shape x=1,3" in cli("inspect", model)
    assert "--shape x=1,3" in cli("bench", model, "--seconds", 0)


def test_inspect_shows_the_inputs_of_a_model_that_needs_options(cli):
    graph = Graph()
    x = graph.input("x", graph.random(1), ["batch", "features"])
    model = cli.file("m.onnx", graph.model(graph.node("MatMul", x, graph.random(40, 8))))
    text = cli("inspect", model)
    assert "[batch, features]" in text
    assert "need --shape" in text
    assert cli.json("inspect", model, "--shape", "x=2,40")["macs"] == 2 * 40 * 8
    assert "MatMul_0" in cli("inspect", model, "--shape", "x=2,39", status=1)
    assert "MatMul_0" in cli("bench", model, status=1)


def test_bench(cli, gru):
    command = ["bench", gru, "--state", "h=h_out", "--seconds", 0.01]
    report = cli.json(*command, "--profile")
    times = [report[f"{name}_microseconds"] for name in ("min", "median", "p99", "max")]
    assert times == sorted(times)
    assert report["instruction_set"] == runnel.instruction_set()
    assert sum(layer["macs"] for layer in report["layers"] if "microseconds" in layer) == GRU_MACS
    assert "GRU_0" in cli(*command, "--profile")
    assert "GRU_0" not in cli(*command)


def test_bench_takes_shapes_and_values_from_inputs(cli):
    graph = Graph()
    index = graph.input("index", np.array([0]), ["count"])
    model = cli.file("m.onnx", graph.model(graph.node("Gather", graph.random(3), index)))
    np.save("good.npy", [2, 1])
    np.save("bad.npy", [3])
    report = cli.json("bench", model, "-i", "good.npy", "--seconds", 0, "--profile")
    assert report["layers"][-1]["shape"] == [2]
    assert "range" in cli("bench", model, "-i", "bad.npy", status=1)


def test_names_from_a_model_stay_text(cli):
    name = '../{}%s"\x1b[2J\x9b\n'
    model = cli.file("m.onnx", identity(np.float32(0), output=name))
    np.save("x.npy", 1.0)
    for text in (
        cli("inspect", model),
        cli("run", model, "-i", "x.npy"),
        cli("run", model, "-i", "x.npy", "-o", "out.npz"),
        cli("run", model, "-i", "x.npy", "--select", "z", status=1),
    ):
        assert '../{}%s"\\x1b[2J\\x9b' in text
    assert cli.json("inspect", model)["outputs"][0]["name"] == name
    assert cli.json("run", model, "-i", "x.npy")["outputs"] == {name: 1}
    assert list(np.load("out.npz").values()) == [1]


@pytest.mark.parametrize("command", ["run", "inspect", "bench"])
def test_exit_status(cli, gru, command):
    assert "--shape" in cli(command, "--help")
    assert "MODEL" in cli(command, status=2)
    assert "absent.onnx" in cli(command, "absent.onnx", status=1)
    assert "cut.onnx" in cli(command, cli.file("cut.onnx", GRU.build()[0][:999]), status=1)


def test_the_command_alone(cli):
    assert cli("--version").split() == ["runnel", runnel.__version__]
    assert "inspect" in cli(status=2)
    assert "walk" in cli("walk", status=2)
