"""The sparse kernels in each form, against ONNX Runtime, NumPy and the dense kernels."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import runnel
from bench.pruning import PrunedLayer, pruned, stream_with
from bundles import assert_steps_match, step_bundle
from graphs import Graph, assert_matches, reference
from layers import Layer
from onnx_graphs import load, model, node, normal, single
from sparse_graphs import given_sparse, listed
from test_many_streams import assert_equal_solo_runs
from test_threads import assert_threads_change_nothing

FORMS = ["shared", "window", "scattered", "posts", "quads", "strips", "spans", "batched"]
# These sum floats in another order than a dense kernel does.
ALONG_ROWS = ["strips", "spans"]


@pytest.fixture(params=FORMS)
def form(request, each_isa):
    return request.param


def kernels(stream):
    return [layer.kernel for layer in stream.summary().layers]


def sparse_and_dense(form, serialised, feed):
    """The outputs of both, having seen that the first skips weights."""
    sparse, dense = (stream_with(each, serialised) for each in (form, "off"))
    assert sparse.summary().macs <= dense.summary().macs / 2
    return sparse.step(feed), dense.step(feed)


def assert_equal(actual, expected):
    for name, values in expected.items():
        np.testing.assert_array_equal(actual[name], values, name)


def quantised(serialised, feed):
    return runnel.quantize(serialised, {name: x[None] for name, x in feed.items()}).onnx


def prune(serialised, block=(1, 1)):
    """Zeros most of each weight matrix."""
    proto = onnx.load_from_string(serialised)
    for each in proto.graph.initializer:
        weights = numpy_helper.to_array(each)
        if weights.ndim >= 3:
            kept = pruned(*weights.shape, density=0.2, block=block) != 0
            each.CopyFrom(numpy_helper.from_array(weights * kept, each.name))
    return proto.SerializeToString()


@pytest.mark.parametrize(
    "layer",
    [
        PrunedLayer("Gemm", 2, 3, 0.3),
        PrunedLayer("Gemm", 37, 131, 0.1, batch=7),
        PrunedLayer("Gemm", 300, 33, 0.2, (4, 4), batch=2),
        PrunedLayer("Gemm", 530, 257, 0.05, (16, 16)),
        PrunedLayer("Gemm", 40, 140, 0.0),
        PrunedLayer("Gemm", 270, 1001, 0.15, (1, 16), batch=43),
    ],
    ids=str,
)
def test_dense_layers(layer, form):
    serialised, feed = layer.build()
    assert_matches(sparse_and_dense(form, serialised, feed)[0], reference(serialised, feed))
    assert_equal(*sparse_and_dense(form, *replace(layer, int8=True).build()))


@pytest.mark.parametrize("depth", [32768 + 5, 70000])
def test_rows_too_long_for_16_bit_columns(depth, form):
    weights = pruned(19, depth, density=0.01)
    weights[:, -1] = 1
    proto, feed = single("Gemm", normal(2, depth), weights, transB=1)
    y = stream_with(form, given_sparse(proto, "x1").SerializeToString()).step(feed)["y0"]
    np.testing.assert_allclose(
        y, np.einsum("rk,uk->ru", feed["x0"], weights, dtype=float), atol=1e-4
    )


@pytest.mark.parametrize(("units", "depth"), [(300, 39), (301, 131), (45, 32768 + 7)])
@pytest.mark.parametrize("block", [(4, 4), (3, 5), (1, 4)])
@pytest.mark.parametrize("form", ["quads", "strips"])
def test_reads_of_four_pass_over_columns_with_no_weight(units, depth, block, form, each_isa):
    weights = pruned(units, depth, block=block)
    weights[7] = depth**-0.5
    weights[:, [5, 10, 11]] = 0
    x = normal(7, depth)
    proto, feed = single("Gemm", x.copy(), weights, transB=1)
    feed["x0"][:, [5, 10, 11]] = np.nan
    quads, shared = (stream_with(each, proto.SerializeToString()) for each in (form, "shared"))
    is_taken = quads.summary().constant_bytes != shared.summary().constant_bytes
    assert is_taken == runnel.instruction_set().startswith("avx")
    (assert_matches if form in ALONG_ROWS else assert_equal)(quads.step(feed), shared.step(feed))
    expected = np.einsum("rk,uk->ru", x, weights, dtype=float)
    np.testing.assert_allclose(quads.step(feed)["y0"], expected, atol=1e-4)


@pytest.mark.parametrize(("units", "depth"), [(300, 71), (301, 131), (45, 32768 + 7)])
@pytest.mark.parametrize("block", [(1, 16), (1, 5), (2, 24)])
def test_spans_pass_over_columns_with_no_weight(units, depth, block, each_isa):
    weights = pruned(units, depth, block=block)
    weights[7] = depth**-0.5
    weights[:, [17, 18, 40]] = 0
    x = normal(7, depth)
    proto, feed = single("Gemm", x.copy(), weights, transB=1)
    feed["x0"][:, [17, 18, 40]] = np.nan
    spans, shared = (stream_with(each, proto.SerializeToString()) for each in ("spans", "shared"))
    assert spans.summary().constant_bytes != shared.summary().constant_bytes
    expected = np.einsum("rk,uk->ru", x, weights, dtype=float)
    np.testing.assert_allclose(spans.step(feed)["y0"], expected, atol=1e-4)


@pytest.mark.parametrize("int8", [False, True])
def test_the_batched_form_at_every_number_of_rows(int8, each_isa):
    for batch in [*range(1, 19), 31, 32, 33, 49]:
        serialised, feed = PrunedLayer("GRU", 19, 17, 0.2, batch=batch, steps=2, int8=int8).build()
        batched, shared = (stream_with(each, serialised) for each in ("batched", "shared"))
        assert batched.summary().constant_bytes != shared.summary().constant_bytes
        assert_equal(batched.step(feed), stream_with("off", serialised).step(feed))


@pytest.mark.parametrize("form", ["spans", "batched"])
@pytest.mark.parametrize(("terms", "in_floats"), [(513, True), (1101, False)])
def test_int8_runs_in_floats_only_while_they_hold_every_sum(terms, in_floats, form, each_isa):
    weights = pruned(1200, 40, block=(16, 1), dtype=np.int8)
    weights[:, 7] = 0
    weights[:terms, 7] = 127
    x = np.array([[127], [-128], [-127]], np.int8).repeat(1200, axis=1)
    proto, feed = single("MatMulInteger", x, weights)
    forced, shared = (stream_with(each, proto.SerializeToString()) for each in (form, "shared"))
    np.testing.assert_array_equal(forced.step(feed)["y0"], x.astype(np.int32) @ weights)
    assert (forced.summary().constant_bytes != shared.summary().constant_bytes) == in_floats


@pytest.mark.parametrize("block", [(16, 1), (4, 1), (4, 4), (1, 4), (1, 16)])
@pytest.mark.parametrize(("steps", "batch"), [(1, 1), (30, 1), (2, 29)])
def test_the_chosen_int8_forms_give_the_dense_bytes(block, steps, batch, each_isa):
    serialised, feed = PrunedLayer("GRU", 301, 250, 0.05, block, batch, steps, True).build()
    assert_equal(*(stream_with(each, serialised).step(feed) for each in ("", "off")))


def test_bias_residual_and_activation_run_in_the_sparse_step(form):
    graph = Graph()
    x, skip = graph.input("x", graph.random(2, 3, 70)), graph.input("skip", graph.random(2, 1, 45))
    y = graph.node("Add", graph.node("MatMul", x, pruned(70, 45)), graph.random(45))
    y = graph.node("PRelu", graph.node("Add", y, skip), graph.random(45))
    serialised = graph.model(graph.node("Clip", y, np.float32(-1), np.float32(1.5)))
    stream = stream_with(form, serialised)
    assert kernels(stream) == ["sparse_product"]
    assert_matches(stream.step(graph.feed), reference(serialised, graph.feed))


@pytest.mark.parametrize(
    ("kernel", "attributes"),
    [
        ((1, 1), {}),
        ((3, 3), {"pads": [1, 1, 1, 1]}),
        ((2, 3), {"dilations": [2, 2], "strides": [1, 2]}),
    ],
)
def test_convolutions(kernel, attributes, form):
    graph = Graph()
    weights = pruned(21, 38 * np.prod(kernel)).reshape(21, 38, *kernel)
    x = graph.input("x", graph.random(2, 38, 6, 7))
    serialised = graph.model(graph.node("Conv", x, weights, graph.random(21), **attributes))
    actual = sparse_and_dense(form, serialised, graph.feed)[0]
    assert_matches(actual, reference(serialised, graph.feed))
    assert_equal(*sparse_and_dense(form, quantised(serialised, graph.feed), graph.feed))


@pytest.mark.parametrize("weight_type", [np.int8, np.int32])
def test_int32_is_exact_and_wraps_round(weight_type, form):
    weights = pruned(150, 77, dtype=weight_type).astype(np.int32)
    x = pruned(5, 150, density=1, dtype=np.int32)
    proto, feed = single("MatMul", x, weights)
    stream = stream_with(form, given_sparse(proto, "x1").SerializeToString())
    assert kernels(stream) == ["sparse_integer_product"]
    np.testing.assert_array_equal(stream.step(feed)["y0"], x @ weights)


def test_matmul_integer(form):
    x, weights = pruned(3, 150, density=1, dtype=np.uint8), pruned(150, 77, dtype=np.int8)
    proto, feed = single("MatMulInteger", x, weights, np.uint8(100))
    actual = sparse_and_dense(form, given_sparse(proto, "x1").SerializeToString(), feed)[0]
    np.testing.assert_array_equal(actual["y0"], (x.astype(np.int32) - 100) @ weights)


RECURRENT_LAYERS = [
    Layer("RNN", features=33, hidden=270, steps=3, batch=1),
    Layer("GRU", features=130, hidden=140, direction="bidirectional", layout=1),
    Layer("GRU", features=5, hidden=131, batch=5, attributes={"linear_before_reset": 1}),
    Layer("LSTM", features=129, hidden=70, lengths=(5, 1, 3), direction="reverse"),
    Layer("LSTM", features=40, hidden=33, batch=1, steps=60, peepholes=True),
]


@pytest.mark.parametrize("layer", RECURRENT_LAYERS, ids=lambda layer: f"{layer.op}{layer.hidden}")
def test_recurrent_layers(layer, form):
    dense, feed = layer.build()
    serialised = prune(dense)
    actual, from_dense = sparse_and_dense(form, serialised, feed)
    (assert_matches if form in ALONG_ROWS else assert_equal)(actual, from_dense)
    if layer.layout == 0:
        assert_matches(actual, reference(serialised, feed))


@pytest.mark.parametrize(
    "layer", RECURRENT_LAYERS[:3], ids=lambda layer: f"{layer.op}{layer.hidden}"
)
def test_integer_recurrent_layers_give_the_dense_bytes(layer, form):
    dense, feed = replace(layer, initial_state=False, layout=0).build()
    serialised = quantised(prune(dense, (4, 4)), feed)
    assert "integer_recurrent" in kernels(stream_with(form, serialised))
    assert_equal(*sparse_and_dense(form, serialised, feed))


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_bad_input_reaches_every_output_that_weighs_it_and_no_other_row(bad, form):
    weights, x = pruned(100, 60), normal(3, 100)
    weights[0] = 0
    expected = x @ weights
    x[0, 50] = x[1, 0] = bad
    proto, feed = single("MatMul", x, weights)
    y = stream_with(form, proto.SerializeToString()).step(feed)["y0"]
    weighs = weights[50] != 0
    assert weighs.any()
    assert not np.isfinite(y[0, weighs]).any()
    assert (np.isnan(y[0]) | np.isclose(y[0], expected[0], atol=1e-5))[~weighs].all()
    np.testing.assert_allclose(y[1:], expected[1:], atol=1e-5)


@pytest.mark.parametrize(
    ("layer", "is_sparse"),
    [
        (PrunedLayer("Gemm", 512, 512, 0.03), True),
        (PrunedLayer("Gemm", 512, 512, 0.1, (16, 1), batch=32), True),
        (PrunedLayer("Gemm", 512, 512, 0.05, (16, 4), int8=True), True),
        (PrunedLayer("GRU", 256, 256, 0.1, (16, 16)), True),
        (PrunedLayer("GRU", 512, 512, 0.1, (1, 16), batch=32), True),
        (PrunedLayer("GRU", 512, 512, 0.1, batch=32), True),
        (PrunedLayer("Gemm", 512, 512, 0.03, batch=32, int8=True), True),
        (PrunedLayer("Gemm", 256, 256, 0.5, batch=32), False),
        (PrunedLayer("Gemm", 256, 256, 0.9, (16, 1)), False),
        (PrunedLayer("GRU", 8, 8, 0.1), False),
    ],
    ids=str,
)
def test_zeros_are_found_in_dense_files_and_used_only_where_they_help(layer, is_sparse, each_isa):
    serialised, _ = layer.build()
    chosen, dense = (stream_with(each, serialised).summary() for each in ("", "off"))
    assert (chosen.macs < dense.macs) == is_sparse
    assert (chosen.constant_bytes < dense.constant_bytes) == is_sparse


@pytest.mark.parametrize(("first_density", "is_sparse"), [(0.0, True), (0.05, False)])
def test_a_sample_of_the_outputs_does_not_decide_for_the_rest(first_density, is_sparse, each_isa):
    # The rest are in tall blocks, or else scattered too thickly for any form.
    weights = pruned(2048, 1024, density=0.3, block=(16, 1) if is_sparse else (1, 1))
    weights[:256] = pruned(256, 1024, density=first_density, block=(16, 1))
    proto, feed = single("Gemm", normal(4, 1024), weights, transB=1)
    stream = stream_with("", proto.SerializeToString())
    assert kernels(stream) == ["sparse_product" if is_sparse else "product"]
    assert_matches(stream.step(feed), reference(proto.SerializeToString(), feed))


@pytest.mark.parametrize(("side", "is_sparse"), [(2, True), (3, False)])
def test_only_evenly_spaced_rows_make_a_batch(side, is_sparse, each_isa):
    graph = Graph()
    x = graph.input("x", graph.random(*[side] * 5, 512))
    corner = graph.node("Slice", x, np.zeros(5, np.int64), np.full(5, 2, np.int64))
    serialised = graph.model(graph.node("MatMul", corner, pruned(512, 512, density=0.22)))
    stream = stream_with("", serialised)
    assert ("sparse_product" in kernels(stream)) == is_sparse
    assert_matches(stream.step(graph.feed), reference(serialised, graph.feed))


@pytest.mark.parametrize(
    ("density", "block", "is_sparse"), [(0.15, (1, 1), False), (0.03, (16, 1), True)]
)
def test_a_convolution_gives_up_winograd_only_for_more(density, block, is_sparse, each_isa):
    graph = Graph()
    weights = pruned(64, 64 * 9, density=density, block=block).reshape(64, 64, 3, 3)
    serialised = graph.model(graph.node("Conv", graph.input("x", normal(1, 64, 28, 28)), weights))
    chosen, dense = (kernels(stream_with(each, serialised)) for each in ("", "off"))
    assert "sparse_product" in chosen if is_sparse else chosen == dense


@pytest.mark.parametrize("is_ragged", [False, True])
def test_a_ragged_batch_takes_no_form_that_its_last_row_would_lose_by(is_ragged, each_isa):
    graph = Graph()
    x = graph.input("x", graph.random(3, 32, 256))
    lengths = graph.input("lengths", np.full(32, 2, np.int32)) if is_ragged else None
    weights = [pruned(1, 256, 256, density=0.22, seed=seed) for seed in (0, 1)]
    serialised = graph.model(graph.node("RNN", x, *weights, None, lengths, hidden_size=256))
    chosen, batched = (stream_with(each, serialised).summary() for each in ("", "batched"))
    assert (chosen.constant_bytes == batched.constant_bytes) != is_ragged


def test_narrow_weights_leave_a_pruned_layer_sparse():
    serialised, _ = PrunedLayer("Gemm", 512, 512, 0.03).build()
    assert kernels(stream_with("", serialised, weights="f16")) == ["sparse_product"]


def test_a_layer_too_large_to_fold_dense_loads_quantises_and_runs():
    size, count, rng = 30000, 90000, np.random.default_rng(0)
    positions, values = np.sort(rng.choice(size * size, count, replace=False)), normal(count)
    feed = {"x": normal(1, size)}
    proto = model([node("MatMul", ["x", "w"], ["y"])], feed, ["y"])
    proto.graph.sparse_initializer.append(listed("w", values, positions, (size, size)))
    expected = np.bincount(positions % size, values * feed["x"][0, positions // size], size)
    np.testing.assert_allclose(load(proto).run(feed)["y"][0], expected, atol=1e-4)
    small = runnel.load(quantised(proto.SerializeToString(), feed)).stream()
    assert "sparse_integer_product" in kernels(small)
    np.testing.assert_allclose(small.step(feed)["y"][0], expected, atol=0.02 * expected.max())


def test_an_unknown_setting_is_refused():
    names = "shared, window, scattered, posts, quads, strips, spans, batched"
    with pytest.raises(runnel.Error, match=f"must be one of off, {names}$"):
        stream_with("on", PrunedLayer("Gemm", 8, 8, 0.1).build()[0])


def pruned_network():
    """A GRU in blocks, then layers whose zeros suit each of the other forms."""
    graph = Graph()
    x = graph.input("x", graph.random(1, 1, 160))
    weights = [pruned(1, 3 * 160, 160, block=(16, 4), seed=seed) for seed in (0, 1)]
    graph.node("GRU", x, *weights, outputs=["", "h"], hidden_size=160, linear_before_reset=1)
    y = graph.node("Relu", graph.node("MatMul", "h", pruned(160, 2100, density=0.05)))
    graph.node("MatMul", y, pruned(2100, 70, density=0.004), outputs="y")
    return graph.model("y"), graph.feed


@pytest.mark.parametrize(("compiler", "int8"), [("g++", False), ("clang++-22", True)])
def test_bundles(compiler, int8, tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNEL_SPARSE", "window" if int8 else "")
    serialised, feed = pruned_network()
    loaded = runnel.load(quantised(serialised, feed) if int8 else serialised)
    steps = step_bundle(loaded, [feed], tmp_path, compiler=compiler)
    assert_steps_match(steps, [loaded.run(feed) if int8 else reference(serialised, feed)], 1e-5)
    assert "sparse_" in (tmp_path / "model.cpp").read_text()


@pytest.mark.parametrize(
    ("form", "layer"),
    [
        *((form, PrunedLayer("GRU", 70, 50, 0.2, (1, 16))) for form in ALONG_ROWS),
        ("spans", PrunedLayer("GRU", 70, 50, 0.2, (1, 16), int8=True)),
        ("spans", PrunedLayer("Gemm", 300, 200, 0.2, (1, 16), int8=True)),
        ("batched", PrunedLayer("GRU", 70, 50, 0.2, steps=9)),
        ("batched", PrunedLayer("Gemm", 70, 50, 0.2, batch=9, int8=True)),
    ],
    ids=str,
)
def test_forced_forms_in_bundles_and_groups_of_streams(form, layer, tmp_path, monkeypatch):
    serialised, feed = layer.build()
    expected = (
        stream_with("off", serialised).step(feed) if layer.int8 else reference(serialised, feed)
    )
    monkeypatch.setenv("RUNNEL_SPARSE", form)
    loaded = runnel.load(serialised)
    assert_steps_match(step_bundle(loaded, [feed], tmp_path), [expected], 1e-5)
    assert_equal_solo_runs(loaded)


@pytest.mark.parametrize(
    ("target", "int8"), [("cortex-m0", False), ("cortex-m4", True), ("cortex-m55", False)]
)
def test_microcontrollers(target, int8):
    serialised, feed = pruned_network()
    loaded = runnel.load(quantised(serialised, feed) if int8 else serialised)
    emulation = runnel.emulate(loaded, [feed], target=target)
    assert_steps_match(emulation.outputs, [loaded.run(feed)], 1e-5)
    assert emulation.footprint.constant_bytes < len(serialised) / (8 if int8 else 3)


@pytest.mark.parametrize(
    "layer",
    [
        PrunedLayer("Gemm", 3001, 2000, 0.05),
        PrunedLayer("Gemm", 100, 2001, 0.05, batch=150, int8=True),
        PrunedLayer("LSTM", 600, 300, 0.1, (16, 1), steps=5),
        PrunedLayer("GRU", 600, 300, 0.1, (1, 16), steps=5),
        PrunedLayer("Gemm", 1500, 700, 0.05, batch=37),
        PrunedLayer("LSTM", 400, 300, 0.1, batch=21, steps=3, int8=True),
        PrunedLayer("GRU", 900, 300, 0.1, (16, 1), steps=20, int8=True),
    ],
    ids=str,
)
def test_threads_change_nothing(layer):
    assert_threads_change_nothing(*layer.build())


@pytest.mark.parametrize("int8", [False, True])
def test_many_streams_equal_their_solo_runs(int8):
    serialised, feed = pruned_network()
    assert_equal_solo_runs(runnel.load(quantised(serialised, feed) if int8 else serialised))
