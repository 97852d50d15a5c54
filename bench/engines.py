"""Each engine behind the same few calls, set up as its users would deploy it on one thread."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Protocol
from unittest.mock import patch

import numpy as np
import onnxruntime
from numpy.typing import NDArray

import runnel
from bench.cases import Arrays, Case, without
from bench.timing import Call

Outputs = Sequence[NDArray[Any]]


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
        self.model = runnel.load(case.model, jit=jit, **case.options)

    def run(self) -> Arrays:
        return self.model.run(self._inputs)

    def steps(self, count: int) -> Arrays:
        stream = self.model.stream()
        return [stream.step(self._frame) for _ in range(count)][-1]

    def timed_run(self) -> Call:
        return partial(self.model.run, self._inputs)

    def timed_step(self) -> Call:
        return partial(self.model.stream().step, self._frame)


def runnel_on(instruction_set: str, case: Case) -> Runnel:
    """A model keeps the instruction set that it was loaded with."""
    with patch.dict(os.environ, RUNNEL_ISA=instruction_set):
        return Runnel(case)


class OnnxPeer(ABC):
    """An engine that reads the arrays of `inputs`, and gives arrays in the order of `names`."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.inputs = {name: value.copy() for name, value in case.inputs.items()}
        self.names = list(case.expected)

    @abstractmethod
    def timed_run(self) -> Callable[[], Outputs]: ...

    def timed_step(self) -> Callable[[], Outputs]:
        run, copy = self.timed_run(), np.copyto
        pairs = self.case.state.items()
        carried = [(self.inputs[name], self.names.index(output)) for name, output in pairs]

        def step() -> Outputs:
            outputs = run()
            for state, position in carried:
                copy(state, outputs[position])
            return outputs

        return step

    def run(self) -> Arrays:
        for name in self.case.state:
            self.inputs[name][...] = self.case.inputs[name]
        return self._named(self.timed_run()())

    def steps(self, count: int) -> Arrays:
        for name in self.case.state:
            self.inputs[name].fill(0)
        step = self.timed_step()
        last = [step() for _ in range(count)][-1]
        return without(self._named(last), self.case.state.values())

    def _named(self, outputs: Outputs) -> Arrays:
        return {name: np.array(value) for name, value in zip(self.names, outputs, strict=True)}


def single_threaded_session(
    model: Path | bytes, options: onnxruntime.SessionOptions | None = None
) -> onnxruntime.InferenceSession:
    options = options or onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


class OnnxRuntime(OnnxPeer):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.session = single_threaded_session(case.model)

    def timed_run(self) -> Callable[[], Outputs]:
        return partial(self.session.run, self.names, self.inputs)


class BoundOnnxRuntime(OnnxRuntime):
    """Its inputs and outputs are bound to arrays once, so that no call converts them."""

    def timed_run(self) -> Callable[[], Outputs]:
        outputs = [np.empty_like(self.case.expected[name]) for name in self.names]
        binding, over = self.session.io_binding(), onnxruntime.OrtValue.ortvalue_from_numpy
        for name, array in self.inputs.items():
            binding.bind_ortvalue_input(name, over(array))
        for name, array in zip(self.names, outputs, strict=True):
            binding.bind_ortvalue_output(name, over(array))
        run = self.session.run_with_iobinding

        def call() -> Outputs:
            run(binding)
            return outputs

        return call
