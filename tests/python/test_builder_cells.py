"""The builder's recurrent layers, against their formulas in NumPy."""

import itertools

import numpy as np
import pytest

import runnel
from building import ACTIVATIONS, assert_close, check, random
from bundles import assert_steps_match, step_bundle
from graphs import reference_session
from runnel import layers

GATES = {"SimpleRNN": 1, "GRU": 3, "LSTM": 4}
BATCH, STEPS, FEATURES = 3, 7, 5


class Cell:
    """Random weights in Keras's layout, with the layer that has them and its formula."""

    def __init__(
        self,
        kind,
        features=FEATURES,
        units=19,
        width=None,
        projected=False,
        peepholes=False,
        seed=0,
        **options,
    ):
        rng, rows = np.random.default_rng(seed), GATES[kind] * units
        self.kind, self.options, self.features = kind, options, rows if projected else features
        self.sizes = [width or units, units][: 1 + (kind == "LSTM")]
        self.kernel = None if projected else random(rng, features, rows, scale=0.2)
        self.recurrence = random(rng, width or units, rows, scale=0.1)
        self.bias = random(rng, 2, rows, scale=0.2)
        self.projection = random(rng, units, width, scale=0.3) if width else None
        self.peepholes = random(rng, 3, units) if peepholes else None

    def layer(self, **options):
        weights = self.kernel, self.recurrence, self.bias, None, self.projection
        return getattr(layers, self.kind)(
            *weights, peepholes=self.peepholes, **self.options | options
        )

    def step(self, x, state, attention):
        f = ACTIVATIONS[self.options.get("recurrent_activation", "sigmoid")]
        g = ACTIVATIONS[self.options.get("activation", "tanh")]
        h = state[0]
        wx = (x if self.kernel is None else x @ self.kernel) + self.bias[0]
        uh = h @ self.recurrence + self.bias[1]
        if self.kind == "SimpleRNN":
            return [g(wx + uh)]
        if self.kind == "LSTM":
            peep = np.zeros(3) if self.peepholes is None else self.peepholes
            i, forget, c, o = np.split(wx + uh, 4)
            c = f(forget + peep[1] * state[1]) * state[1] + f(i + peep[0] * state[1]) * g(c)
            h = f(o + peep[2] * c) * g(c)
            return [h if self.projection is None else h @ self.projection, c]
        u, r, _ = np.split(f(wx + uh), 3)
        last = slice(2 * len(h), None)
        if self.options.get("reset_after", True):
            n = g(wx[last] + r * uh[last])
        else:
            n = g(wx[last] + (r * h) @ self.recurrence[:, last] + self.bias[1, last])
        u = (1 - attention) * u
        return [(1 - u) * h + u * n if "update_gate" in self.options else u * h + (1 - u) * n]

    def run(self, x, lengths=None, attention=None, initial=None, reverse=False):
        """The sequence, then each final state."""
        sequence, finals = np.zeros((*x.shape[:2], self.sizes[0])), []
        for row in range(len(x)):
            state = (
                [each[row] for each in initial] if initial else [np.zeros(n) for n in self.sizes]
            )
            times = range(x.shape[1] if lengths is None else lengths[row])
            for t in reversed(times) if reverse else times:
                a = 0 if attention is None else attention[row, t]
                state = self.step(x[row, t].astype(np.float64), state, a)
                sequence[row, t] = state[0]
            finals.append(state)
        return [sequence, *map(np.stack, zip(*finals, strict=True))]


def start(feed, **builder_options):
    builder = runnel.Builder(**builder_options)
    inputs = {
        name: builder.input(name, x.shape[1:], batch_size=len(x), dtype=x.dtype)
        for name, x in feed.items()
    }
    return builder, inputs


def signal(features=FEATURES, batch=BATCH, steps=STEPS):
    return random(np.random.default_rng(1), batch, steps, features)


def attention_for(x):
    return np.random.default_rng(2).random(x.shape[:2], np.float32)


# Each with whether it takes attention, and whether ONNX has the operator.
CELLS = {
    "rnn": (Cell("SimpleRNN"), False, True),
    "rnn_relu": (Cell("SimpleRNN", activation="relu"), False, True),
    "rnn_sigmoid": (Cell("SimpleRNN", activation="sigmoid"), False, True),
    "rnn_projected_input": (Cell("SimpleRNN", projected=True), False, False),
    "gru": (Cell("GRU", reset_after=False), False, True),
    "gru_reset_after": (Cell("GRU"), False, True),
    "gru_takes_candidate": (Cell("GRU", update_gate="candidate"), False, True),
    "gru_hard": (
        Cell("GRU", update_gate="candidate", recurrent_activation="hard_sigmoid"),
        False,
        True,
    ),
    "augru": (Cell("GRU", reset_after=False), True, False),
    "augru_reset_after": (Cell("GRU"), True, False),
    "augru_takes_candidate": (Cell("GRU", update_gate="candidate"), True, False),
    "paddle": (
        Cell("GRU", projected=True, reset_after=False, update_gate="candidate"),
        False,
        False,
    ),
    "lstm": (Cell("LSTM"), False, True),
    "lstm_hard": (
        Cell("LSTM", recurrent_activation="hard_sigmoid", activation="linear"),
        False,
        True,
    ),
    "lstm_peepholes": (Cell("LSTM", peepholes=True), False, True),
    "lstm_projection": (Cell("LSTM", width=6, peepholes=True), False, False),
    "lstm_projected_input": (Cell("LSTM", width=21, projected=True), False, False),
}
EACH_CELL = pytest.mark.parametrize(("cell", "attends", "is_standard"), CELLS.values(), ids=CELLS)


def feed_for(cell, attends, **sizes):
    x = signal(cell.features, **sizes)
    return {"x": x} | ({"attention": attention_for(x)} if attends else {})


def applied(layer, feed):
    builder, inputs = start(feed)
    layer(inputs.pop("x"), **inputs)
    return builder


@EACH_CELL
@pytest.mark.parametrize("batch", [1, BATCH])
def test_cells(each_isa, cell, attends, is_standard, batch):
    feed = feed_for(cell, attends, batch=batch)
    layer = cell.layer(return_sequences=True, return_state=True)
    check(applied(layer, feed), feed, *cell.run(**feed), is_standard=is_standard)


@EACH_CELL
@pytest.mark.parametrize("reverse", [False, True])
def test_ragged_batches_with_initial_states(each_isa, cell, attends, is_standard, reverse):
    rng = np.random.default_rng(3)
    feed = feed_for(cell, attends, batch=15, steps=12)
    feed["lengths"] = rng.permutation([0, 1, 1, *range(1, 12), 4]).astype(np.int32)
    initial = {f"state{i}": random(rng, 15, size) for i, size in enumerate(cell.sizes)}
    expected = cell.run(**feed, initial=list(initial.values()), reverse=reverse)
    feed["x"][np.arange(12) >= feed["lengths"][:, None]] = np.nan
    builder, inputs = start(feed | initial)
    states = [inputs.pop(name) for name in initial]
    layer = cell.layer(return_sequences=True, return_state=True, reverse=reverse)
    layer(inputs.pop("x"), initial_state=states, **inputs)
    check(builder, feed | initial, *expected, is_standard=is_standard)


@pytest.mark.parametrize("name", ["gru", "augru_reset_after", "lstm_projection", "paddle"])
@pytest.mark.parametrize("options", [{}, {"threads": 2}, {"weights": "f16"}], ids=str)
def test_a_ragged_row_equals_its_solo_run_exactly(name, options):
    small, attends, _ = CELLS[name]
    width = 40 if small.projection is not None else None
    cell = Cell(small.kind, 64, 160, width, small.kernel is None, **small.options)
    feed = feed_for(cell, attends, batch=9, steps=20)
    feed["lengths"] = np.array([3, 20, 1, 7, 7, 19, 2, 11, 5])
    layer = cell.layer(name="y")
    together = applied(layer, feed).build(**options).run(feed)["y"]
    rows = [{name: x[[row]] for name, x in feed.items()} for row in range(9)]
    solo = applied(layer, rows[0]).build(**options)
    np.testing.assert_array_equal(together, [solo.run(row)["y"][0] for row in rows])


@pytest.mark.parametrize(
    ("gate", "candidate"), list(itertools.product(["sigmoid", "tanh", "relu", "linear"], repeat=2))
)
def test_free_activations_in_either_sense_of_the_update_gate(gate, candidate):
    options = {"recurrent_activation": gate, "activation": candidate, "reset_after": False}
    for sense in [{}, {"update_gate": "candidate"}]:
        cell, feed = Cell("GRU", **options, **sense), {"x": signal()}
        is_standard = not sense or gate == "sigmoid"
        check(applied(cell.layer(), feed), feed, cell.run(**feed)[1], is_standard=is_standard)


@pytest.mark.parametrize("storage", ["f16", "int8", "sparse"])
@pytest.mark.parametrize("attends", [False, True])
def test_a_ragged_projected_gru_takes_smaller_weights(storage, attends):
    cell = Cell("GRU", units=128, projected=True, reset_after=False, update_gate="candidate")
    # Whole multiples of a power of two, up to 127, which every storage holds exactly.
    rng = np.random.default_rng(6)
    cell.recurrence = rng.integers(-127, 128, cell.recurrence.shape) / 1024
    cell.recurrence[0] = 127 / 1024
    if storage == "sparse":
        cell.recurrence *= (rng.random((128, 24)) < 0.05).repeat(16, 1)
    feed = feed_for(cell, attends) | {"lengths": np.array([2, 7, 5])}
    options = {} if storage == "sparse" else {"weights": storage}
    model = applied(cell.layer(name="y"), feed).build(**options)
    assert_close(model.run(feed)["y"], cell.run(**feed)[1])
    assert model.stream().summary().constant_bytes < 0.6 * 4 * cell.recurrence.size


@pytest.mark.parametrize("seed", range(40))
def test_any_cell_with_int8_weights(seed):
    rng = np.random.default_rng(seed)
    small, attends, _ = list(CELLS.values())[seed % len(CELLS)]
    features, units, width = rng.integers(33, 200, 3).tolist()
    width = None if small.projection is None else width
    kinds = small.kernel is None, small.peepholes is not None
    cell = Cell(small.kind, features, units, width, *kinds, seed, **small.options)
    for matrix in cell.kernel, cell.recurrence, cell.projection:
        if matrix is not None:
            matrix[:] = rng.integers(-127, 128, matrix.shape) / 2048
            matrix[0] = 127 / 2048
    batch, steps = rng.choice([1, 2, 7, 27]), rng.choice([1, 3, 11])
    feed = feed_for(cell, attends, batch=batch, steps=steps)
    if rng.random() < 0.4:
        feed["lengths"] = rng.integers(0, steps + 1, batch)
    model = applied(cell.layer(name="y"), feed).build(weights="int8", threads=1 + seed % 2)
    assert_close(model.run(feed)["y"], cell.run(**feed)[1])


def test_the_form_of_a_gru_follows_its_bias():
    feed = {"x": signal()}
    before, after = Cell("GRU", reset_after=False), Cell("GRU")
    single = layers.GRU(before.kernel, before.recurrence, before.bias.sum(0))
    check(applied(single, feed), feed, before.run(**feed)[1])
    first, second = after.bias.reshape(2, 3, -1)
    four = [*(first + second)[:2], first[2], second[2]]
    check(
        applied(layers.GRU(after.kernel, after.recurrence, four), feed), feed, after.run(**feed)[1]
    )


@pytest.mark.parametrize("name", ["rnn", "gru_reset_after", "lstm_projection"])
def test_pytorchs_layout(name):
    cell, _, is_standard = CELLS[name]

    def as_torch(weights):
        gates = np.split(weights.T, GATES[cell.kind])
        return np.concatenate([gates[1], gates[0], gates[2]] if cell.kind == "GRU" else gates)

    weights = [as_torch(each) for each in (cell.kernel, cell.recurrence, *cell.bias)]
    weights += [] if cell.projection is None else [cell.projection.T]
    feed = {"x": signal()}
    builder, inputs = start(feed, layout="torch")
    getattr(layers, cell.kind)(*weights, peepholes=cell.peepholes)(inputs["x"])
    check(builder, feed, cell.run(**feed)[1], is_standard=is_standard)


def test_go_backwards_gives_its_sequence_in_the_order_of_its_steps():
    cell, feed = Cell("LSTM"), {"x": signal()}
    sequence, last, _ = cell.run(feed["x"][:, ::-1])
    check(applied(cell.layer(go_backwards=True, return_sequences=True), feed), feed, sequence)
    check(applied(cell.layer(go_backwards=True), feed), feed, last)


@pytest.mark.parametrize("merge", ["concat", "sum"])
@pytest.mark.parametrize("sequences", [False, True])
def test_a_stack_in_each_direction(merge, sequences):
    feed = {"x": signal(), "lengths": np.array([4, 7, 1])}
    stacks, results = [], []
    for reverse in (False, True):
        low, high = Cell("GRU", seed=int(reverse)), Cell("LSTM", 19, 6, seed=2 + reverse)
        stacks.append(layers.Stack([low.layer(), high.layer(return_sequences=sequences)]))
        y = low.run(**feed, reverse=reverse)[0]
        results.append(high.run(y, feed["lengths"], reverse=reverse)[0 if sequences else 1])
    check(applied(stacks[0], feed), feed, results[0])
    expected = sum(results) if merge == "sum" else np.concatenate(results, -1)
    check(applied(layers.Bidirectional(*stacks, merge=merge), feed), feed, expected)


def test_each_direction_has_its_own_states():
    forward, backward, rng = Cell("GRU"), Cell("GRU", seed=1), np.random.default_rng(4)
    feed = {"x": signal(), "a": random(rng, BATCH, 19), "b": random(rng, BATCH, 19)}
    builder, inputs = start(feed)
    both = layers.Bidirectional(
        *(each.layer(return_state=True) for each in (forward, backward)), merge="sum", name="y"
    )
    outputs = both(inputs["x"], initial_state=[inputs["a"], inputs["b"]])
    assert [each.name for each in outputs] == ["y", "y.forward.h", "y.backward.h"]
    a = forward.run(feed["x"], initial=[feed["a"]])[1]
    b = backward.run(feed["x"], initial=[feed["b"]], reverse=True)[1]
    check(builder, feed, a + b, a, b)
    with pytest.raises(runnel.Error, match="it has 2 states, but 1"):
        layers.Bidirectional(forward.layer(), backward.layer())(
            inputs["x"], initial_state=inputs["a"]
        )
    with pytest.raises(runnel.Error, match="backwards in time"):
        builder.build(stream_axis={"x": 1})


def frames_of(feed, size):
    steps = feed["x"].shape[1]
    return [
        {name: x[:, t : t + size].copy() for name, x in feed.items()} for t in range(0, steps, size)
    ]


@EACH_CELL
def test_cells_stream_and_are_stateful(cell, attends, is_standard):
    feed = feed_for(cell, attends, steps=6)
    expected, frames = cell.run(**feed)[0], frames_of(feed, 2)
    offline = applied(cell.layer(return_sequences=True, name="y"), feed)
    streamed = offline.build(stream_axis=dict.fromkeys(feed, 1), chunk=2)
    stateful = applied(
        cell.layer(return_sequences=True, stateful=True, name="y"), frames[0]
    ).build()
    assert [each.name for each in stateful.inputs] == list(feed)
    for model in (streamed, stateful):
        stream = model.stream()
        assert_close(np.concatenate([stream.step(frame)["y"] for frame in frames], 1), expected)

    stream.reset()
    stream.step(frames[0])
    reloaded = runnel.load(stateful.onnx()).stream()
    reloaded.restore(stream.save())
    assert_close(reloaded.step(frames[1])["y"], expected[:, 2:4])

    if attends or (not is_standard and "update_gate" in cell.options):
        with pytest.raises(runnel.UnsupportedError, match=r'"y" cannot be written.*GRU has no'):
            streamed.step_onnx()
        return
    step = streamed.step_onnx()
    zeros = {each.name: np.zeros(each.shape, each.dtype) for each in runnel.load(step).inputs}
    assert_close(reference_session(step)(zeros | frames[0])["y"], expected[:, :2])


def test_one_bundle_with_the_cells_that_onnx_lacks(tmp_path):
    paddle, augru, lstm = CELLS["paddle"][0], Cell("GRU", 19), Cell("LSTM", 19, width=6)
    feed = feed_for(paddle, True) | {"lengths": np.array([2, 7, 5], np.int32)}
    builder, inputs = start(feed)
    y, lengths = inputs["x"], inputs["lengths"]
    y = paddle.layer(return_sequences=True, reverse=True)(y, lengths=lengths)
    y = augru.layer(return_sequences=True)(y, lengths=lengths, attention=inputs["attention"])
    lstm.layer(name="y")(y, lengths=lengths)
    y = paddle.run(feed["x"], feed["lengths"], reverse=True)[0]
    y = lstm.run(augru.run(y, feed["lengths"], feed["attention"])[0], feed["lengths"])[1]
    assert_steps_match(
        step_bundle(builder.build(), [feed], tmp_path), [{"y": y.astype(np.float32)}]
    )


def test_a_quantised_ragged_batch_equals_its_rows(each_isa):
    cell = Cell("GRU")
    builder = runnel.Builder()
    x = builder.input("x", (STEPS, FEATURES), batch_size=None)
    cell.layer(name="y")(x, lengths=builder.input("lengths", (), batch_size=None, dtype=np.int32))
    feed = {"x": signal(batch=40), "lengths": np.arange(40, dtype=np.int32) * 3 % STEPS + 1}
    quantised = runnel.quantize(builder.build(), feed)
    assert quantised.integer_layers == ["y"]
    model = runnel.load(quantised.onnx)
    y = model.run(feed)["y"]
    np.testing.assert_allclose(y, cell.run(**feed)[1], atol=0.03)
    rows = [model.run({name: x[[row]] for name, x in feed.items()})["y"][0] for row in range(40)]
    np.testing.assert_array_equal(y, rows)


def test_a_stateful_layer_stays_stateful_when_it_is_quantised():
    cell, x = Cell("LSTM"), signal(batch=1, steps=100)
    model = runnel.Sequential((1, FEATURES), [cell.layer(stateful=True, name="y")]).build()
    result = runnel.quantize(model, {"input": x.swapaxes(0, 1)})
    assert result.integer_layers == ["y"]
    stream = runnel.load(result.onnx).stream()
    y = np.stack([stream.step({"input": x[:, [t]]})["y"] for t in range(100)], 1)
    np.testing.assert_allclose(y, cell.run(x)[0], atol=0.03)


def test_a_cell_with_no_integer_kernel_stays_in_float_by_name():
    cell = Cell("LSTM", width=6)
    stack = [cell.layer(name="cell"), layers.Dense(random(np.random.default_rng(5), 6, 4))]
    result = runnel.quantize(
        runnel.Sequential((STEPS, FEATURES), stack).build(), {"input": signal(batch=40)}
    )
    assert result.integer_layers == ["dense"]
    assert [each.name for each in result.float_layers] == ["cell"]
