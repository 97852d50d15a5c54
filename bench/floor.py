"""The least time in which this core could run a model.

That is the longer of its arithmetic at the peak rate, and one read of its weights from the smallest
cache that holds them. It ignores activations, the latency of a recurrence and the call from Python.
"""

import json
from dataclasses import dataclass

import runnel
from bench.native import run_program


@dataclass(frozen=True)
class Work:
    float_macs: int
    byte_macs: int
    weight_bytes: int


@dataclass(frozen=True)
class Hardware:
    """Rates are per second."""

    float_macs: float
    byte_macs: float
    # Each cache's size and rate, smallest first, and then memory's rate.
    caches: list[tuple[int, float]]
    memory: float

    def floor_seconds(self, work: Work) -> float:
        rates = (rate for size, rate in self.caches if work.weight_bytes <= size)
        arithmetic = work.float_macs / self.float_macs + work.byte_macs / self.byte_macs
        return max(arithmetic, work.weight_bytes / next(rates, self.memory))


def measure_hardware() -> Hardware:
    return Hardware(**json.loads(run_program("hardware")))


def work_of(model: runnel.Model) -> Work:
    """What is left after Runnel's passes, which may be less than the file states."""
    summary = model.stream().summary()
    products = [layer for layer in summary.layers if layer.macs]
    byte_macs = sum(layer.macs for layer in products if layer.kernel.startswith("integer"))
    # Layers may share their weights.
    weight_bytes = min(sum(layer.weight_bytes for layer in products), summary.constant_bytes)
    return Work(summary.macs - byte_macs, byte_macs, weight_bytes)
