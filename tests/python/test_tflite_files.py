"""What the TFLite reader keeps of a file, and what it says of one that it cannot use."""

import contextlib
import re

import numpy as np
import pytest

import runnel
from bench.litert import OPERATOR_NAMES, unpack
from tflite_files import (
    FLOAT,
    INT32,
    NONE,
    SAME,
    Activation,
    Graph,
    Type,
    assert_follows_litert,
    options,
    pack,
)
from tflite_recurrent import (
    counted_loop,
    handle,
    initialise,
    keras_rnn,
    lstm_inputs,
    running_total,
    sequence_lstm,
)

INT8 = Type("int8", 0.25, -3)


def small_network():
    g = Graph()
    window = options("Conv2D", padding=SAME, strideW=1, strideH=2)
    filters = g.weights(2, 3, 3, 1, kind=Type("int8", [0.01, 0.02]))
    bias = g.weights(2, kind=Type("int32", [0.0025, 0.005]))
    y = g.op("CONV_2D", [g.input(1, 4, 4, 1, kind=INT8), filters, bias], window)
    y = g.op("DEQUANTIZE", [g.op("RESHAPE", [y, [-1, 16]])], kind=FLOAT)
    return g.file(g.op("SOFTMAX", [y], options("Softmax", beta=1)))


def edited(edit):
    """Tensors 0 to 3 are the filters, the bias, the input and the convolution's result."""
    model = unpack(small_network())
    edit(model, model.subgraphs[0])
    return pack(model)


def test_inputs_keep_their_name_layout_type_and_scale(tmp_path):
    (tmp_path / "told_by_content.onnx").write_bytes(small_network())
    model = runnel.load(tmp_path / "told_by_content.onnx")
    assert [(each.name, each.dtype, each.shape) for each in model.inputs] == [
        ("g0t2", np.int8, (1, 4, 4, 1))
    ]
    assert model.metadata == {"g0t2.scale": "0.25", "g0t2.zero_point": "-3"}


def test_shapes_can_change_the_batch():
    content = small_network()
    batch = np.random.default_rng(0).integers(-20, 20, (3, 4, 4, 1), np.int8)
    (together,) = runnel.load(content, shapes={"g0t2": batch.shape}).run({"g0t2": batch}).values()
    (last,) = runnel.load(content).run({"g0t2": batch[2:]}).values()
    np.testing.assert_allclose(together[2:], last, rtol=1e-6)


def test_tensors_with_one_name_stay_apart():
    def rename(model, graph):
        for tensor in graph.tensors:
            tensor.name = "same"

    model, x = runnel.load(edited(rename)), np.ones((1, 4, 4, 1), np.int8)
    (expected,) = runnel.load(small_network()).run({"g0t2": x}).values()
    np.testing.assert_array_equal(model.run({"same": x})["same_2"], expected)


def test_weights_after_the_flatbuffer():
    start = 4096
    model = unpack(small_network())
    buffer = model.buffers[1]
    data = buffer.data.tobytes()
    buffer.data, buffer.offset, buffer.size = None, start, len(data)
    content = pack(model).ljust(start, b"\0") + data
    assert_follows_litert(content)
    with pytest.raises(runnel.Error, match="damaged or truncated"):
        runnel.load(content[:-1])


def test_everything_unsupported_is_named_at_once():
    g = Graph()
    x = g.input(2, 3, 5)
    projected = lstm_inputs(g, x)
    projected[16] = g.weights(7, 7)
    initialise(g, table=np.float32([0]))
    g.add("HASHTABLE_IMPORT", [handle(g, "table")], kinds=[])

    def assign(body, counter, total):
        body.add("ASSIGN_VARIABLE", [total, np.float32([1])], kinds=[])
        return [total]

    outputs = [
        g.op("SOFTMAX", [g.op("UNIQUE", [g.op("AudioSpectrogram", [x])])]),
        g.op("ADD", [x, x], options("Add", fusedActivationFunction=Activation.SIGN_BIT)),
        g.op("GATHER", [x, [[0], [1]]], options("Gather", axis=1, batchDims=1)),
        g.op("CAST", [g.input(1, kind=Type("string"))], kind=INT32),
        sequence_lstm(g, projected),
        counted_loop(g, 2, [handle(g, "table")], assign)[1],
    ]
    with pytest.raises(runnel.UnsupportedError) as raised:
        runnel.load(g.unchecked_file(*outputs))
    for feature in (
        "UNIQUE",
        'CUSTOM "AudioSpectrogram"',
        "HASHTABLE_IMPORT",
        "ADD with fused activation SIGN_BIT",
        "GATHER with batch_dims",
        'type string (input "g0t',
        "UNIDIRECTIONAL_SEQUENCE_LSTM with a projection",
        "ASSIGN_VARIABLE with a place inside a loop",
    ):
        assert feature in str(raised.value)


def test_the_page_lists_exactly_the_operators_that_are_read(pytestconfig):
    page = (pytestconfig.rootpath / "docs/tflite.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"`(\w+)`", page.split("## Operators")[1].split("\n## ")[0]))
    for code, name in OPERATOR_NAMES.items():
        g = Graph()
        content = g.unchecked_file(g.op(name, [g.input(1)]))
        try:
            runnel.load(content)
            message = ""
        except runnel.Error as error:
            message = str(error)
        refusal = re.search(r'tflite\.(\w+)( "")? \(', message)
        assert (name in listed) == (not refusal), name
        assert not refusal or refusal[1] in (name, f"STABLEHLO_{code}")


def setting(table, **fields):
    return lambda model, graph: vars(table(model, graph)).update(fields)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (setting(lambda m, g: m, version=2), "schema version is 2"),
        (setting(lambda m, g: m, subgraphs=[]), "has no graph"),
        (setting(lambda m, g: g, outputs=[]), "has no outputs"),
        (setting(lambda m, g: g, inputs=[]), '"g0t2" is read before it has a value'),
        (setting(lambda m, g: g.operators[0], inputs=[2, 99]), "refers to tensor 99"),
        (setting(lambda m, g: g.operators[0], inputs=[2, NONE]), "input 1 is required"),
        (setting(lambda m, g: g.operators[0], outputs=[3, 3]), "has 2 outputs, but gives 1"),
        (setting(lambda m, g: g.operators[0], opcodeIndex=50), "refers to operator code 50"),
        (setting(lambda m, g: g.operators[0].builtinOptions, strideW=0), '"strides" cannot hold 0'),
        (setting(lambda m, g: g.tensors[0], buffer=77), "refers to buffer 77"),
        (setting(lambda m, g: g.tensors[0], shape=[2, 3, 4, 1]), "has 18 bytes, but int8"),
        (setting(lambda m, g: g.tensors[2], shape=[1 << 30] * 4), "more than the limit"),
        (setting(lambda m, g: g.tensors[0].quantization, scale=[1, 1, 1]), "but 3 scales"),
        (setting(lambda m, g: g.tensors[3].quantization, scale=[np.nan]), "has a scale of nan"),
        (setting(lambda m, g: g.tensors[3].quantization, zeroPoint=[300]), "int8 cannot hold"),
    ],
)
def test_a_fault_is_named(edit, message):
    with pytest.raises(runnel.Error, match=message):
        runnel.load(edited(edit))


def test_a_subgraph_that_runs_itself():
    model = unpack(keras_rnn(2))
    model.subgraphs[0].operators[0].builtinOptions.bodySubgraphIndex = 0
    model.subgraphs[0].inputs = model.subgraphs[0].operators[0].inputs
    with pytest.raises(runnel.Error, match="nest deeper than the limit"):
        runnel.load(pack(model))


def test_a_small_file_cannot_expand_without_bound():
    g = Graph()
    shared = g.table.tensors[g.constant(np.zeros(1 << 18, np.float32))]
    copies = [g.tensor(shared.shape, buffer=shared.buffer) for _ in range(400)]
    with pytest.raises(runnel.Error, match="more memory than a file of its size"):
        runnel.load(g.unchecked_file(*copies))


@pytest.mark.parametrize("make", [small_network, running_total, lambda: keras_rnn(2)])
def test_damaged_files_load_or_raise(make):
    content = make()
    # The last few bytes are padding, or a name's terminator.
    for length in range(1, len(content) - 8, 7):
        with pytest.raises(runnel.Error):
            runnel.load(content[:length])
    survivors = 0
    for position in range(0, len(content), 4):
        damaged = bytearray(content)
        # The low bits, so that a damaged length or trip count stays cheap.
        damaged[position] ^= 1 << position // 4 % 3
        with contextlib.suppress(runnel.Error):
            survivors += runnel.load(bytes(damaged)).stream() is not None
    assert 0 < survivors < len(content)
