"""Lambda layers, custom operators, and the callback after each layer."""

import gc
import os
import threading
import weakref

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import runnel
from building import assert_close, check, random
from bundles import Spotter, assert_steps_match, step_bundle
from graphs import Graph
from runnel import layers

RNG = np.random.default_rng(0)
X, KERNEL, HEAD = random(RNG, 1, 12, 3), random(RNG, 3, 3, 4), random(RNG, 4, 2)
CONVOLVED = sum(np.pad(X, [(0, 0), (2, 0), (0, 0)])[:, k : k + 12] @ KERNEL[k] for k in range(3))


def around(layer):
    conv = layers.Conv(KERNEL, padding="causal")
    return runnel.Sequential((None, 3), [conv, layer, layers.Dense(HEAD, name="y")])


def custom_model(outputs=("y",), **attributes):
    nodes = [
        helper.make_node("Transpose", ["x"], ["t"]),
        helper.make_node("Scale", ["t", "w"], outputs, "custom", domain="acme", **attributes),
    ]
    x = helper.make_tensor_value_info("x", TensorProto.FLOAT, ["n", 3])
    results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
    w = helper.make_tensor("w", TensorProto.FLOAT, [1], [3])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("acme", 1)]
    graph = helper.make_graph(nodes, "custom", [x], results, [w])
    return helper.make_model(graph, opset_imports=opsets).SerializeToString()


@pytest.mark.parametrize(
    "options", [{}, {"optimise": False}, {"jit": True}, {"threads": 2}], ids=str
)
def test_a_lambda_runs_between_layers(options, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    model = around(layers.Lambda(np.sin)).build(**options)
    assert_close(model.run({"input": X})["y"], np.sin(CONVOLVED) @ HEAD)


def test_a_lambda_with_two_inputs_and_its_own_shape_and_type():
    builder = runnel.Builder()
    a, b = builder.input("a", (None, 3)), builder.input("b", (3,))
    best = layers.Lambda(lambda a, b: (a * b).argmax(-1), (None,), output_type=np.int64)([a, b])
    assert (best.shape, best.dtype) == ((1, None), np.int64)
    model = builder.build()
    for length in (12, 5):
        y = model.run({"a": X[:, :length], "b": X[:, 0]})["lambda"]
        np.testing.assert_array_equal(y, (X[:, :length] * X[:, 0]).argmax(-1))


def test_a_saved_lambda_is_found_by_name(tmp_path):
    around(layers.Lambda(np.sin, function="wave")).build().save(tmp_path / "model.onnx")
    with pytest.raises(runnel.UnsupportedError, match='give "wave" in functions'):
        runnel.load(tmp_path / "model.onnx")
    model = runnel.load(tmp_path / "model.onnx", functions={"wave": np.cos})
    assert_close(model.run({"input": X})["y"], np.cos(CONVOLVED) @ HEAD)
    with pytest.raises(runnel.Error, match="only declared"):
        runnel.load(tmp_path / "model.onnx", functions={"wave": None}).run({"input": X})


def test_a_failed_save_leaves_no_file(tmp_path):
    model = around(layers.ReLU()).build()
    (tmp_path / "taken").mkdir()
    with pytest.raises(runnel.Error, match="taken"):
        model.save(tmp_path / "taken")
    assert [each.name for each in tmp_path.iterdir()] == ["taken"]


def test_a_lambda_named_as_an_operator_leaves_that_operator_alone():
    model = around(layers.Lambda(np.sin, name="Conv")).build()
    assert_close(model.run({"input": X})["y"], np.sin(CONVOLVED) @ HEAD)


def test_a_lambda_streams_only_on_a_promise():
    with pytest.raises(runnel.Error, match=r'"lambda".*per_frame'):
        around(layers.Lambda(np.sin)).build(stream_axis={"input": 1})
    model = around(layers.Lambda(np.sin, per_frame=True)).build(stream_axis={"input": 1}, chunk=3)
    assert_close(model.stream().run({"input": X})["y"], np.sin(CONVOLVED) @ HEAD)
    with pytest.raises(runnel.UnsupportedError, match='"lambda"'):
        model.step_onnx()
    with pytest.raises(runnel.Error, match="does not have the frames"):
        around(layers.Lambda(np.sin, (5, 4), per_frame=True)).build(stream_axis={"input": 1})


def test_a_lambda_stays_in_float_when_its_neighbours_are_quantised():
    model = around(layers.Lambda(np.sin)).build()
    result = runnel.quantize(model, {"input": np.concatenate([X, random(RNG, 20, 12, 3)])})
    assert (result.integer_layers, result.float_layers[0].name) == (["conv", "y"], "lambda")
    y = runnel.load(result.onnx, functions={"lambda": np.sin}).run({"input": X})["y"]
    np.testing.assert_allclose(y, np.sin(CONVOLVED) @ HEAD, atol=0.3)


def test_a_function_that_fails():
    def broken(x):
        raise KeyError("mine")

    model = around(layers.Lambda(broken)).build(shapes={"input": X.shape})
    for run in (model.run, model.stream().step):
        with pytest.raises(KeyError, match="mine"):
            run({"input": X})
    for function, message in [
        (np.ravel, r"float32 \[48\].*declared as float32 \[1, 12, 4\]"),
        (lambda x: None, "None"),
    ]:
        with pytest.raises(runnel.Error, match=f'function "lambda" failed: it returned {message}'):
            around(layers.Lambda(function)).build().run({"input": X})


def test_threads_share_a_model_with_a_lambda():
    model, results = around(layers.Lambda(np.sin)).build(), []
    work = lambda: results.extend(model.run({"input": X})["y"] for _ in range(50))  # noqa: E731
    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert_close(np.concatenate(results), np.repeat(np.sin(CONVOLVED) @ HEAD, 200, 0))


def test_a_custom_operator_gets_its_attributes_and_states_its_outputs():
    def scale(x, w, *, gain, axes, mode):
        assert (mode, list(axes)) == ("fast", [1])
        return x * w * gain, x.sum(1)

    def outputs(x, w, **attributes):
        return [(x.shape, x.dtype), (x.shape[:1], "float32")]

    file = custom_model(("y", "total"), gain=0.5, axes=[1], mode="fast")
    with pytest.raises(runnel.UnsupportedError, match=r"operator acme\.Scale"):
        runnel.load(file)
    results = runnel.load(file, functions={"acme.Scale": runnel.Function(scale, outputs)}).run(
        {"x": X[0]}
    )
    assert_close(results["y"], 1.5 * X[0].T)
    assert_close(results["total"], X[0].sum(0))
    with pytest.raises(runnel.UnsupportedError, match='attribute "names"'):
        runnel.load(custom_model(names=["a"]), functions={"acme.Scale": scale}).run({"x": X[0]})


SCALE_IN_C = """
#include <string.h>
#include "model.h"
int model_call_acme_Scale(const runnel_bundle_call *call) {
  const runnel_bundle_array *gain = &call->attributes[0], *mode = &call->attributes[1];
  const float *x = call->inputs[0].data, *w = call->inputs[1].data;
  float *y = call->outputs[0].data;
  if (strcmp(gain->name, "gain") || strcmp(mode->data, "a\\"b")) return 8;
  if (call->inputs[0].shape[1] != 12) return 9;
  for (size_t i = 0; i < call->outputs[0].count; ++i)
    y[i] = x[i] * *w * *(const float *)gain->data;
  return 0;
}
"""


def test_a_bundle_calls_its_function_by_name(tmp_path, cli):
    file = custom_model(gain=0.5, mode='a"b')
    model = runnel.load(file, functions={"acme.Scale": None}, shapes={"x": (12, 3)})
    (tmp_path / "scale.c").write_text(SCALE_IN_C)
    assert_steps_match(
        step_bundle(model, [{"x": X[0]}], tmp_path, "scale.c"), [{"y": 1.5 * X[0].T}]
    )
    model = runnel.load(file, functions={"acme.Scale": lambda x, w, **_: x}, shapes={"x": (12, 3)})
    with pytest.raises(runnel.UnsupportedError, match=r'"acme\.Scale" is not on the board'):
        runnel.emulate(model, [{"x": X[0]}], target="cortex-m4")
    options = "--function", "acme.Scale", "--shape", "x=12,3", "--target", "cortex-m4"
    cli("compile", cli.file("custom.onnx", file), "-o", "out", *options, "--max-flash", 20000)
    assert "int custom_call_acme_Scale(" in (tmp_path / "out/custom.h").read_text()


def classifier():
    mean = np.arange(4, dtype=np.float32)
    stack = [
        layers.Conv(KERNEL, padding="causal"),
        layers.BatchNorm(None, None, mean, np.ones(4), epsilon=0),
        layers.ReLU(),
        layers.Dense(HEAD, np.ones(2), name="y"),
    ]
    active = np.maximum(CONVOLVED - mean, 0)
    values = {"conv": CONVOLVED, "batch_norm": CONVOLVED - mean, "activation": active}
    return runnel.Sequential((None, 3), stack), values | {"y": active @ HEAD + 1}


def test_the_callback_sees_each_layer_in_order_and_in_its_layout():
    (builder, expected), seen = classifier(), {}
    file = check(builder, {"input": X}, expected["y"]).onnx()
    for model in (
        builder.build(after_layer=seen.__setitem__),
        runnel.load(file, after_layer=seen.__setitem__),
    ):
        seen.clear()
        assert list(model.run({"input": X})) == ["y"]
        assert list(seen) == list(expected)
        for name, value in expected.items():
            assert_close(seen[name], value)


def test_the_callback_sees_the_frames_of_a_step():
    (builder, expected), seen = classifier(), []
    options = {"stream_axis": {"input": 1}, "chunk": 4}
    model = builder.build(after_layer=lambda *pair: seen.append(pair), **options)
    assert_close(model.stream().run({"input": X})["y"], expected["y"])
    for name, value in expected.items():
        assert_close(np.concatenate([y for each, y in seen if each == name], 1), value)
    assert list(model.timing) == ["y"]
    assert [each.name for each in runnel.load(model.step_onnx()).outputs][:1] == ["y"]


def test_the_callback_stops_the_layers_after_it():
    calls = []
    builder = around(layers.Lambda(lambda x: calls.append("lambda") or x))
    model = builder.build(after_layer=lambda name, _: name != "conv", shapes={"input": X.shape})
    for run in (model.run, model.stream().step):
        with pytest.raises(runnel.Stopped):
            run({"input": X})
    assert not calls


def test_the_callback_sees_each_node_of_a_file_and_stays_out_of_its_bundle(tmp_path):
    spotter, seen = Spotter(), {}
    model = spotter.load(after_layer=seen.__setitem__)
    stream = model.stream()
    steps = [stream.step(frame) for frame in spotter.frames]
    assert_steps_match(steps, spotter.expected)
    assert len(seen) == 7
    assert seen["h_out"].shape == (1, 1, 11)
    np.testing.assert_array_equal(seen["y"], steps[-1]["y"])
    for name, each in {"watched": model, "plain": spotter.load()}.items():
        runnel.compile(each, tmp_path / name)
    assert (tmp_path / "watched/model.cpp").read_text() == (
        tmp_path / "plain/model.cpp"
    ).read_text()


def test_the_callback_sees_a_quantised_layer_as_it_is_rounded():
    (builder, expected), seen = classifier(), {}
    model = builder.build(after_layer=seen.__setitem__)
    file = runnel.quantize(model, {"input": X}).onnx
    assert not seen
    y = runnel.load(file, after_layer=seen.__setitem__).run({"input": X})["y"]
    np.testing.assert_array_equal(seen["y"], y)
    np.testing.assert_allclose(seen["activation"], expected["activation"], atol=0.15)


def test_a_group_raises_what_a_function_raised_for_an_earlier_stream():
    def refuse_negatives(x):
        if x.min() < 0:
            raise KeyError("negative")
        return x

    streams = runnel.Sequential((1,), [layers.Lambda(refuse_negatives)]).build().streams(2)
    with pytest.raises(KeyError, match="negative"):
        streams.step({"input": np.float32([[-1], [1]])})


def test_a_stopped_group_or_profile_raises_stopped():
    model = runnel.Sequential((1,), [layers.ReLU()]).build(after_layer=lambda name, x: x.min() > 0)
    with pytest.raises(runnel.Stopped, match="stream 1: "):
        model.streams(2).step({"input": np.float32([[1], [-1]])})
    with pytest.raises(runnel.Stopped):
        model.stream().profile(1)


def test_an_output_cannot_be_named_as_a_watched_tensor_is():
    graph = Graph()
    y = graph.node("Relu", graph.input("x", X), outputs="runnel.watched.y")
    with pytest.raises(runnel.Error, match="keeps for itself"):
        runnel.load(graph.model(y))


def test_a_built_file_needs_an_output_that_is_not_state():
    graph = Graph()
    y = graph.node("Add", graph.input("x", X), graph.input("h", X), outputs="y")
    model = graph.model(y, **{"runnel.built": "1", "runnel.state.h": y})
    with pytest.raises(runnel.Error, match="no outputs besides its state"):
        runnel.load(model, after_layer=lambda name, x: None)


@pytest.mark.parametrize("op", ["Conv", "GRU", "BatchNormalization"])
def test_quantising_leaves_a_function_that_stands_for_an_operator(op):
    graph = Graph()
    graph.node("MatMul", graph.input("x", X), KERNEL[0], outputs="dense")
    statistics = [np.full(12, 2, np.float32)] * 4 if op == "BatchNormalization" else []
    graph.node(op, "dense", *statistics, outputs="y")
    graph.proto.output.append(helper.make_tensor_value_info("y", TensorProto.FLOAT, None))
    model = helper.make_model(graph.proto, opset_imports=[helper.make_opsetid("", 18)])
    functions = {op: lambda x, *others: -x}
    quantised = runnel.quantize(model.SerializeToString(), {"x": X}, functions=functions)
    assert [layer.op for layer in quantised.float_layers] == [op]
    (y,) = runnel.load(quantised.onnx, functions=functions).run({"x": X}).values()
    np.testing.assert_allclose(y, -X @ KERNEL[0], atol=0.02 * np.abs(y).max())


class Owner:
    """Holds whatever `keep` makes of one of its own methods."""

    def __init__(self, keep):
        self.kept = keep(self.double)

    def double(self, *arguments):
        return 2 * arguments[-1]


def with_lambda(function):
    return runnel.Sequential((4,), [layers.Lambda(function, name="double")])


def loaded_with(function):
    return runnel.load(with_lambda(np.cbrt).build().onnx(), functions={"double": function})


HOLDERS = {
    "layer": layers.Lambda,
    "builder": with_lambda,
    "symbol": lambda function: with_lambda(function).add(layers.Softmax()),
    "built": lambda function: with_lambda(function).build(),
    "watched": lambda function: with_lambda(np.cbrt).build(after_layer=function),
    "loaded": loaded_with,
    "stream": lambda function: loaded_with(function).stream(),
    "streams": lambda function: loaded_with(function).streams(2),
    "one of streams": lambda function: loaded_with(function).streams(2)[0],
}


@pytest.mark.parametrize("keep", HOLDERS.values(), ids=HOLDERS)
def test_a_function_lives_as_long_as_its_holder_even_in_a_cycle(keep):
    owner = Owner(keep)
    kept, alive = owner.kept, weakref.ref(owner)
    del owner
    gc.collect()
    assert alive().kept is kept
    del kept
    gc.collect()
    assert alive() is None


def test_a_stream_keeps_its_function_when_the_model_is_collected():
    stream = Owner(loaded_with).kept.stream()
    gc.collect()
    x = np.ones((1, 4), np.float32)
    np.testing.assert_array_equal(stream.step({"input": x})["double"], 2 * x)


def test_a_lambda_refuses_the_settings_of_a_function():
    with pytest.raises(runnel.Error, match="plain function"):
        layers.Lambda(runnel.Function(np.sin, per_frame=True))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_function_of_large_constants_may_fork():
    def forks(weights):
        if (child := os.fork()) == 0:
            os._exit(0)
        os.waitpid(child, 0)
        return 2 * weights

    weights = random(RNG, 100, 100)
    model = onnx.load_from_string(custom_model())
    model.graph.initializer[0].CopyFrom(numpy_helper.from_array(weights, "w"))
    del model.graph.node[:]
    model.graph.node.append(helper.make_node("Twice", ["w"], ["y"], domain="acme"))
    loaded = runnel.load(model.SerializeToString(), functions={"acme.Twice": forks})
    np.testing.assert_equal(loaded.run({"x": X[0]})["y"], 2 * weights)
