"""Parts of TFLite files that have state or loops."""

import numpy as np

from tflite_files import BOOL, FLOAT, INT32, NONE, Activation, Graph, Type, options

RESOURCE = Type("resource")
BATCH, FEATURES, UNITS = 2, 5, 7
INT8, INT8_WEIGHTS = Type("int8", 0.02, 3), Type("int8", 0.004)


def lstm_inputs(g, x, weights=FLOAT, hidden=FLOAT, cell=FLOAT, peepholes=False, coupled=False):
    def gates(make, count=4):
        return [NONE if coupled else make(), *(make() for _ in range(count - 1))]

    def bias():
        if hidden is FLOAT:
            return g.weights(UNITS)
        return g.constant(
            g.random.integers(-9000, 9000, UNITS, np.int32),
            Type("int32", INT8.scale * weights.scale),
        )

    return [
        x,
        *gates(lambda: g.weights(UNITS, FEATURES, kind=weights)),
        *gates(lambda: g.weights(UNITS, UNITS, kind=weights)),
        *(gates(lambda: g.weights(UNITS), 3) if peepholes else [NONE] * 3),
        *gates(bias),
        NONE,
        NONE,
        g.variable(BATCH, UNITS, kind=hidden),
        g.variable(BATCH, UNITS, kind=cell),
        *[NONE] * 4,
    ]


def sequence_lstm(g, inputs, kind=None, **fields):
    stated = options(
        "UnidirectionalSequenceLSTM", **{"fusedActivationFunction": Activation.TANH} | fields
    )
    return g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, stated, kind)


def handle(g, name):
    return g.op("VAR_HANDLE", [], options("VarHandle", container="", sharedName=name), RESOURCE)


def initialise(g, **values):
    once = Graph(g)
    for name, value in values.items():
        once.add("ASSIGN_VARIABLE", [handle(once, name), value], kinds=[])
    g.add("CALL_ONCE", [], options("CallOnce", initSubgraphIndex=once.index), [])


def running_total():
    """Adds each input, times a variable that never changes, to a total that starts at 1, 2, 3."""
    g = Graph()
    initialise(g, total=np.float32([1, 2, 3]), gain=np.float32([2]))
    total = handle(g, "total")
    gain = g.op("READ_VARIABLE", [handle(g, "gain")], kind=FLOAT)
    before = g.op("READ_VARIABLE", [total], kind=FLOAT)
    added = g.op("ADD", [before, g.op("MUL", [g.input(3), gain], options("Mul"))], options("Add"))
    g.add("ASSIGN_VARIABLE", [total, added], kinds=[])
    return g.file(before, g.op("READ_VARIABLE", [total], kind=FLOAT))


def counted_loop(g, trips, carried, step):
    """A WHILE whose body gives `step(body, counter, *carried)`. Returns the last values."""

    def parameters(graph):
        inputs = [graph.input(*g.table.tensors[k].shape, kind=g.types[k]) for k in carried]
        return [graph.input(kind=INT32), *inputs]

    test, body = Graph(g), Graph(g)
    test.returning(test.op("LESS", [parameters(test)[0], np.int32(trips)], kind=BOOL))
    counter, *values = parameters(body)
    results = step(body, counter, *values)
    body.returning(*results, body.op("ADD", [counter, np.int32(1)], options("Add")))
    stated = options("While", condSubgraphIndex=test.index, bodySubgraphIndex=body.index)
    return g.add("WHILE", [*carried, np.int32(0)], stated, [*(g.types[k] for k in carried), INT32])


def keras_rnn(steps):
    """As the converter writes it, with each step spliced into the output."""

    def step(body, counter, x, hidden, sequence):
        frame = body.op("GATHER", [x, counter], options("Gather"))
        products = [
            body.op(
                "FULLY_CONNECTED",
                [each, body.weights(UNITS, size), NONE],
                options("FullyConnected"),
            )
            for each, size in ((body.shaped(frame, 1, FEATURES), FEATURES), (hidden, UNITS))
        ]
        hidden = body.op("TANH", [body.op("ADD", products, options("Add"))])
        here = body.op("RESHAPE", [counter, [1]])
        following = body.op("ADD", [here, [1]], options("Add"))
        join = options("Concatenation")
        parts = [
            body.op(
                "SLICE", [sequence, [0, 0, 0], body.op("CONCATENATION", [here, [-1, -1]], join)]
            ),
            body.op("RESHAPE", [hidden, [1, 1, UNITS]]),
            body.op(
                "SLICE", [sequence, body.op("CONCATENATION", [following, [0, 0]], join), [-1] * 3]
            ),
        ]
        return x, hidden, body.op("CONCATENATION", parts, join)

    g = Graph()
    zeros = [g.constant(np.zeros(shape, np.float32)) for shape in ((1, UNITS), (steps, 1, UNITS))]
    return g.file(counted_loop(g, steps, [g.input(steps, 1, FEATURES), *zeros], step)[2])
