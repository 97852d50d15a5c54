"""Cells written out as products and gates run on the recurrent kernel, and give the same values."""

from collections import Counter

import numpy as np
import pytest

import runnel
from bench.cases import find_cases
from graphs import Graph, assert_matches, reference

FEATURES, UNITS = 5, 7


class Unrolled(Graph):
    """Shuffles the operands of every sum and product, differently for each seed."""

    def __init__(self, seed, batch=1):
        super().__init__(seed)
        self.batch, self.shared, self.swapped = batch, {}, seed % 2 == 1

    def weight(self, name, *shape):
        if name not in self.shared:
            self.shared[name] = self._name_of(self.random(*shape, scale=0.4))
        return self.shared[name]

    def both(self, op, a, b):
        return self.node(op, *((b, a) if self.swapped else (a, b)))

    def dense(self, name, x, width):
        return self.node("MatMul", x, self.weight(name, width, UNITS))

    def gate(self, name, x, h, op="Sigmoid"):
        """A state of None is zero, with its product folded away."""
        total = self.both("Add", self.dense(f"w{name}", x, FEATURES), self.weight(name, UNITS))
        if h:
            total = self.both("Add", self.dense(f"r{name}", h, UNITS), total)
        return self.node(op, total)

    def blend(self, z, kept, taken, form):
        """(1 - z) * kept + z * taken."""
        if form == 0 and taken:
            return self.both("Add", kept, self.both("Mul", z, self.node("Sub", taken, kept)))
        rest = self.both("Mul", self.node("Sub", np.float32(1), z), kept)
        return self.both("Add", rest, self.both("Mul", z, taken)) if taken else rest

    def unroll(self, cell, steps, state):
        x = self.input("x", self.random(self.batch, steps, FEATURES))
        carried = [self.input(name, self.random(self.batch, UNITS)) for name in state]
        carried = carried or [None, None]
        outputs = []
        for time in range(steps):
            carried = cell(self, self.node("Gather", x, np.int64(time), axis=1), *carried)
            outputs.append(self.node("Unsqueeze", carried[0], np.int64([1])))
        return self.model(self.node("Concat", *outputs, axis=1))


def rnn(g, x, h, _):
    return g.gate("h", x, h, "Tanh"), None


def lstm(g, x, h, c):
    added = g.both("Mul", g.gate("i", x, h), g.gate("g", x, h, "Tanh"))
    c = g.both("Add", added, g.both("Mul", g.gate("f", x, h), c)) if c else added
    return g.both("Mul", g.gate("o", x, h), g.node("Tanh", c)), c


def gru(g, x, h, _):
    candidate = g.gate("n", x, h and g.both("Mul", g.gate("r", x, h), h), "Tanh")
    return g.blend(g.gate("z", x, h), candidate, h, 1), None


def gru_linear_before_reset(g, x, h, _):
    state = g.weight("candidate_bias", UNITS)
    state = g.both("Add", g.dense("rn", h, UNITS), state) if h else state
    reset = g.both("Mul", g.gate("r", x, h), state)
    candidate = g.node("Tanh", g.both("Add", g.dense("wn", x, FEATURES), reset))
    return g.blend(g.gate("z", x, h), candidate, h, 0), None


def gru_with_opposite_update(g, x, h, _):
    candidate = g.gate("n", x, g.both("Mul", g.gate("r", x, h), h), "Tanh")
    return g.blend(g.gate("z", x, h), h, candidate, 1), None


def checked_kernels(graph, model):
    loaded = runnel.load(model)
    assert_matches(loaded.run(graph.feed), reference(model, graph.feed))
    return Counter(layer.kernel for layer in loaded.stream().summary().layers)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("batch", [1, 3])
@pytest.mark.parametrize("state", [[], ["h", "c"]], ids=["folded zero state", "given state"])
@pytest.mark.parametrize("cell", [rnn, lstm, gru, gru_linear_before_reset])
def test_layer_is_recovered_whole(cell, state, batch, seed):
    graph = Unrolled(seed, batch)
    assert checked_kernels(graph, graph.unroll(cell, 6, state)) == {"recurrent": 1}


def test_a_clamped_and_scaled_cell_state_keeps_its_scale():
    def scaled(g, x, h, c):
        clamped = g.node("Clip", c, np.float32(0), np.float32(6))
        return lstm(g, x, h, g.node("Div", clamped, np.float32(6)))

    graph = Unrolled(0)
    assert checked_kernels(graph, graph.unroll(scaled, 2, ["h", "c"]))


def test_update_gate_of_the_opposite_sense():
    graph = Unrolled(0)
    model = graph.unroll(gru_with_opposite_update, 5, ["h", "c"])
    assert checked_kernels(graph, model) == {"recurrent": 1}


@pytest.mark.parametrize("steps", [4, 400])
def test_plan_does_not_grow_with_length(steps):
    graph = Unrolled(0)
    model = graph.unroll(gru_linear_before_reset, steps, [])
    assert checked_kernels(graph, model) == {"recurrent": 1}


def test_decoder_that_reads_its_own_output_runs_step_by_step():
    def decoder(g, x, h, c):
        fed_back = g.node("Sin", g.node("MatMul", h, g.weight("back", UNITS, FEATURES)))
        return lstm(g, g.node("Mul", x, fed_back), h, c)

    graph = Unrolled(0)
    assert checked_kernels(graph, graph.unroll(decoder, 4, ["h", "c"]))["recurrent"] == 4


@pytest.mark.parametrize("changed", ["wi", "rf", "o"])
@pytest.mark.parametrize("when", [1, 3])
def test_steps_with_other_weights_are_not_joined(changed, when):
    times = iter(range(5))

    def drifting(g, x, h, c):
        if next(times) == when:
            g.shared.pop(changed, None)
        return lstm(g, x, h, c)

    graph = Unrolled(0)
    assert checked_kernels(graph, graph.unroll(drifting, 5, ["h", "c"]))["recurrent"] == 2


def test_first_step_with_another_bias_is_not_taken_for_a_zero_state():
    def shifted(g, x, h, c):
        result = lstm(g, x, h, c)
        if not h:
            del g.shared["o"]
        return result

    graph = Unrolled(0)
    kernels = checked_kernels(graph, graph.unroll(shifted, 5, []))
    assert kernels["recurrent"] == 1
    assert kernels["product"] > 0


def test_exported_layers_keep_no_gate_outside_the_kernel(models):
    cases = [
        case
        for case in find_cases(models / "exports")
        if case.name.startswith(("gru_", "lstm_", "rnn_", "simple_rnn"))
    ]
    assert len(cases) > 60
    for case in cases:
        layers = runnel.load(case.model, shapes=case.shapes).stream().summary().layers
        kernels = Counter(layer.kernel for layer in layers)
        assert 1 <= kernels["recurrent"] <= 4, case.name
        assert kernels["map"] <= 6, case.name
        assert "hidden_1" not in case.name or kernels == {"recurrent": 1}, case.name


@pytest.mark.parametrize("as_products", [False, True])
@pytest.mark.parametrize("cell", [rnn, lstm, gru, gru_linear_before_reset])
def test_mask_holds_the_state_inside_the_kernel(cell, as_products):
    graph = Unrolled(0, batch=3)
    masks = graph.input("masks", graph.random(6, 3, 1) > -0.3)
    times = iter(range(6))

    def hold(mask, new, old):
        if not as_products:
            return graph.node("Where", mask, new, old)
        taken, kept = (graph.node("Cast", each, to=1) for each in (mask, graph.node("Not", mask)))
        return graph.node("Add", graph.node("Mul", taken, new), graph.node("Mul", old, kept))

    def masked(g, x, *old):
        mask = g.node("Gather", masks, np.int64(next(times)))
        return [
            new and hold(mask, new, was) for new, was in zip(cell(g, x, *old), old, strict=True)
        ]

    assert checked_kernels(graph, graph.unroll(masked, 6, ["h", "c"])) == {"recurrent": 1}
