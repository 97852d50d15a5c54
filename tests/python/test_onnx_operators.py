"""What ONNX's node tests leave out: older opsets, constant operands, odd types, empty tensors."""

import numpy as np
import pytest

import runnel
from onnx_graphs import (
    assert_same,
    check,
    floats,
    ints,
    load,
    model,
    node,
    normal,
    onnx_reference,
    run,
    single,
)

pytestmark = pytest.mark.usefixtures("each_isa")

X = normal(2, 4, 3, 5)
CHANNELS = [normal(4, seed=seed) ** 2 for seed in range(4)]
EMPTY = normal(2, 0, 3)
BYTES = (X * 40 + 128).clip(0, 255).astype(np.uint8)


def cases(*built):
    def label(proto):
        return f"{proto.graph.node[0].op_type}-{proto.opset_import[0].version}"

    return pytest.mark.parametrize(("proto", "feed"), built, ids=[label(p) for p, _ in built])


@cases(
    single("BatchNormalization", X, *CHANNELS, opset=7),
    single("BatchNormalization", X, *[normal(4, 3, 5) ** 2] * 4, opset=7, spatial=0),
    single("Clip", X, opset=7, min=-0.5, max=0.25),
    single("Clip", X, opset=10, max=0.25),
    single("Dropout", X, opset=7, ratio=0.3),
    single("Flatten", X, opset=7, axis=4),
    single("Gemm", normal(3, 2), normal(4, 3), normal(4), opset=7, transA=1, transB=1, beta=0.5),
    single("GroupNormalization", X, *CHANNELS[:2], opset=21, num_groups=2),
    single("LogSoftmax", X, opset=11, axis=-2),
    single("OneHot", ints(0, 2, 7), np.int64(3), floats(-1, 5), opset=9),
    single("Pad", X, opset=7, pads=[0, 0, 1, -1, 0, 0, 2, 3], value=1.5),
    single("Pad", X, opset=10, pads=[0, 0, 1, 2, 0, 0, 2, 3], mode="reflect"),
    single("ReduceL2", X, opset=11, axes=[-1, 1], keepdims=0),
    single("ReduceMean", X, opset=17, axes=[2]),
    single("ReduceSum", X, opset=7),
    single("Resize", X, floats(1, 1, 1.5, 0.7), opset=10),
    single("Resize", X, floats(1, 1, 2, 0.7), opset=10, mode="linear"),
    single("Resize", X, floats(), floats(), ints(2, 4, 7, 3), opset=11),
    single("Scatter", normal(3, 3), [[1, 0, 2]], normal(1, 3), opset=9),
    single("Slice", X, opset=9, starts=[1, -3], ends=[100, -1], axes=[1, 3]),
    single("Softmax", X, opset=7),
    single("Split", X, opset=11, outputs=2, axis=-1, split=[2, 3]),
    single("Split", X, opset=7, outputs=2, axis=1),
    single("Squeeze", normal(1, 3, 1), opset=11, axes=[-1]),
    single("Squeeze", normal(1, 3, 1), opset=7),
    single("TopK", X, opset=9, outputs=2, k=2, axis=1),
    single("Unsqueeze", X, opset=11, axes=[-1, 0]),
    single("Upsample", X, opset=7, scales=[1.0, 1.0, 2.0, 3.0]),
    single("Upsample", X, floats(1, 1, 2, 1.5), opset=9, mode="linear"),
)
def test_older_opsets(proto, feed):
    check(proto, feed)


def test_group_normalisation_scaled_each_group_before_opset_21():
    scale, bias = floats(2, 3), floats(-1, 1)
    old = single("GroupNormalization", X, scale, bias, opset=18, num_groups=2)
    new = single("GroupNormalization", X, scale.repeat(2), bias.repeat(2), num_groups=2)
    assert_same(run(*old), run(*new))


@cases(
    single("Add", EMPTY, normal(3)),
    single("Concat", EMPTY, normal(2, 2, 3), fed=2, axis=1),
    single("CumSum", EMPTY, np.int64(1), exclusive=1),
    single("Expand", normal(1, 3), ints(0, 1)),
    single("Gather", X, np.zeros((0, 2), np.int64), fed=2, axis=1),
    single("MatMul", normal(2, 0), normal(0, 3), fed=2),
    single("Pad", EMPTY, ints(0, 1, 0, 0, 1, 0), np.float32(3)),
    single("ReduceSum", EMPTY, ints(1)),
    single("ScatterND", X, np.zeros((0, 2), np.int64), normal(0, 3, 5), fed=3),
    single("Slice", X, ints(3), ints(1), ints(1)),
    single("Softmax", EMPTY),
    single("Tile", X, ints(1, 0, 2, 1)),
    single("Transpose", EMPTY),
)
def test_empty_tensors(proto, feed):
    check(proto, feed)


@cases(
    *[single("Pow", np.abs(X), np.float32(p)) for p in (1, 2, 3, 0.5, -0.5, -1, 0.3)],
    single("Pow", normal(3), np.full((2, 1), 2, np.float32)),
    single("ReverseSequence", X, ints(2, 2, 2, 2)),
    single("ReverseSequence", X, ints(3, 0), batch_axis=0, time_axis=1),
    single("GatherElements", X, np.full((1, 2, 6, 4), -1), axis=2),
    single("GatherND", X, [[[3, -1]], [[0, 1]]], batch_dims=1),
    single("Slice", X, ints(2**63 - 1), ints(-(2**63)), ints(3), ints(-2)),
    single("Slice", X, ints(-1), ints(-9), ints(3), ints(-(2**63))),
    single("ScatterND", X, [[0, 1], [0, 2], [1, 1], [1, 2]], normal(4, 3, 5)),
    single("ScatterND", X, [[0, 1], [1, 1], [0, 2], [1, 2]], normal(4, 3, 5)),
    single("ScatterND", X, [[0, 1], [0, 3]], normal(2, 3, 5)),
    single("ScatterND", X, [[1, -1, 2]], normal(1, 5)),
    single("DynamicQuantizeLinear", np.zeros(4, np.float32), outputs=3),
    single("MatMulInteger", BYTES, BYTES[0, 0].T, np.uint8(7), np.uint8([1, 200, 3])),
    single("ConvInteger", BYTES, BYTES[:, :2], np.uint8(7), np.uint8(9), group=2, pads=[1] * 4),
)
def test_constant_operands(proto, feed):
    check(proto, feed)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "wrap"])
@pytest.mark.parametrize("length", [1, 2, 5])
@pytest.mark.parametrize("pads", [(0, 1), (4, 0), (5, 13)])
def test_pads_longer_than_the_axis(mode, length, pads):
    x = normal(2, length)
    padded = run(*single("Pad", x, ints(*pads), None, ints(-1), mode=mode))
    assert_same(padded, [np.pad(x, [(0, 0), pads], mode)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bqhd,bkhd->bhqk", [(2, 3, 4, 5), (2, 6, 4, 5)]),
        ("...ij, ...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("abc,bcd->ad", [(2, 3, 4), (3, 4, 5)]),
        ("ij,jk->ik", [(2, 1), (4, 3)]),
        ("iji->j", [(3, 2, 3)]),
        ("iii", [(3, 3, 3)]),
        ("i,j", [(3,), (4,)]),
        ("ab,cd->a", [(2, 3), (4, 5)]),
        ("aB", [(2, 3)]),
        (",i->i", [(), (3,)]),
    ],
)
def test_einsum(equation, shapes, dtype):
    operands = [(4 * normal(*shape, seed=k)).astype(dtype) for k, shape in enumerate(shapes)]
    result = run(*single("Einsum", *operands, fed=len(operands), equation=equation))
    assert_same(result, [np.einsum(equation, *operands)])


WIDE = X.astype(np.float64) + 1e-9


@cases(
    single("Conv", WIDE, WIDE[:, :, :2, :2]),
    single("Gemm", WIDE[0, 0], WIDE[1, 1], transB=1),
    single("InstanceNormalization", WIDE, WIDE[0, :, 0, 0], WIDE[1, :, 0, 0]),
    single("LogSoftmax", WIDE),
    single("ReduceLogSumExp", WIDE, ints(1)),
    single("Softmax", WIDE, axis=1),
    single("Tanh", WIDE),
)
def test_float64_keeps_its_precision(proto, feed):
    check(proto, feed, onnx_reference)


def test_integer_gemm_truncates_once():
    one = np.int32([[1]])
    assert_same(run(*single("Gemm", one, one, one, alpha=0.5, beta=0.5)), [one])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_casts_every_float16_and_every_tie():
    halves = np.arange(1 << 16).astype(np.uint16).view(np.float16)
    exact = halves.astype(np.float32)
    ties = np.append((exact[:-1] + exact[1:]) / 2, floats(65520, -65520, 1e-40, 3e38))
    near = np.concatenate([exact, ties, np.nextafter(ties, 0), np.nextafter(ties, 2 * ties)])
    for x, to, expected in [(halves, 1, exact), (near[1:], 10, near[1:].astype(np.float16))]:
        (actual,) = run(*single("Cast", x, to=to))
        np.testing.assert_array_equal(actual, expected, strict=True)
        numbers = ~np.isnan(x)
        np.testing.assert_array_equal(np.signbit(actual[numbers]), np.signbit(x[numbers]))


@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax", "LayerNormalization"])
@pytest.mark.parametrize("length", [2, 3, 7, 21, 40])
def test_normalising_gives_the_same_bits_in_any_layout(op, length):
    """Streams that step together rely on it."""
    rows = normal(3, 19, length)
    scale = [normal(length)] if op == "LayerNormalization" else []
    proto, feed = single(op, rows, *scale)
    check(proto, feed)
    alone = load(single(op, rows[0, 0], *scale)[0])
    expected = np.array([[alone.run({"x0": row})["y0"] for row in plane] for plane in rows])
    np.testing.assert_array_equal(run(proto, feed)[0], expected)
    columns = {"columns": rows.transpose(0, 2, 1)}
    nodes = [node("Transpose", ["columns"], ["x0"], perm=[0, 2, 1]), *proto.graph.node]
    transposed = model(nodes, columns, ["y0"], dict(zip(["x1"], scale, strict=False)))
    np.testing.assert_array_equal(run(transposed, columns)[0], expected)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("op", ["Softmax", "LogSoftmax"])
def test_nan_spoils_its_own_softmax_and_no_other(op, axis):
    x = normal(37, 37)
    x[range(0, 37, 3), range(0, 37, 3)] = np.nan
    (y,) = run(*single(op, x, axis=axis))
    spoilt = np.broadcast_to(np.isnan(x).any(axis, keepdims=True), x.shape)
    np.testing.assert_array_equal(np.isnan(y), spoilt)


def test_float16_is_rounded_only_where_the_model_says():
    half = np.float16([2048, 1])
    nodes = [
        node("ReduceSum", ["x"], ["sum"]),
        node("Reshape", ["sum", "shape"], ["moved"]),
        node("Sub", ["moved", "large"], ["kept"]),
        node("Cast", ["moved"], ["wide"], to=1),
        node("Cast", ["wide"], ["rounded"], to=10),
        node("Sub", ["rounded", "large"], ["lost"]),
    ]
    proto = model(nodes, {"x": half}, ["kept", "lost"], {"shape": ints(), "large": half[0]})
    assert_same(run(proto, {"x": half}), [np.float16(1), np.float16(0)])


@pytest.mark.parametrize(
    ("built", "message"),
    [
        (single("Add", X, normal(4)), r"\[2, 4, 3, 5\].*\[4\]"),
        (single("Concat", X, X), 'attribute "axis" is required'),
        (single("Conv", X, normal(2, 3, 1, 1)), '"x0" has 4 channels, but the weights expect 3'),
        (single("Conv", X, normal(2, 4, 1, 1), strides=[0, 1]), '"strides" cannot hold 0'),
        (single("Einsum", X, equation="ab->a"), "does not fit shape"),
        (single("Gemm", normal(2, 3)), "input 1 is required"),
        (single("LeakyRelu", X, alpha="big"), '"alpha" has the wrong type'),
        (single("MatMul", X, normal(4, 2)), '"x0" has 5 features, but "x1" expects 4'),
        (single("Range", *ints(0, 2**62, 1)), "limit"),
        (single("Reshape", X, ints(7, -1)), r"cannot reshape \[2, 4, 3, 5\] to \[7, -1\]"),
        (single("Softmax", X, axis=4), "axis 4 is out of range for rank 4"),
        (single("Split", X, ints(1, 2), outputs=2), "do not add up"),
        (single("Squeeze", X, ints(0)), "cannot squeeze axis 0"),
    ],
)
def test_a_bad_node_is_named_with_the_cause(built, message):
    with pytest.raises(runnel.Error, match=rf'node "only" \(\w+\): .*{message}') as raised:
        run(*built)
    assert not isinstance(raised.value, runnel.UnsupportedError)


@cases(
    single("GatherElements", normal(2, 3), [[3]], fed=2, axis=1),
    single("GatherND", normal(2, 3), [[0, 3]], fed=2),
    single("ScatterElements", normal(2, 3), [[-4]], normal(1, 1), fed=2, axis=1),
    single("ScatterND", normal(2, 3), [[1, -4]], normal(1), fed=2),
    single("ReverseSequence", normal(2, 3), ints(1, 3, 1), fed=2),
    single("ReverseSequence", normal(2, 3), ints(1, -1, 1), fed=2),
)
def test_an_index_outside_its_own_axis_fails_the_run(proto, feed):
    with pytest.raises(runnel.Error, match="out of range"):
        run(proto, feed)
