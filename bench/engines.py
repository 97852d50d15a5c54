"""Each engine behind the same few calls, set up as its users would deploy it on one thread."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Protocol

import numpy as np
import onnxruntime

import runnel
from bench.cases import Arrays, Case, without

Call = Callable[[], object]


class Engine(Protocol):
    def run(self) -> Arrays:
        """The outputs for the case's inputs."""

    def steps(self, count: int) -> Arrays:
        """The outputs that are not state, after `count` steps from zeros on the case's frame."""

    def timed_run(self) -> Call:
        """One stateless call, with nothing around it."""

    def timed_step(self) -> Call:
        """One call that carries the state forward."""


class Runnel:
    def __init__(self, case: Case, jit: bool = False) -> None:
        self._inputs = case.variable_inputs
        self._frame = without(self._inputs, case.state)
        self._model = runnel.load(case.model, jit=jit, **case.options)

    def run(self) -> Arrays:
        return self._model.run(self._inputs)

    def steps(self, count: int) -> Arrays:
        stream = self._model.stream()
        return [stream.step(self._frame) for _ in range(count)][-1]

    def timed_run(self) -> Call:
        return partial(self._model.run, self._inputs)

    def timed_step(self) -> Call:
        return partial(self._model.stream().step, self._frame)


def single_threaded_session(model: Path | bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


class OnnxRuntime:
    def __init__(self, case: Case) -> None:
        self._session = single_threaded_session(case.model)
        self._names = [output.name for output in self._session.get_outputs()]
        self._case = case

    def run(self) -> Arrays:
        return self._named(self._session.run(self._names, self._case.inputs))

    def steps(self, count: int) -> Arrays:
        step = self.timed_step()
        last = [step() for _ in range(count)][-1]
        return without(self._named(last), self._case.state.values())

    def timed_run(self) -> Call:
        return partial(self._session.run, self._names, self._case.inputs)

    def timed_step(self) -> Callable[[], list[np.ndarray]]:
        run, names, state = self._session.run, self._names, self._case.state
        inputs = self._case.inputs | {
            name: np.zeros_like(self._case.inputs[name]) for name in state
        }
        carried = [(name, names.index(output)) for name, output in state.items()]

        def step() -> list[np.ndarray]:
            outputs: list[np.ndarray] = run(names, inputs)
            for name, position in carried:
                inputs[name] = outputs[position]
            return outputs

        return step

    def _named(self, outputs: list[np.ndarray]) -> Arrays:
        return dict(zip(self._names, outputs, strict=True))
