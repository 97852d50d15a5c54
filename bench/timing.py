"""Timing of rivals on a machine that is doing other things."""

import gc
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from time import perf_counter

import numpy as np

Call = Callable[[], object]

# Long enough that refilling the caches is a small part, short enough to share every slow spell.
ROUND_SECONDS = 0.005
FEWEST_ROUNDS = 3


@dataclass(frozen=True)
class Latency:
    """Seconds per call."""

    median: float
    p99: float
    calls: int


def one_round(call: Call) -> list[float]:
    """Each call's time, without the first, which refills the caches, unless it is the only one."""
    clock = perf_counter
    moments = [now := clock()]
    note, deadline = moments.append, now + ROUND_SECONDS
    while now < deadline:
        call()
        note(now := clock())
    times: list[float] = np.diff(moments).tolist()
    return times[1:] or times


@cache
def loop_seconds() -> float:
    """What `one_round` adds to a call, with the cheapest call that Python can make."""
    return min(float(np.median(one_round(tuple))) for _ in range(FEWEST_ROUNDS))


def latencies_side_by_side(calls: Sequence[Call], seconds: float) -> list[Latency]:
    """Their rounds alternate, so that a slow spell meets them all."""
    samples: list[list[float]] = [[] for _ in calls]
    rounds, deadline = 0, perf_counter() + seconds
    gc.disable()
    try:
        while rounds < FEWEST_ROUNDS or perf_counter() < deadline:
            rounds += 1
            for times, call in zip(samples, calls, strict=True):
                times += one_round(call)
    finally:
        gc.enable()
    quantiles = (np.quantile(times, [0.5, 0.99]) - loop_seconds() for times in samples)
    return [
        Latency(float(median), float(p99), len(times))
        for (median, p99), times in zip(quantiles, samples, strict=True)
    ]


def time_side_by_side(calls: Sequence[Call], seconds: float) -> list[float]:
    """The median seconds per call of each."""
    return [latency.median for latency in latencies_side_by_side(calls, seconds)]
