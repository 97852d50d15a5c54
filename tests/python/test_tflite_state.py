"""TFLite's recurrent operators, loops and variables."""

import numpy as np
import pytest

import runnel
from bench.litert import HYBRID_TOLERANCE, INTEGER_LSTM_TOLERANCE, INTEGER_TOLERANCE
from tflite_files import (
    BOOL,
    FLOAT,
    Activation,
    Graph,
    Type,
    assert_follows_litert,
    options,
)
from tflite_recurrent import (
    BATCH,
    FEATURES,
    INT8,
    INT8_WEIGHTS,
    UNITS,
    counted_loop,
    handle,
    initialise,
    keras_rnn,
    lstm_inputs,
    running_total,
    sequence_lstm,
)


@pytest.mark.parametrize(
    ("layer", "fields"),
    [
        ({}, {}),
        ({}, {"timeMajor": True}),
        ({}, {"cellClip": 0.25}),
        ({}, {"fusedActivationFunction": Activation.RELU}),
        ({"peepholes": True}, {"cellClip": 0.25}),
        ({"coupled": True}, {}),
        ({"coupled": True, "peepholes": True}, {}),
    ],
)
def test_float_lstm(layer, fields):
    g = Graph()
    x = g.input(*((3, BATCH) if "timeMajor" in fields else (BATCH, 3)), FEATURES)
    assert_follows_litert(g.file(sequence_lstm(g, lstm_inputs(g, x, **layer), **fields)))


def test_hybrid_lstm():
    g = Graph()
    inputs = lstm_inputs(g, g.input(BATCH, 3, FEATURES), INT8_WEIGHTS)
    assert_follows_litert(g.file(sequence_lstm(g, inputs)), HYBRID_TOLERANCE)


HIDDEN = Type("int8", 0.008, -4)


@pytest.mark.parametrize(
    ("limit", "weights", "read_as"),
    [
        pytest.param(0, INT8_WEIGHTS, HIDDEN, id="plain"),
        pytest.param(0.25, INT8_WEIGHTS, HIDDEN, id="clipped cell"),
        pytest.param(10, Type("int8", 0.03), HIDDEN, id="saturated sums"),
        pytest.param(10, INT8_WEIGHTS, Type("int8", 0.005, 20), id="state in another scale"),
    ],
)
def test_integer_lstm(limit, weights, read_as):
    g = Graph()
    x = g.input(BATCH, 3, FEATURES, kind=INT8)
    inputs = lstm_inputs(g, x, weights, read_as, Type("int16", 2**-12))
    y = sequence_lstm(g, inputs, Type("int8", 0.009), cellClip=limit)
    g.table.operators[-1].intermediates = [g.tensor([0], kind) for kind in [FLOAT] * 4 + [HIDDEN]]
    assert_follows_litert(g.unchecked_file(y), INTEGER_LSTM_TOLERANCE)


def test_one_step_of_an_lstm():
    g = Graph()
    inputs = lstm_inputs(g, g.input(BATCH, FEATURES))
    y = g.op("LSTM", inputs, options("LSTM", fusedActivationFunction=Activation.TANH))
    assert_follows_litert(g.file(y, g.op("NEG", [inputs[19]])))


@pytest.mark.parametrize("activation", [Activation.TANH, Activation.RELU, Activation.NONE])
def test_rnn(activation):
    g = Graph()

    def layer(name, shape, stated):
        weights = [g.weights(UNITS, FEATURES), g.weights(UNITS, UNITS), g.weights(UNITS)]
        stated.fusedActivationFunction = activation
        return g.op(name, [g.input(*shape, FEATURES), *weights, g.variable(BATCH, UNITS)], stated)

    outputs = [
        layer("RNN", [BATCH], options("RNN")),
        layer("UNIDIRECTIONAL_SEQUENCE_RNN", [BATCH, 3], options("SequenceRNN")),
        layer("UNIDIRECTIONAL_SEQUENCE_RNN", [3, BATCH], options("SequenceRNN", timeMajor=True)),
    ]
    assert_follows_litert(g.file(*outputs))


SVDF = options("SVDF", rank=2, fusedActivationFunction=Activation.RELU)


def test_float_svdf():
    g = Graph()
    weights = [g.weights(2 * UNITS, FEATURES), g.weights(2 * UNITS, 4), g.weights(UNITS)]
    inputs = [g.input(BATCH, FEATURES), *weights, g.variable(BATCH, 2 * UNITS * 4)]
    assert_follows_litert(g.file(g.op("SVDF", inputs, SVDF)))


def test_integer_svdf():
    g = Graph()
    inputs = [
        g.input(BATCH, FEATURES, kind=INT8),
        g.weights(2 * UNITS, FEATURES, kind=INT8_WEIGHTS),
        g.weights(2 * UNITS, 4, kind=Type("int16", 0.003)),
        g.weights(UNITS, kind=Type("int32", 0.003 * 0.01)),
        g.variable(BATCH, 2 * UNITS * 4, kind=Type("int16", 0.01)),
    ]
    assert_follows_litert(g.file(g.op("SVDF", inputs, SVDF)), INTEGER_TOLERANCE)


def test_variables_follow_litert():
    assert_follows_litert(running_total())


def test_variables_are_hidden_state_that_starts_from_its_initial_value():
    model = runnel.load(running_total())
    (x,), (before, after) = ([each.name for each in side] for side in (model.inputs, model.outputs))
    frame = {x: np.ones(3, np.float32)}
    stream = model.stream()
    assert stream.summary().state_bytes == 12
    assert [stream.step(frame)[before][0] for _ in range(3)] == [1, 3, 5]
    saved = stream.save()
    stream.reset()
    assert stream.step(frame)[before].tolist() == [1, 2, 3]
    stream.restore(saved)
    assert stream.step(frame)[before].tolist() == [7, 8, 9]
    assert [model.run(frame)[after].tolist() for _ in range(2)] == [[3, 4, 5]] * 2


@pytest.mark.parametrize("steps", [6, 300])
def test_a_keras_loop_becomes_one_recurrent_step(steps):
    content = keras_rnn(steps)
    assert_follows_litert(content)
    assert [layer.kernel for layer in runnel.load(content).stream().summary().layers] == [
        "recurrent"
    ]


def test_a_loop_reads_a_variable_through_its_handle():
    def step(body, counter, x, gain):
        return body.op(
            "MUL", [x, body.op("READ_VARIABLE", [gain], kind=FLOAT)], options("Mul")
        ), gain

    g = Graph()
    initialise(g, gain=np.float32([2, 3]))
    assert_follows_litert(g.file(counted_loop(g, 3, [g.input(2), handle(g, "gain")], step)[0]))


def test_a_branch_on_the_data():
    g = Graph()
    branches = [Graph(g), Graph(g)]
    for branch, name in zip(branches, ("SIN", "ABS"), strict=True):
        branch.returning(branch.shaped(branch.op(name, [branch.input(4)]), 4))
    is_negative = g.op("LESS", [g.input(1), np.float32(0)], kind=BOOL)
    stated = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    assert_follows_litert(g.file(g.op("IF", [is_negative, g.input(4)], stated, FLOAT)))
