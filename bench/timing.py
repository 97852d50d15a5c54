"""Timing of rivals on a machine that is doing other things."""

import time
from collections.abc import Callable, Sequence
from timeit import Timer

import numpy as np

# Long enough to hide the clock and refill the caches, short enough to fit between interruptions.
ROUND_SECONDS = 0.002
FEWEST_ROUNDS = 5
# Noise only adds time, so a low quantile is steadier than the median, and less lucky than the best.
QUANTILE = 0.1


def calls_per_round(timer: Timer) -> int:
    return max(1, round(ROUND_SECONDS / min(timer.repeat(repeat=3, number=1))))


def time_side_by_side(calls: Sequence[Callable[[], object]], seconds: float) -> list[float]:
    """Seconds per call of each. Their rounds alternate, so that a slow spell meets them all."""
    timers = [Timer(call) for call in calls]
    counts = [calls_per_round(timer) for timer in timers]
    rounds: list[list[float]] = []
    deadline = time.perf_counter() + seconds
    while len(rounds) < FEWEST_ROUNDS or time.perf_counter() < deadline:
        rounds.append(
            [each.timeit(count) / count for each, count in zip(timers, counts, strict=True)]
        )
    return [float(each) for each in np.quantile(rounds, QUANTILE, axis=0)]
