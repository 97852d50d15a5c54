"""RNN, GRU and LSTM against ONNX Runtime, at sizes that fit no vector or tile."""

import random
from dataclasses import replace

import numpy as np
import pytest

import runnel
from graphs import assert_matches
from layers import GATES, Layer

pytestmark = pytest.mark.usefixtures("each_isa")

DIRECTIONS = ["forward", "reverse", "bidirectional"]
# With the alpha and beta that each takes.
ACTIVATIONS = {
    "Affine": (0.3, 0.1),
    "Elu": (0.7,),
    "HardSigmoid": (0.25, 0.45),
    "LeakyRelu": (0.15,),
    "Relu": (),
    "ScaledTanh": (0.8, 1.3),
    "Sigmoid": (),
    "Softplus": (),
    "Softsign": (),
    "Tanh": (),
    "ThresholdedRelu": (0.2,),
}
# An unbounded gate makes the recurrence explode over a few steps.
BOUNDED = ["HardSigmoid", "ScaledTanh", "Sigmoid", "Softsign", "Tanh"]
DEFAULT_ACTIVATIONS = {
    "RNN": ["Tanh"],
    "GRU": ["Sigmoid", "Tanh"],
    "LSTM": ["Sigmoid", "Tanh", "Tanh"],
}

each_op = pytest.mark.parametrize("op", GATES)


def check(layer):
    model, feed = layer.build()
    assert_matches(runnel.load(model).run(feed), layer.expected(), layer)


def activation_attributes(names):
    attributes = {"activations": names}
    for position, key in enumerate(["activation_alpha", "activation_beta"]):
        if values := [
            ACTIVATIONS[name][position] for name in names if ACTIVATIONS[name][position:]
        ]:
            attributes[key] = values
    return attributes


def random_layer(op, seed):
    rng = random.Random(f"{op} {seed}")
    steps, batch = rng.choice([1, 2, 3, 7, 35]), rng.choice([1, 1, 2, 3, 5, 9])
    direction = rng.choice(DIRECTIONS)
    attributes = {}
    if op == "GRU":
        attributes["linear_before_reset"] = rng.randrange(2)
    if op == "LSTM":
        attributes["input_forget"] = int(rng.random() < 0.25)
    if rng.random() < 0.3:
        attributes["clip"] = rng.choice([0.4, 1.5])
    if rng.random() < 0.4:
        count = len(DEFAULT_ACTIVATIONS[op])
        names = rng.choices(BOUNDED, k=count)
        if direction == "bidirectional":
            # ONNX Runtime's RNN finds alpha by direction, so there both must take as many.
            names += names if op == "RNN" else rng.choices(BOUNDED, k=count)
        attributes |= activation_attributes(names)
    return Layer(
        op,
        steps=steps,
        batch=batch,
        features=rng.choice([1, 3, 13, 37]),
        hidden=rng.choice([1, 3, 7, 15, 17, 33, 67]),
        direction=direction,
        layout=rng.randrange(2),
        bias=rng.random() < 0.7,
        initial_state=rng.random() < 0.6,
        peepholes=op == "LSTM" and rng.random() < 0.4,
        lengths=tuple(rng.choices(range(1, steps + 1), k=batch)) if rng.random() < 0.4 else None,
        weights_are_inputs=rng.random() < 0.2,
        attributes=attributes,
        seed=seed,
    )


@each_op
@pytest.mark.parametrize("seed", range(80))
def test_attributes_in_combination(op, seed):
    check(random_layer(op, seed))


@each_op
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_each_activation_in_each_role(op, name):
    for role in range(len(DEFAULT_ACTIVATIONS[op])):
        names = list(DEFAULT_ACTIVATIONS[op])
        names[role] = name
        check(Layer(op, steps=3, attributes=activation_attributes(names)))


def test_linear_before_reset_chooses_the_formula():
    layers = [Layer("GRU", attributes={"linear_before_reset": value}) for value in (0, 1)]
    assert np.abs(layers[0].expected()["y"] - layers[1].expected()["y"]).max() > 0.01
    for layer in layers:
        check(layer)


@each_op
def test_scratch_full_of_nan_does_not_reach_a_layer_with_no_bias_or_state(op):
    layer = Layer(op, bias=False, initial_state=False)
    model, feed = layer.build()
    stream = runnel.load(model).stream()
    assert np.isnan(stream.step({"x": np.full_like(feed["x"], np.nan)})["y"]).all()
    assert_matches(stream.step(feed), layer.expected())


@each_op
@pytest.mark.parametrize("direction", DIRECTIONS)
def test_layout_is_honoured_when_the_shapes_cannot_tell(op, direction):
    check(Layer(op, steps=3, batch=3, layout=1, direction=direction))


@each_op
@pytest.mark.parametrize("direction", DIRECTIONS)
@pytest.mark.parametrize("padding", [1e30, np.nan])
def test_each_sequence_ends_at_its_own_length(op, direction, padding):
    layer = Layer(op, steps=7, lengths=(7, 4, 1), direction=direction)
    model, feed = layer.build()
    for sequence, length in enumerate(layer.lengths):
        feed["x"][length:, sequence] = padding
    assert_matches(runnel.load(model).run(feed), layer.expected())


@each_op
def test_one_plan_serves_any_lengths(op):
    layer = Layer(op, direction="bidirectional", lengths=(5, 5, 5))
    stream = runnel.load(layer.build()[0]).stream()
    for lengths in [(5, 5, 5), (1, 2, 3), (4, 1, 5)]:
        variant = replace(layer, lengths=lengths)
        assert_matches(stream.step(variant.build()[1]), variant.expected())


@each_op
def test_each_direction_starts_from_its_own_state(op):
    check(Layer(op, steps=2, direction="bidirectional", initial_state=True))


@each_op
def test_many_inputs_into_units_that_leave_a_vector_nearly_empty(op):
    layer = Layer(op, steps=9, batch=2, features=150, hidden=17, direction="bidirectional")
    model, feed = layer.build()
    assert_matches(runnel.load(model).run(feed), layer.expected())

    model, feed = replace(layer, direction="forward").build()
    zeros = {name: np.zeros_like(feed[name]) for name in layer.state}
    stream = runnel.load(model, shapes={"x": (1, 2, 150)}, state=layer.state).stream()
    steps = [stream.step({"x": frame[None]})["y"] for frame in feed["x"]]
    np.testing.assert_equal(np.concatenate(steps), runnel.load(model).run(feed | zeros)["y"])


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"hidden": 32},
        {"layout": 1, "direction": "bidirectional"},
        {"peepholes": True},
        {"features": 300, "hidden": 210},
    ],
    ids=str,
)
def test_a_row_of_a_large_batch_is_as_it_would_be_alone(options, steps):
    layer = Layer("LSTM", steps=steps, batch=25, **options)
    model, feed = layer.build()
    outputs = runnel.load(model).run(feed)
    assert_matches(outputs, layer.expected())

    def last_row(arrays):
        return {name: x.take([-1], 0 if layer.layout else -2) for name, x in arrays.items()}

    alone = runnel.load(replace(layer, batch=1).build()[0]).run(last_row(feed))
    np.testing.assert_equal(alone, last_row(outputs))


@each_op
@pytest.mark.parametrize("is_ragged", [False, True])
def test_weights_that_are_taken_in_blocks(op, is_ragged):
    """Deeper than the first cache holds, and with more rows than one pass takes."""
    lengths = tuple(1 + row % 3 for row in range(53)) if is_ragged else None
    check(Layer(op, steps=3, batch=53, features=801, hidden=270, lengths=lengths))


@each_op
def test_a_long_sequence(op):
    check(Layer(op, steps=301, batch=2, hidden=131, direction="bidirectional"))


@each_op
@pytest.mark.parametrize(
    ("attributes", "named"),
    [({"dropout": 0.5}, "dropout"), ({"direction": "sideways"}, "sideways")],
)
def test_an_unknown_attribute_is_refused_by_name(op, attributes, named):
    model, feed = Layer(op, attributes=attributes).build()
    with pytest.raises(runnel.Error, match=named):
        runnel.load(model).run(feed)


def test_an_unknown_activation_is_refused_by_name():
    model, feed = Layer("GRU", attributes={"activations": ["Sigmoid", "Wobble"]}).build()
    with pytest.raises(runnel.Error, match="Wobble"):
        runnel.load(model).run(feed)
