"""Loading, options and descriptions."""

import resource
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest

import runnel
from graphs import Graph, accumulator, assert_matches, identity
from layers import Layer

FIXED = {"shapes": {"x": (2, 3), "sum": [2, 3]}, "constants": {"gain": 2}}


def described(infos):
    return [(info.name, info.dtype, info.shape) for info in infos]


def test_loads_from_a_path_or_bytes(tmp_path):
    path = tmp_path / "modèle vocal.onnx"
    path.write_bytes(accumulator())
    for source in (path, str(path), accumulator(), bytearray(accumulator())):
        outputs = runnel.load(source).run({"x": [[1, 2, 3]], "sum": [[1, 1, 1]], "gain": 2})
        assert {name: value.tolist() for name, value in outputs.items()} == {
            "y": [[4, 6, 8]],
            "sum_out": [[2, 3, 4]],
        }


def test_external_data_needs_the_path(tmp_path):
    layer, path = Layer("GRU"), tmp_path / "model.onnx"
    model, feed = layer.build()
    onnx.save(onnx.load_from_string(model), path, save_as_external_data=True, location="weights")
    assert_matches(runnel.load(path).run(feed), layer.expected())
    with pytest.raises(runnel.Error, match="from its path"):
        runnel.load(path.read_bytes())


def test_describes_the_file():
    model = runnel.load(accumulator())
    row = (np.float32, ("batch", 3))
    assert described(model.inputs) == [("x", *row), ("sum", *row), ("gain", np.float32, ())]
    assert described(model.outputs) == [("y", *row), ("sum_out", *row)]
    assert model.metadata == {"job": "adds up"}
    assert model.likely_state() == {"sum": "sum_out"}


def test_options_fix_shapes_and_remove_inputs():
    model = runnel.load(accumulator(), state={"sum": "sum_out"}, **FIXED)
    row = (np.float32, (2, 3))
    assert described(model.inputs) == [("x", *row), ("sum", *row)]
    assert described(model.stream().inputs) == [("x", *row)]
    assert described(model.stream().outputs) == [("y", *row)]


def test_threads_run_one_model_on_changing_shapes():
    model = runnel.load(accumulator(), constants={"gain": 2})

    def is_right(seed):
        x = Graph(seed).random(1 + seed % 100, 3)
        return np.array_equal(model.run({"x": x, "sum": x})["y"], 4 * x)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(is_right, range(1000)))


def test_a_name_that_is_not_utf8_is_still_usable():
    model = identity(np.float32(0), output="@@@").replace(b"@@@", b"a\xffb")
    assert runnel.load(model).run({"x": 1}) == {"a\\xffb": 1}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shapes": {"z": (1, 3)}}, '"z"'),
        ({"shapes": {"x": (3,)}}, '"x"'),
        ({"shapes": {"x": (1 << 40, 3)}}, "elements"),
        ({"shapes": {"x": "wide"}}, '"x".*integers'),
        ({"shapes": {"x": (1.5, 3)}}, '"x".*integers'),
        ({"shapes": [1, 3]}, "shapes.*dict"),
        ({"constants": {"z": 1}}, '"z"'),
        ({"constants": {"gain": "loud"}}, '"gain".*numbers'),
        ({"constants": {"gain": [1, 2]}}, '"gain"'),
        ({"state": {"z": "sum_out"}}, '"z"'),
        ({"state": {"sum": "z"}}, '"z"'),
        ({"state": {"sum": 1}}, '"sum".*name'),
        ({"state": {"gain": "y"}, "constants": {}}, '"gain"'),
        ({"shapes": {}}, '"x"'),
        ({"optimise": "no"}, "optimise"),
        ({"colour": "red"}, "colour"),
    ],
)
def test_a_bad_option_is_refused_with_the_cause(options, cause):
    with pytest.raises(runnel.Error, match=cause):
        runnel.load(accumulator(), **FIXED | options).stream()


def test_what_is_not_a_model_is_refused(tmp_path):
    for source, cause in [
        (tmp_path / "absent.onnx", "absent.onnx"),
        (tmp_path, tmp_path.name),
        (b"", "ONNX|empty"),
        (b"plain text, not a model", "ONNX"),
        (42, "path or bytes"),
        (None, "path or bytes"),
    ]:
        with pytest.raises(runnel.Error, match=cause):
            runnel.load(source)


def test_a_truncated_model_is_refused():
    model, _ = Layer("GRU", hidden=2, features=2).build()
    for size in range(len(model)):
        with pytest.raises(runnel.Error):
            runnel.load(model[:size])


def test_every_unknown_operator_is_named_at_once():
    graph = Graph()
    graph.node("Relu", graph.input("x", graph.random(2)), outputs="y")
    model = onnx.load_from_string(graph.model("y"))
    model.graph.node[0].CopyFrom(onnx.helper.make_node("Levitate", ["x"], ["lifted"]))
    model.graph.node.append(onnx.helper.make_node("Vanish", ["lifted"], ["y"]))
    with pytest.raises(runnel.UnsupportedError, match=r"(?s)Levitate.*Vanish"):
        runnel.load(model.SerializeToString())
    assert issubclass(runnel.UnsupportedError, runnel.Error)


def test_shapes_that_do_not_fit_name_the_node():
    graph = Graph()
    x = graph.input("x", graph.random(1, 39), ["batch", "features"])
    model = graph.model(graph.node("MatMul", x, graph.random(40, 8)))
    with pytest.raises(runnel.Error, match=r'"MatMul_0".*39.*40'):
        runnel.load(model).run(graph.feed)


def test_an_index_out_of_range_is_an_error():
    graph = Graph()
    index = graph.input("index", np.array([3]))
    model = runnel.load(graph.model(graph.node("Gather", graph.random(3), index)))
    for call in (model.run, model.stream().step):
        with pytest.raises(runnel.Error, match="range"):
            call(graph.feed)


def test_an_unknown_instruction_set_is_refused_by_name(monkeypatch):
    monkeypatch.setenv("RUNNEL_ISA", "sse9")
    with pytest.raises(runnel.Error, match="sse9"):
        runnel.load(accumulator())


def test_a_thousand_lengths_keep_memory_flat(models):
    def resident_bytes():
        return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()

    model = runnel.load(models / "real" / "nnsplit_bilstm" / "model.onnx")
    lengths = np.random.default_rng(0).permutation(1000) + 1
    sizes = []
    for half in np.split(lengths, 2):
        for length in half:
            (output,) = model.run({"input": np.ones((1, length), np.uint8)}).values()
            assert output.shape == (1, length, 2)
        sizes.append(resident_bytes())
    # A plan that kept its buffers, or its own copy of the weights, would hold over 1 MB.
    assert sizes[1] - sizes[0] < 25e6
