"""One ONNX recurrent node with distinct random weights and non-zero biases."""

from dataclasses import dataclass, field, replace

import numpy as np

from graphs import Graph, reference

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


@dataclass(frozen=True)
class Layer:
    op: str
    steps: int = 5
    batch: int = 3
    features: int = 7
    hidden: int = 19
    direction: str = "forward"
    layout: int = 0
    bias: bool = True
    initial_state: bool = True
    peepholes: bool = False
    lengths: tuple | None = None
    # Weights that arrive at run time cannot be packed ahead.
    weights_are_inputs: bool = False
    attributes: dict = field(default_factory=dict)
    seed: int = 0

    @property
    def state(self):
        return {"h": "h_out", "c": "c_out"} if self.op == "LSTM" else {"h": "h_out"}

    def build(self):
        """The model and its inputs. Those of layout 1 are those of layout 0, transposed."""
        graph = Graph(self.seed)
        directions = 2 if self.direction == "bidirectional" else 1
        rows = GATES[self.op] * self.hidden

        def weights(name, *shape, scale):
            value = graph.random(directions, *shape, scale=scale)
            return graph.input(name, value) if self.weights_are_inputs else value

        def data(name, *shape):
            value = graph.random(*shape)
            return graph.input(name, value.swapaxes(0, 1) if self.layout else value)

        w = weights("w", rows, self.features, scale=self.features**-0.5)
        r = weights("r", rows, self.hidden, scale=0.7 * self.hidden**-0.5)
        b = weights("b", 2 * rows, scale=0.3) if self.bias else None
        p = [weights("p", 3 * self.hidden, scale=0.3)] if self.peepholes else []
        x = data("x", self.steps, self.batch, self.features)
        lengths = self.lengths and graph.input("lengths", np.array(self.lengths, np.int32))
        state = [
            data(name, directions, self.batch, self.hidden) if self.initial_state else None
            for name in self.state
        ]
        outputs = ["y", *self.state.values()]
        attributes = {
            "hidden_size": self.hidden,
            "direction": self.direction,
            "layout": self.layout,
        }
        inputs = [x, w, r, b, lengths, *state, *p]
        graph.node(self.op, *inputs, outputs=outputs, **attributes | self.attributes)
        return graph.model(*outputs), graph.feed

    def expected(self):
        """ONNX Runtime refuses layout 1, so it runs layout 0 and the results are transposed."""
        outputs = reference(*replace(self, layout=0).build())
        if not self.layout:
            return outputs
        return {name: np.moveaxis(value, -2, 0) for name, value in outputs.items()}
