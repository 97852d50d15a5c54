"""Each kind of layer, once quantised, follows the float model, here and in ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper

import runnel
from graphs import Graph, assert_matches, reference, reference_session
from quantising import (
    assert_follows_float,
    cell_weights,
    conversions,
    convolution,
    dense,
    float_steps,
    noise_for,
    one_step,
    run_each,
    snr_db,
)


def batch_norm(g, x, channels):
    gain, variance = (1 + np.abs(g.random(channels)) for _ in range(2))
    return g.node("BatchNormalization", x, gain, g.random(channels), g.random(channels), variance)


def residual_block(g):
    x = convolution(g, g.input("x", g.random(1, 3, 8, 8)), 3, 8, 3, 3, pads=[1] * 4)
    x = g.node("Relu", batch_norm(g, x, 8))
    branch = convolution(g, batch_norm(g, x, 8), 1, 8, 3, 3, pads=[1] * 4, group=8)
    pooled = g.node("MaxPool", g.node("Add", x, branch), kernel_shape=[2, 2], strides=[2, 2])
    flat = g.node("Flatten", g.node("GlobalAveragePool", pooled))
    return g.node("Gemm", flat, g.random(5, 8), g.random(5), transB=1)


def up_and_joined(g):
    x = g.input("x", g.random(1, 4, 6))
    up = g.node("ConvTranspose", x, g.random(4, 3, 2), g.random(3), strides=[2])
    resized = g.node("Resize", x, None, np.float32([1, 1, 2]), mode="nearest")
    return convolution(g, g.node("Concat", up, resized, axis=1), 7, 4, 3)


def normalised_dense(g):
    x = batch_norm(g, g.input("x", g.random(2, 10)), 10)
    x = g.node("Relu", batch_norm(g, dense(g, x, 10, 16), 16))
    return batch_norm(g, g.node("Gemm", x, g.random(16, 7, scale=0.3)), 7)


def interpolated(g):
    x = convolution(g, g.input("x", g.random(1, 3, 6, 7)), 3, 8, 3, 3)
    return g.node("Resize", x, None, np.float32([1, 1, 2, 1.6]), mode="linear")


def gated(g):
    x = dense(g, g.input("x", g.random(3, 10)), 10, 16)
    swish = g.node("Mul", x, g.node("Sigmoid", x))
    leaky = g.node("Where", g.node("Less", x, np.float32(0)), g.node("Tanh", x), x)
    gate = g.node("Sigmoid", dense(g, "x", 10, 16))
    return g.node("Sub", g.node("Mul", swish, gate), dense(g, leaky, 16, 16))


def weights_first(g):
    product = g.node("MatMul", g.random(6, 9, scale=0.3), g.input("x", g.random(9, 4)))
    return g.node("Softmax", product)


def recurrent(op, directions=1, **attributes):
    def build(g):
        x = g.input("x", g.random(6, 2, 8))
        weights = cell_weights(g, op, 8, 16, directions)
        return dense(g, g.node(op, x, *weights, hidden_size=16, **attributes), 16, 5)

    return pytest.param(build, id=f"{op}-{directions}")


def last_hidden(g):
    weights = cell_weights(g, "LSTM", 8, 16)
    g.node("LSTM", g.input("x", g.random(6, 1, 8)), *weights, outputs=["", "h"], hidden_size=16)
    return dense(g, "h", 16, 5)


def finished(g, value):
    return g.model(g.node("Identity", value, outputs="y"))


@pytest.mark.parametrize(
    "build",
    [
        residual_block,
        up_and_joined,
        normalised_dense,
        interpolated,
        gated,
        weights_first,
        last_hidden,
        recurrent("RNN"),
        recurrent("GRU", linear_before_reset=1),
        recurrent("LSTM", 2, direction="bidirectional"),
    ],
)
def test_model_runs_in_integers_and_follows_float(build):
    g = Graph()
    model, data = finished(g, build(g)), noise_for(g)
    result = runnel.quantize(model, data)
    assert not result.float_layers
    assert not float_steps(result.onnx)
    assert_follows_float(result.onnx, model, data)


def test_embedding_keeps_rows_that_calibration_never_saw():
    g = Graph()
    table = g.random(200, 32)
    table[100:] *= 2
    model = g.model(g.node("Gather", table, g.input("x", np.int64([[0, 1]])), outputs="y"))
    result = runnel.quantize(model, {"x": np.arange(100).reshape(50, 2)})
    assert len(result.onnx) < 0.3 * len(model)
    assert_follows_float(result.onnx, model, {"x": np.arange(100, 200).reshape(50, 1, 2)}, 33)


def test_a_shared_embedding_is_written_once():
    g = Graph()
    table = g.node("Identity", g.random(500, 32))
    rows = [g.node("Gather", table, g.input(name, np.int64([0]))) for name in "abc"]
    model = finished(g, g.node("Add", g.node("Add", *rows[:2]), rows[2]))
    data = {name: g.rng.integers(0, 500, (50, 1)) for name in "abc"}
    assert len(runnel.quantize(model, data).onnx) < 0.35 * len(model)


@pytest.mark.parametrize("options", [{"optimise": False}, {"weights": "int8"}], ids=str)
def test_how_a_model_is_run_does_not_shape_its_file(options):
    g = Graph()
    x = dense(g, g.input("x", g.random(1, 64)), 64, 64)
    model, data = finished(g, x), noise_for(g)
    assert runnel.quantize(model, data, **options).onnx == runnel.quantize(model, data).onnx


def test_an_output_behind_a_split_is_never_clipped():
    g = Graph()
    scores = dense(g, g.input("x", g.random(1, 6)), 6, 8)
    first, _ = g.node("Split", scores, axis=1, num_outputs=2, outputs=["first", "y"])
    model, data = g.model("y", g.node("Sigmoid", first)), noise_for(g)
    options = {"method": "percentile", "percentile": 80, "min_snr_db": 0}
    scale, _ = conversions(runnel.quantize(model, data, **options).onnx)[scores]
    assert 255 * scale >= np.ptp(run_each(reference_session(model), data))


def test_unrolled_cell_becomes_one_integer_layer():
    g = Graph()
    x, hidden = g.input("x", g.random(9, 1, 8)), np.zeros((1, 16), np.float32)
    weights, recurrence, bias = (
        g.random(8, 16, scale=0.3),
        g.random(16, 16, scale=0.2),
        g.random(16),
    )
    for step in range(9):
        fed = g.node("Add", g.node("MatMul", g.node("Gather", x, np.int64(step)), weights), bias)
        hidden = g.node("Tanh", g.node("Add", fed, g.node("MatMul", hidden, recurrence)))
    model, data = finished(g, dense(g, hidden, 16, 5)), noise_for(g)
    result = runnel.quantize(model, data)
    assert result.was_rebuilt
    assert len(result.integer_layers) == 2
    assert not float_steps(result.onnx)
    assert_follows_float(result.onnx, model, data)
    layers = runnel.evaluate(result.onnx, data, against=model).layers
    assert [each.snr_db > 28 for each in layers if each.op == "RNN"] == [True]


def test_chosen_branch_is_quantised_and_the_other_is_an_error():
    g = Graph()
    g.input("x", g.random(1, 12))
    branches = {}
    for seed, name in enumerate(["then_branch", "else_branch"]):
        body = Graph(seed)
        output = dense(body, "x", 12, 7, outputs=name)
        body.proto.output.append(
            helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, None)
        )
        branches[name] = body.proto
    rate = g.input("rate", np.array(16000, np.int64))
    g.proto.initializer.append(onnx.numpy_helper.from_array(np.int64(16000), "usual"))
    model = g.model(g.node("If", g.node("Equal", rate, "usual"), outputs="y", **branches))
    data = noise_for(g, skip=["rate"])
    result = runnel.quantize(model, data, constants={"rate": 16000})
    assert not float_steps(result.onnx, constants={"rate": 16000})
    assert_follows_float(result.onnx, model, data | {"rate": [g.feed["rate"]] * 64})
    with pytest.raises(runnel.Error, match="only_the_calibrated_branch"):
        runnel.load(result.onnx).run(g.feed | {"rate": np.int64(8000)})


@pytest.mark.parametrize(("opset", "written"), [(20, 20), (22, 20)])
def test_recent_opset_opens_in_an_optimising_runtime(opset, written):
    g = Graph(opset=opset)
    model = finished(g, dense(g, g.input("x", g.random(2, 3, 8)), 8, 5))
    quantised = runnel.quantize(model, noise_for(g)).onnx
    assert onnx.load_from_string(quantised).opset_import[0].version == written
    session = onnxruntime.InferenceSession(quantised, providers=["CPUExecutionProvider"])
    assert snr_db(session.run(None, g.feed)[0], reference(model, g.feed)["y"]) > 28


@pytest.mark.parametrize("kept", [1, 0.1])
def test_unsigned_weights_run_as_signed_ones_do(kept):
    g = Graph()
    image = convolution(g, g.input("x", g.random(1, 4, 10, 10)), 4, 8, 3, 3)
    blocks = np.random.default_rng(0).random((32, 16)) < kept
    weights = g.random(512, 256) * np.kron(blocks, np.ones((16, 16), np.float32))
    model = finished(g, g.node("MatMul", g.node("Flatten", image), weights))
    unsigned = runnel.quantize(model, noise_for(g)).onnx
    signed = onnx.load_from_string(unsigned)
    changed = [each for each in signed.graph.initializer if each.data_type == each.UINT8]
    assert len(changed) == 4
    for each in changed:
        values = onnx.numpy_helper.to_array(each).astype(int) - 128
        each.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.int8), each.name))
    ours, theirs = (runnel.load(each).stream() for each in (unsigned, signed.SerializeToString()))
    np.testing.assert_equal(ours.step(g.feed), theirs.step(g.feed))
    kernels = [layer.kernel for layer in ours.summary().layers]
    assert kernels == [layer.kernel for layer in theirs.summary().layers]
    assert ("sparse_integer_product" in kernels) == (kept < 1)


def test_rebuilt_model_may_reduce_flags():
    g = Graph(opset=20)
    x = g.input("x", g.random(4, 8))
    body = Graph()
    for name, value in [("turn", np.array(0)), ("going", np.array(True)), ("carried", g.feed["x"])]:
        body.input(name, value)
    body.node("Identity", "going", outputs="still")
    dense(body, "carried", 8, 8, outputs="next")
    step = onnx.load_from_string(body.model("still", "next")).graph
    for weights in step.initializer:
        weights.name += "_inner"
    for node in step.node:
        node.input[:] = [f"{name}_inner" if "weight" in name else name for name in node.input]
    looped = g.node("Loop", np.int64(2), None, x, body=step)
    is_loud = g.node("ReduceMax", g.node("Greater", x, np.float32(1.5)), [1])
    g.node("Where", is_loud, looped, x, outputs="y")
    model = onnx.load_from_string(g.model("y"))
    model.graph.output[0].CopyFrom(
        helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, [4, 8])
    )
    model, data = model.SerializeToString(), noise_for(g)
    result = runnel.quantize(model, data)
    assert len(result.integer_layers) == 2
    assert_follows_float(result.onnx, model, data)


@pytest.mark.parametrize("opset", [9, 10, 12])
def test_old_opset_is_raised_without_changing_the_float_results(opset):
    g = Graph(opset=opset)
    x = g.node("Unsqueeze", g.input("x", g.random(2, 6, 5)), axes=[0])
    if opset < 11:
        x = g.node("Clip", g.node("Pad", x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=0.5), min=-1.0)
        x = g.node("Upsample" if opset == 9 else "Resize", x, np.float32([1, 1, 1.5, 2]))
    if opset == 9:
        x = g.node("Slice", x, starts=[1], ends=[-1], axes=[3])
        x, _ = g.node("TopK", x, k=4, outputs=["best", "places"])
    if opset == 10:
        x = g.node("Resize", x, np.float32([1, 1, 0.7, 0.6]))
    first, second = g.node("Split", g.node("Dropout", x), axis=1, split=[1, 1], outputs=["a", "b"])
    x = g.node("Softmax", g.node("Sub", first, second), axis=2)
    model = finished(g, g.node("Squeeze", g.node("ReduceSum", x, axes=[3]), axes=[0, 1]))
    raised = runnel.quantize(model, noise_for(g), keep_float=["*"]).onnx
    onnx.checker.check_model(raised, full_check=True)
    assert onnx.load_from_string(raised).opset_import[0].version == 13
    assert_matches(reference(raised, g.feed), reference(model, g.feed))


@pytest.mark.parametrize(
    ("attributes", "reason"),
    [
        ({"clip": 3.0}, "no clip"),
        ({"input_forget": 1}, "no input_forget"),
        ({"activations": ["HardSigmoid", "Tanh", "Tanh"]}, "only the default activations"),
    ],
)
def test_cell_without_an_integer_form_is_listed(attributes, reason):
    model, state = one_step("LSTM", **attributes)
    (layer,) = runnel.quantize(model, {"x": np.ones((4, 1, 8))}, state=state).float_layers
    assert (layer.name, layer.op) == ("LSTM_0", "LSTM")
    assert reason in layer.reason


def test_layers_without_a_kernel_or_a_finite_range_are_listed():
    g = Graph()
    x = g.node("LayerNormalization", dense(g, g.input("x", g.random(1, 8)), 8, 8), g.random(8))
    masked = g.node("Add", dense(g, x, 8, 4), np.float32([0, 0, 0, -np.inf]))
    model, data = finished(g, g.node("Softmax", masked)), noise_for(g)
    result = runnel.quantize(model, data)
    reasons = {layer.op: layer.reason for layer in result.float_layers}
    assert "no integer kernel" in reasons["LayerNormalization"]
    assert "infinity" in reasons["Softmax"]
    assert_follows_float(result.onnx, model, data)
