"""Each TFLite operator, in small files built here, against LiteRT's reference kernels."""

import numpy as np
import pytest

import runnel
from bench.litert import INTEGER_TOLERANCE, Session
from tflite_files import (
    BOOL,
    FLOAT,
    INT32,
    NONE,
    SAME,
    VALID,
    Activation,
    Graph,
    Type,
    assert_follows_litert,
    options,
)

INT8, UINT8 = Type("int8", 0.021, -7), Type("uint8", 0.021, 120)
WIDER = Type("int8", 0.057, 11)
each_format = pytest.mark.parametrize("kind", [FLOAT, INT8], ids=["float", "int8"])


def check(graph, *outputs, **tolerance):
    assert_follows_litert(graph.file(*outputs), **tolerance)


def result_type(kind):
    return {"float32": FLOAT, "int8": WIDER, "uint8": Type("uint8", 0.057, 131)}[kind.name]


def layer_weights(graph, kind, shape, axis=0):
    """Weights and a bias. Only int8 has a scale for each channel."""
    channels = shape[axis]
    if kind is FLOAT:
        return graph.weights(*shape), graph.weights(channels)
    scales = graph.random.uniform(0.001, 0.004, channels if kind is INT8 else 1)
    bias = graph.random.integers(-3000, 3000, channels, np.int32)
    return (
        graph.weights(*shape, kind=Type(kind.name, scales, 141 * (kind is UINT8), axis)),
        graph.constant(bias, Type("int32", scales * kind.scale)),
    )


WINDOWS = [
    {"padding": SAME, "strideW": 1, "strideH": 1},
    {"padding": SAME, "strideW": 2, "strideH": 3, "fusedActivationFunction": Activation.RELU6},
    {"padding": VALID, "strideW": 2, "strideH": 1, "fusedActivationFunction": Activation.RELU},
    {
        "padding": VALID,
        "strideW": 1,
        "strideH": 2,
        "fusedActivationFunction": Activation.RELU_N1_TO_1,
    },
]
DILATED = {"padding": SAME, "strideW": 1, "strideH": 1, "dilationWFactor": 2, "dilationHFactor": 3}


@pytest.mark.parametrize("kind", [FLOAT, INT8, UINT8], ids=lambda kind: kind.name)
@pytest.mark.parametrize("window", [*WINDOWS, DILATED])
def test_convolutions(kind, window):
    g = Graph()
    x, result = g.input(2, 9, 8, 6, kind=kind), result_type(kind)
    ordinary = options("Conv2D", **window)
    outputs = [
        g.op("CONV_2D", [x, *layer_weights(g, kind, (4, 3, 2, per_group))], ordinary, result)
        for per_group in (6, 3)
    ]
    for multiplier in (1, 2):
        depthwise = options("DepthwiseConv2D", depthMultiplier=multiplier, **window)
        weights = layer_weights(g, kind, (1, 2, 3, 6 * multiplier), axis=3)
        outputs.append(g.op("DEPTHWISE_CONV_2D", [x, *weights], depthwise, result))
    check(g, *outputs)


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
@pytest.mark.parametrize("scales", [[0.01] * 3, [0.01, 0.02, 0.005]])
def test_a_hybrid_convolution_rounds_its_input(name, scales):
    g = Graph()
    is_ordinary = name == "CONV_2D"
    kind = Type("int8", scales, axis=0 if is_ordinary else 3)
    weights = [g.weights(3 if is_ordinary else 1, 2, 2, 3, kind=kind), g.weights(3)]
    stated = options("Conv2D" if is_ordinary else "DepthwiseConv2D", **WINDOWS[0])
    vars(stated).update(depthMultiplier=1)
    x = g.input(2, 3, 4, 3)
    check(g, *(g.op(name, [each, *weights], stated) for each in (x, g.op("ZEROS_LIKE", [x]))))


@each_format
@pytest.mark.parametrize("is_computed", [False, True])
@pytest.mark.parametrize(("padding", "size"), [(SAME, [8, 15]), (VALID, [9, 15])])
def test_transposed_convolution(kind, is_computed, padding, size):
    g = Graph()
    x = g.input(1, 4, 5, 3, kind=kind)
    weights, bias = layer_weights(g, kind, (2, 3, 2, 3))
    shape = g.constant([1, *size, 2])
    if is_computed:
        shape = g.op("ADD", [shape, [0]], options("Add"))
    stated = options(
        "TransposeConv",
        padding=padding,
        strideH=2,
        strideW=3,
        fusedActivationFunction=Activation.RELU,
    )
    check(g, g.op("TRANSPOSE_CONV", [shape, weights, x, bias], stated, result_type(kind)))


@each_format
@pytest.mark.parametrize("window", WINDOWS)
def test_pooling(kind, window):
    g = Graph()
    x = g.input(2, 9, 8, 5, kind=kind)
    names = ["AVERAGE_POOL_2D", "MAX_POOL_2D"] + ["L2_POOL_2D"] * (kind is FLOAT)
    stated = options("Pool2D", filterWidth=2, filterHeight=3, **window)
    check(g, *(g.op(name, [x], stated) for name in names))


@each_format
@pytest.mark.parametrize(
    ("shape", "keeps"), [((2, 6), False), ((2, 2, 3), False), ((2, 3, 6), True)]
)
def test_fully_connected(kind, shape, keeps):
    g = Graph()
    x = g.input(*shape, kind=kind)
    weights, bias = layer_weights(g, kind, (5, 6))
    stated = options("FullyConnected", keepNumDims=keeps, fusedActivationFunction=Activation.RELU)
    check(
        g,
        *(
            g.op("FULLY_CONNECTED", [x, weights, b], stated, result_type(kind))
            for b in (bias, NONE)
        ),
    )


@pytest.mark.parametrize("kind", [INT8, UINT8], ids=lambda kind: kind.name)
@pytest.mark.parametrize("factor", [0.0943, 1 / 32, 0.75, 1.5])
def test_dense_layers_and_convolutions_round_as_litert_does(kind, factor):
    """With these factors the two ways of rounding often differ, and 1/32 gives exact halves."""
    g = Graph()
    steps = Type(kind.name, 1.0, kind.zero_point)
    x, result = g.input(1, 20, 20, 1, kind=steps), Type(kind.name, 1 / factor, kind.zero_point)
    zero = 128 * (kind is UINT8)
    values = np.arange(zero - 9, zero + 9).astype(kind.name)
    filters = g.constant(values.reshape(-1, 1, 1, 1), Type(kind.name, 1.0, zero))
    rows = g.constant(values.reshape(-1, 1), Type(kind.name, 1.0, zero))
    bias = g.weights(len(values), kind=Type("int32", 1.0))
    check(
        g,
        g.op("CONV_2D", [x, filters, bias], options("Conv2D", strideW=1, strideH=1), result),
        g.op("FULLY_CONNECTED", [x, rows, bias], options("FullyConnected"), result),
        g.op(
            "FULLY_CONNECTED", [x, rows, bias], options("FullyConnected", keepNumDims=True), result
        ),
    )


def test_a_dead_channel_with_a_huge_bias():
    g = Graph()
    scales = np.array([0.002, 1e-7])
    weights = g.weights(2, 3, 3, 4, kind=Type("int8", scales))
    bias = g.constant(np.int32([100, 2**30 + 128]), Type("int32", scales * INT8.scale))
    inputs = [g.input(1, 20, 20, 4, kind=INT8), weights, bias]
    check(g, g.op("CONV_2D", inputs, options("Conv2D", strideW=1, strideH=1), WIDER))


def test_weights_in_smaller_types():
    g = Graph()
    x = g.input(1, 6, kind=INT8)
    packed = g.constant(g.random.integers(0, 256, 15, np.uint8), Type("int4", 0.05), (5, 6))
    dense = g.op("FULLY_CONNECTED", [x, packed, NONE], options("FullyConnected"), WIDER)
    halves = g.op("DEQUANTIZE", [g.random.standard_normal(6).astype(np.float16)], kind=FLOAT)
    check(g, dense, g.op("MUL", [g.op("DEQUANTIZE", [x], kind=FLOAT), halves], options("Mul")))


@pytest.mark.parametrize("left", [False, True])
@pytest.mark.parametrize("right", [False, True])
def test_batched_product(left, right):
    g = Graph()
    inputs = [g.input(2, 1, 4, 4), g.input(3, 4, 4)]
    check(g, g.op("BATCH_MATMUL", inputs, options("BatchMatMul", adjX=left, adjY=right)))


@each_format
@pytest.mark.parametrize("name", ["Add", "Sub", "Mul"])
def test_arithmetic(kind, name):
    g = Graph()
    x, y = g.input(2, 3, 17, kind=kind), g.input(3, 1, kind=result_type(kind))
    check(
        g,
        *(
            g.op(
                name.upper(),
                inputs,
                options(name, fusedActivationFunction=activation),
                result_type(kind),
            )
            for inputs in ([x, y], [x, g.weights(2, 3, 17, kind=kind)])
            for activation in (Activation.NONE, Activation.RELU6)
        ),
    )


def test_float_functions():
    g = Graph()
    x, y = g.op("MUL", [g.input(3, 7), np.float32(4)], options("Mul")), g.input(7)
    positive = g.op("EXP", [y])
    of_any = "ABS CEIL COS ELU FLOOR HARD_SWISH LOGISTIC LOG_SOFTMAX NEG RELU RELU6 RELU_0_TO_1"
    of_any += " RELU_N1_TO_1 ROUND SIGN SIN SQUARE TANH ZEROS_LIKE"
    of_two = "ADD_N FLOOR_DIV FLOOR_MOD MAXIMUM MINIMUM PRELU SQUARED_DIFFERENCE"
    check(
        g,
        *(g.op(name, [x]) for name in of_any.split()),
        *(g.op(name, [positive]) for name in ("LOG", "RSQRT", "SQRT")),
        *(g.op(name, [x, g.input(3, 7)]) for name in of_two.split()),
        *(g.op("GELU", [x], options("Gelu", approximate=each)) for each in (False, True)),
        g.op("DIV", [x, positive], options("Div", fusedActivationFunction=Activation.RELU)),
        g.op("L2_NORMALIZATION", [x], options("L2Norm")),
        g.op("LEAKY_RELU", [x], options("LeakyRelu", alpha=0.3)),
        g.op("POW", [positive, x]),
        g.op("SOFTMAX", [x], options("Softmax", beta=0.7)),
    )


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("seed", range(12))
def test_int8_sums_are_exact_for_every_pair_of_inputs(seed):
    g = Graph()
    random = np.random.default_rng(seed)

    def kind():
        # Scales in simple ratios make ties, which round away from zero.
        scale = 2.0 ** random.integers(-7, -3) if seed < 3 else 10 ** random.uniform(-2.5, -1)
        return Type("int8", scale, int(random.integers(-128, 128)))

    every = np.tile(np.arange(-128, 128, dtype=np.int8), (256, 1))
    a, b = (g.input(256, 256, kind=kind()) for _ in range(2))
    activations = (Activation.NONE, Activation.RELU, Activation.RELU_N1_TO_1)
    outputs = [
        g.op(name.upper(), [a, b], options(name, fusedActivationFunction=each), kind())
        for name in ("Add", "Sub")
        for each in activations
    ]
    content = g.file(*outputs, g.op("QUANTIZE", [a], kind=kind()))
    frame = {"g0t0": every, "g0t1": every.T.copy()}
    expected = Session(content, reference=True).step(frame)
    np.testing.assert_equal(runnel.load(content).run(frame), expected)


def test_int8_functions():
    g = Graph()
    x, probability = g.input(3, 40, kind=WIDER), Type("int8", 1 / 256, -128)
    outputs = [
        *(g.op(name, [x], kind=INT8) for name in ("ABS", "HARD_SWISH", "RELU", "RELU6")),
        *(g.op("SOFTMAX", [x], options("Softmax", beta=each), probability) for each in (1, 0.5)),
        g.op("LEAKY_RELU", [x], options("LeakyRelu", alpha=0.3), INT8),
        g.op("LOGISTIC", [x], kind=probability),
        g.op("MEAN", [x, [1]], options("Reducer"), INT8),
        g.op("TANH", [x], kind=Type("int8", 1 / 128)),
    ]
    check(g, *outputs, tolerance=INTEGER_TOLERANCE)


def test_conversions():
    g = Graph()
    x, narrow = g.input(50), g.input(50, kind=INT8)
    check(
        g,
        *(g.op("QUANTIZE", [x], kind=kind) for kind in (INT8, UINT8, Type("int16", 0.01))),
        *(g.op("QUANTIZE", [narrow], kind=kind) for kind in (WIDER, UINT8)),
        *(g.op("CAST", [x], kind=kind) for kind in (INT32, BOOL)),
        g.op("DEQUANTIZE", [narrow], kind=FLOAT),
    )


def test_integer_division_rounds_down():
    g = Graph()
    x = g.op("CAST", [g.input(4, 4, kind=Type("int8"))], kind=INT32)
    check(g, *(g.op(name, [x, [3, -3, 7, -1]]) for name in ("FLOOR_DIV", "FLOOR_MOD")))


def test_comparisons_and_logic():
    g = Graph()
    x, y = (g.op("ROUND", [g.input(4, 4)]) for _ in range(2))
    names = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
    tests = [g.op(name, [x, y], kind=BOOL) for name in names]
    rows = [
        g.op(name, [tests[3], [1]], options("Reducer")) for name in ("REDUCE_ALL", "REDUCE_ANY")
    ]
    check(
        g,
        *tests,
        *rows,
        *(g.op(name, tests[2:4]) for name in ("LOGICAL_AND", "LOGICAL_OR")),
        *(g.op(name, [rows[0], x, y], kind=FLOAT) for name in ("SELECT", "SELECT_V2")),
        g.op("LOGICAL_NOT", [tests[0]]),
    )


@pytest.mark.parametrize("keeps", [False, True])
@pytest.mark.parametrize("axes", [[1], [0, -1, 2], np.int32(-2)])
def test_reductions(keeps, axes):
    g = Graph()
    x = g.input(2, 3, 4)
    names = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
    check(g, *(g.op(name, [x, axes], options("Reducer", keepDims=keeps)) for name in names))


@each_format
def test_ranking(kind):
    g = Graph()
    x = g.input(3, 9, kind=kind)
    check(
        g,
        g.op("ARG_MAX", [x, [-1]], options("ArgMax", outputType=2), INT32),
        g.op("ARG_MIN", [x, [0]], options("ArgMin", outputType=4), Type("int64")),
        g.op("REDUCE_MAX", [x, [1]], options("Reducer")),
        *g.add("TOPK_V2", [x, np.int32(4)], kinds=[kind, INT32]),
    )


@each_format
def test_layout(kind):
    g = Graph()
    x, y = g.input(2, 1, 4, 6, kind=kind), g.input(2, 1, 4, 6, kind=kind)
    amounts = [[0, 1], [0, 0], [2, 1], [1, 3]]
    shape = g.op("SHAPE", [x], options("Shape", outType=2), INT32)
    check(
        g,
        g.op("BROADCAST_TO", [x, [2, 3, 4, 6]]),
        g.op("CONCATENATION", [x, y], options("Concatenation", axis=-2)),
        g.op("EXPAND_DIMS", [x, np.int32(-1)]),
        g.op("FILL", [shape, np.float32(1.5)], kind=FLOAT),
        g.op("MAXIMUM", [x, y]),
        *(g.op("MIRROR_PAD", [x, amounts], options("MirrorPad", mode=mode)) for mode in (0, 1)),
        g.op("PACK", [x, y], options("Pack", valuesCount=2, axis=-2)),
        g.op("PAD", [x, amounts]),
        g.op("PADV2", [x, amounts, g.weights(1, kind=kind)]),
        g.op("RANGE", [np.int32(9), g.op("RANK", [x], kind=INT32), np.int32(-2)]),
        g.op("RESHAPE", [x, [-1, 8]]),
        g.op("RESHAPE", [g.op("RESHAPE", [x], options("Reshape", newShape=[6, -1])), shape]),
        g.op("REVERSE_V2", [x, [2]]),
        *(g.op("SQUEEZE", [x], options("Squeeze", squeezeDims=axes)) for axes in ([], [-3])),
        g.op("TILE", [x, [1, 2, 1, 3]]),
        g.op("TRANSPOSE", [x, [2, 0, 3, 1]]),
    )


@each_format
def test_slicing(kind):
    g = Graph()
    x = g.input(3, 4, 6, kind=kind)
    check(
        g,
        g.op("DYNAMIC_UPDATE_SLICE", [x, g.input(3, 2, 6, kind=kind), [0, 3, 0]]),
        g.op("DYNAMIC_UPDATE_SLICE", [x, g.input(2, 1, 4, kind=kind), [5, -1, 1]]),
        g.op("EMBEDDING_LOOKUP", [[2, 0], x], kind=kind),
        g.op("GATHER", [x, [[3, 0], [1, 1]]], options("Gather", axis=1)),
        g.op("GATHER_ND", [x, [[2, 1], [0, 3]]]),
        g.op("SLICE", [x, [1, 0, 2], [-1, 3, 2]]),
        *g.add("SPLIT", [np.int32(-1), x], options("Split", numSplits=3), [kind] * 3),
        *g.add("SPLIT_V", [x, [1, -1, 2], np.int32(2)], options("SplitV", numSplits=3), [kind] * 3),
        *g.add("UNPACK", [x], options("Unpack", num=4, axis=-2), [kind] * 4),
    )


@pytest.mark.parametrize("is_computed", [False, True])
@pytest.mark.parametrize(
    ("begin", "end", "strides", "masks"),
    [
        ([0, -3, 1], [2, 4, 6], [1, 1, 2], {}),
        ([1, 1, 1], [2, 2, 2], [-1, 1, -2], {"beginMask": 5, "endMask": 3}),
        ([-1, 0, 2], [0, 3, 3], [1, 1, 1], {"shrinkAxisMask": 5}),
        ([0, 1, -2], [0, 2, -1], [1, 1, 1], {"ellipsisMask": 1, "shrinkAxisMask": 6}),
        ([1, 0, 0, 2], [2, 0, 0, 5], [1] * 4, {"newAxisMask": 2, "ellipsisMask": 4}),
        ([2], [3], [1], {"shrinkAxisMask": 1}),
    ],
)
def test_strided_slice(is_computed, begin, end, strides, masks):
    g = Graph()
    if is_computed:
        begin, end = (g.op("ADD", [each, [0]], options("Add")) for each in (begin, end))
    check(
        g,
        g.op(
            "STRIDED_SLICE",
            [g.input(3, 4, 6), begin, end, strides],
            options("StridedSlice", **masks),
        ),
    )


def test_one_hot_and_running_sums():
    g = Graph()
    x = g.input(3, 5)
    inputs = [g.op("CAST", [x], kind=INT32), np.int32(2), np.float32(3), np.float32(-1)]
    sums = [options("Cumsum", exclusive=each, reverse=not each) for each in (False, True)]
    check(
        g,
        *(g.op("ONE_HOT", inputs, options("OneHot", axis=axis), FLOAT) for axis in (-1, 1)),
        *(g.op("CUMSUM", [x, np.int32(1)], stated) for stated in sums),
    )


@pytest.mark.parametrize("mode", [{}, {"alignCorners": True}, {"halfPixelCenters": True}])
@pytest.mark.parametrize("size", [[8, 11], [2, 3]])
def test_resizing(mode, size):
    g = Graph()
    inputs = [g.input(1, 4, 6, 3), size]
    check(
        g,
        g.op("RESIZE_BILINEAR", inputs, options("ResizeBilinear", **mode)),
        g.op("RESIZE_NEAREST_NEIGHBOR", inputs, options("ResizeNearestNeighbor", **mode)),
    )


@each_format
def test_blocks(kind):
    g = Graph()
    x = g.input(6, 4, 6, 8, kind=kind)
    check(
        g,
        g.op("BATCH_TO_SPACE_ND", [x, [3, 2], [[1, 0], [2, 1]]]),
        g.op("DEPTH_TO_SPACE", [x], options("DepthToSpace", blockSize=2)),
        g.op("SPACE_TO_BATCH_ND", [x, [3, 2], [[2, 0], [1, 1]]]),
        g.op("SPACE_TO_BATCH_ND", [g.input(1, 7, 2, kind=kind), [4], [[1, 0]]]),
        g.op("SPACE_TO_DEPTH", [x], options("SpaceToDepth", blockSize=2)),
    )


@pytest.mark.parametrize(("rows", "lengths"), [(1, [1, 16]), (3, [4, 8])])
def test_spectrum(rows, lengths):
    g = Graph()
    spectrum = g.op("RFFT2D", [g.input(2, rows, 12), lengths], kind=Type("complex64"))
    flat = g.op("RESHAPE", [spectrum, [2, -1]])
    check(g, *(g.op(name, [flat], kind=FLOAT) for name in ("COMPLEX_ABS", "REAL", "IMAG")))
