"""Files that ONNX Runtime's own quantiser writes, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnxruntime import quantization
from onnxruntime.quantization import QuantFormat, QuantType

import runnel
from graphs import Graph, assert_matches, reference, reference_session
from quantising import cell_weights, convolution, dense, float_steps, noise_for, run_each, snr_db


class Reader(quantization.CalibrationDataReader):
    def __init__(self, data):
        self.samples = iter(data["x"])

    def get_next(self):
        return next(({"x": sample} for sample in self.samples), None)


def operators(model):
    return {node.op_type for node in onnx.load_from_string(model).graph.node}


def network():
    g = Graph(opset=17)
    x = g.node(
        "LeakyRelu", convolution(g, g.input("x", g.random(1, 3, 8, 8)), 3, 6, 3, 3), alpha=0.2
    )
    gated = g.node("Mul", x, g.node("Sigmoid", convolution(g, x, 6, 6, 1, 1)))
    joined = g.node("Concat", g.node("Add", x, gated), x, axis=1)
    pooled = g.node("AveragePool", joined, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    flat = g.node("Flatten", g.node("GlobalAveragePool", pooled))
    hidden = g.node("Gemm", flat, g.random(9, 12), g.random(9), transB=1)
    return g, g.model(g.node("Softmax", dense(g, hidden, 9, 7), outputs="y"))


QLINEAR = "Add AveragePool Concat Conv GlobalAveragePool LeakyRelu MatMul Mul Sigmoid Softmax"


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", [QuantType.QUInt8, QuantType.QInt8])
@pytest.mark.parametrize("form", [QuantFormat.QOperator, QuantFormat.QDQ])
def test_static_forms_run_on_integer_kernels(form, activations, per_channel, tmp_path):
    g, model = network()
    data, path = noise_for(g, 30), tmp_path / "q.onnx"
    # Seven-bit weights keep ONNX Runtime's own products from saturating on a CPU without VNNI.
    quantization.quantize_static(
        onnx.load_from_string(model),
        path,
        Reader(data),
        quant_format=form,
        activation_type=activations,
        per_channel=per_channel,
        reduce_range=True,
        extra_options={"UseQDQContribOps": per_channel},
    )
    quantised = path.read_bytes()
    if form == QuantFormat.QOperator:
        assert operators(quantised) > {"QGemm", *(f"QLinear{op}" for op in QLINEAR.split())}
    assert not float_steps(quantised)
    actual = run_each(runnel.load(quantised).run, data)
    assert snr_db(actual, run_each(reference_session(quantised), data)) > 35


def with_microsoft(g, op, *inputs, **attributes):
    g.node(op, *inputs, outputs="y", domain="com.microsoft", **attributes)
    g.proto.output.append(helper.make_empty_tensor_value_info("y"))
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)]
    model = helper.make_model(g.proto, opset_imports=opsets, ir_version=9)
    expected = reference(model.SerializeToString(), g.feed)["y"]
    element_type = helper.np_dtype_to_tensor_dtype(expected.dtype)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("y", element_type, expected.shape))
    return runnel.load(model.SerializeToString()).run(g.feed)["y"], expected


def byte_input(g, name, *shape):
    return g.input(name, g.rng.integers(0, 256, shape, np.uint8)), np.float32(0.02), np.uint8(120)


OUTPUT = np.float32(0.01), np.uint8(131)
SHARES = np.float32(1 / 256), np.uint8(0)


@pytest.mark.parametrize(
    ("op", "output", "attributes"),
    [
        ("QLinearAveragePool", OUTPUT, {"kernel_shape": [2, 3], "channels_last": 1}),
        ("QLinearGlobalAveragePool", OUTPUT, {"channels_last": 1}),
        ("QLinearSigmoid", (SHARES[0], None), {}),
        ("QLinearSoftmax", SHARES, {"axis": 2, "opset": 11}),
        ("QLinearSoftmax", SHARES, {"axis": 2, "opset": 13}),
    ],
)
def test_attributes_and_omitted_zero_points(op, output, attributes):
    g = Graph()
    actual, expected = with_microsoft(g, op, *byte_input(g, "x", 2, 5, 4, 3), *output, **attributes)
    assert actual.shape == expected.shape
    assert np.abs(actual.astype(int) - expected).max() <= 1


def test_where():
    g = Graph()
    choice = g.input("choice", g.random(3, 4) > 0)
    inputs = [*byte_input(g, "a", 3, 4), *byte_input(g, "b", 4), *OUTPUT]
    np.testing.assert_array_equal(*with_microsoft(g, "QLinearWhere", choice, *inputs))


@pytest.mark.parametrize("op", ["QGemm", "MatMulIntegerToFloat", "DynamicQuantizeMatMul"])
def test_products_with_float_results(op):
    g = Graph()
    weights = g.rng.integers(-60, 60, (11, 6), np.int8)
    scales, zeros = np.abs(g.random(6, scale=0.01)), np.zeros(6, np.int8)
    if op == "QGemm":
        bias = g.rng.integers(-999, 999, 6, np.int32)
        inputs, attributes = (
            [*byte_input(g, "x", 11, 3), weights, scales, zeros, bias],
            {"alpha": 0.5, "transA": 1},
        )
    elif op == "MatMulIntegerToFloat":
        x, scale, zero = byte_input(g, "x", 2, 3, 11)
        inputs, attributes = [x, weights, scale, scales, zero, zeros, g.random(6)], {}
    else:
        inputs, attributes = (
            [g.input("x", g.random(2, 3, 11)), weights, scales, zeros, g.random(6)],
            {},
        )
    actual, expected = with_microsoft(g, op, *inputs, **attributes)
    assert_matches({"y": actual}, {"y": expected})


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weights", [QuantType.QUInt8, QuantType.QInt8])
def test_dynamic_forms(weights, per_channel, tmp_path):
    g = Graph(opset=17)
    x = dense(g, g.input("x", g.random(7, 2, 10)), 10, 8)
    cell = cell_weights(g, "LSTM", 8, 16, directions=2)
    sequence = g.node("LSTM", x, *cell, hidden_size=16, direction="bidirectional")
    model = onnx.load_from_string(g.model(dense(g, sequence, 16, 5, outputs="y")))
    path, fused = tmp_path / "q.onnx", tmp_path / "fused.onnx"
    quantization.quantize_dynamic(
        model, path, weight_type=weights, per_channel=per_channel, reduce_range=True
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(fused)
    onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    assert operators(path.read_bytes()) > {"DynamicQuantizeLSTM", "MatMulInteger"}
    assert "DynamicQuantizeMatMul" in operators(fused.read_bytes())
    for each in [path.read_bytes(), fused.read_bytes()]:
        assert snr_db(runnel.load(each).run(g.feed)["y"], reference(each, g.feed)["y"]) > 35
