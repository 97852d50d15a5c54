"""The quantiser's options, its refusals, and its command."""

from pathlib import Path

import numpy as np
import onnx
import pytest

import runnel
from graphs import Graph, reference_session
from quantising import (
    assert_follows_float,
    conversions,
    dense,
    noise_for,
    perceptron,
    run_each,
    snr_db,
)

GRAPH, MODEL = perceptron()
DATA = noise_for(GRAPH, 200)


def test_names_open_shapes_opset_and_metadata_are_kept():
    quantised = runnel.quantize(MODEL, DATA).onnx
    before, after = onnx.load_from_string(MODEL), onnx.load_from_string(quantised)
    assert (after.graph.input, after.graph.output) == (before.graph.input, before.graph.output)
    assert (after.opset_import, after.metadata_props) == (
        before.opset_import,
        before.metadata_props,
    )
    assert {node.name for node in after.graph.node} > {node.name for node in before.graph.node}
    assert_follows_float(quantised, MODEL, {"x": DATA["x"].reshape(20, 10, 12)})


def test_samples_may_lack_the_batch_axis_and_have_any_float_type():
    coarse = DATA["x"].astype(np.float16)
    expected = runnel.quantize(MODEL, {"x": coarse.astype(np.float32)}).onnx
    assert runnel.quantize(runnel.load(MODEL), {"x": coarse[:, 0]}).onnx == expected


def test_min_max_covers_the_data_exactly():
    scale, zero_point = conversions(runnel.quantize(MODEL, DATA).onnx)["x"]
    assert scale == pytest.approx(np.ptp(DATA["x"]) / 255)
    assert zero_point == round(-DATA["x"].min() / scale) - 128


def test_percentile_leaves_out_that_share_of_each_end():
    result = runnel.quantize(MODEL, DATA, method="percentile", percentile=99, min_snr_db=0)
    scale, _ = conversions(result.onnx)["x"]
    assert 255 * scale == pytest.approx(np.ptp(np.percentile(DATA["x"], [1, 99])), rel=0.01)


@pytest.mark.parametrize("method", ["percentile", "kl"])
def test_clipping_methods_ignore_an_outlier(method):
    spoilt = noise_for(GRAPH, 4000)
    spoilt["x"][0, 0, 0] = 60
    steps = {
        each: conversions(runnel.quantize(MODEL, spoilt, method=each, min_snr_db=0).onnx)["x"][0]
        for each in [method, "min-max"]
    }
    assert 6 / 255 < steps[method] < steps["min-max"] / 4


@pytest.mark.parametrize("per_channel", [True, False])
@pytest.mark.parametrize("scales", ["affine", "symmetric", "power-of-two"])
def test_form_of_the_scales(scales, per_channel):
    quantised = runnel.quantize(MODEL, DATA, scales=scales, per_channel=per_channel).onnx
    forms = conversions(quantised, "DequantizeLinear").values()
    assert {scale.size for scale, _ in forms} == ({1, 24, 5} if per_channel else {1})
    assert any(zero_point.any() for _, zero_point in forms) == (scales == "affine")
    assert all((np.frexp(scale)[0] == 0.5).all() for scale, _ in forms) == (
        scales == "power-of-two"
    )
    assert_follows_float(quantised, MODEL, DATA)


@pytest.mark.parametrize(
    ("pattern", "kept"),
    [
        ("MatMul_3", ["MatMul_3"]),
        ("Relu", ["MatMul_0"]),
        ("MatMul_*", ["MatMul_0", "MatMul_3"]),
    ],
)
def test_named_layers_stay_in_float(pattern, kept):
    result = runnel.quantize(MODEL, DATA, keep_float=[pattern])
    assert [layer.name for layer in result.float_layers] == kept
    steps = runnel.load(result.onnx, shapes={"x": (1, 12)}).stream().summary().layers
    assert [step.kernel for step in steps].count("integer_product") == 2 - len(kept)
    assert_follows_float(result.onnx, MODEL, DATA)


def test_layer_that_cannot_bear_eight_bits_is_found_by_trial():
    g = Graph()
    level = g.node("Log", g.input("x", g.random(1, 12)))
    model = g.model(dense(g, level, 12, 5, outputs="y"))
    data = {"x": np.exp(3 * noise_for(g)["x"])}
    assert runnel.quantize(model, data, min_snr_db=0).snr_db < 10
    result = runnel.quantize(model, data)
    assert [(layer.op, "dB" in layer.reason) for layer in result.float_layers] == [("Log", True)]
    expected = run_each(reference_session(model), data)
    measured = snr_db(run_each(runnel.load(result.onnx).run, data), expected)
    assert result.snr_db == pytest.approx(measured, abs=0.01)
    assert measured > 30


def test_integer_io():
    result = runnel.quantize(MODEL, DATA, integer_io=True)
    model = runnel.load(result.onnx, shapes={"x": (1, 12)})
    assert {step.kernel for step in model.stream().summary().layers} == {"integer_product"}
    x, y = result.integer_ports
    integers = np.clip(np.rint(DATA["x"] / x.scale) + x.zero_point, -128, 127).astype(np.int8)
    for run in [model.run, reference_session(result.onnx)]:
        outputs = run_each(run, {"x": integers})
        assert outputs.dtype == np.int8
        reals = (outputs.astype(int) - y.zero_point) * y.scale
        assert snr_db(reals, run_each(reference_session(MODEL), DATA)) > 30


def test_progress_is_reported_and_may_stop_the_work():
    calls = []
    runnel.quantize(MODEL, DATA, method="kl", progress=lambda *call: calls.append(call))
    stages = ["finding ranges", "filling histograms"]
    assert calls == [(stage, done + 1, 200) for stage in stages for done in range(200)]
    with pytest.raises(ZeroDivisionError):
        runnel.quantize(MODEL, DATA, progress=lambda *_: 1 / 0)


def with_value(value):
    spoilt = DATA["x"].copy()
    spoilt[7, 0, 3] = value
    return {"x": spoilt}


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ({}, {}, 'no array for input "x"'),
        ({"z": DATA["x"]}, {}, r'no array for input "x" \(it has "z"\)'),
        ({"x": np.zeros((0, 12))}, {}, 'array "x" is empty'),
        ({"x": 1.0}, {}, 'array "x" has no axis'),
        ({"x": np.zeros((5, 11))}, {}, r'array "x" has shape \[5, 11\].* must be \[12\]'),
        (with_value(np.nan), {}, 'array "x" holds NaN in sample 7'),
        (with_value(-np.inf), {}, 'array "x" holds -inf in sample 7'),
        (DATA | {"reset": np.zeros(3)}, {}, 'array "reset" has 3 samples, but "x" has 200'),
        (DATA, {"keep_float": ["Conv"]}, '"Conv" is to stay in float, but no layer'),
        (DATA, {"keep_float": "Relu"}, "option keep_float: expected a list"),
        (DATA, {"method": "best"}, 'no method "best"'),
        (DATA, {"scales": "odd"}, 'no "odd" scales'),
        (DATA, {"percentile": 101}, "the percentile is 101"),
        (DATA, {"min_snr_db": np.nan}, "must be 0 or more"),
        (DATA, {"colour": 1}, "option colour: there is no such option"),
    ],
)
def test_bad_data_or_option_is_refused_by_name(data, options, message):
    with pytest.raises(runnel.Error, match=message):
        runnel.quantize(MODEL, data, **options)


def test_quantised_model_is_refused():
    with pytest.raises(runnel.Error, match="already quantised"):
        runnel.quantize(runnel.quantize(MODEL, DATA).onnx, DATA)


def test_command_writes_what_the_library_gives(cli):
    np.savez("data.npz", **DATA)
    command = ["quantize", cli.file("float.onnx", MODEL), "--calibrate", "data.npz", "-o", "q.onnx"]
    printed = cli(*command, "--keep-float", "MatMul_3")
    assert "finding ranges: 200 of 200" in printed
    assert "MatMul_3  MatMul  it was asked for" in printed

    flags = "--method percentile --percentile 99.9 --scales symmetric --per-tensor --min-snr 0"
    report = cli.json(*command, *flags.split(), "--integer-io")
    options = {"method": "percentile", "percentile": 99.9, "scales": "symmetric", "min_snr_db": 0}
    expected = runnel.quantize(MODEL, DATA, **options, per_channel=False, integer_io=True)
    assert Path("q.onnx").read_bytes() == expected.onnx
    assert report["integer_layers"] == ["MatMul_0", "MatMul_3"]
    assert [port["name"] for port in report["integer_ports"]] == ["x", "y"]
    assert "best" in cli(*command, "--method", "best", status=2)


def test_command_leaves_no_file_after_a_refusal(cli):
    np.savez("data.npz", **with_value(np.nan))
    cli.file("float.onnx", MODEL)
    assert "NaN" in cli(
        "quantize", "float.onnx", "--calibrate", "data.npz", "-o", "q.onnx", status=1
    )
    assert {path.name for path in Path().iterdir()} == {"data.npz", "float.onnx"}
