"""One case: values first, then times."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import runnel
from bench.cases import Case, mismatches
from bench.engines import Engine, OnnxRuntime, Runnel
from bench.litert import LiteRt, TfliteCase
from bench.timing import time_side_by_side

# Enough for the state to be both written and read.
CHECKED_STEPS = 3


@dataclass
class Times:
    """Seconds per call."""

    runnel: float
    peer: float

    @property
    def ratio(self) -> float:
        return self.peer / self.runnel


@dataclass
class Result:
    name: str
    group: str
    # By job: "run", "step" and "load".
    times: dict[str, Times] = field(default_factory=dict)
    # Why there are no times.
    problem: str | None = None
    unsupported: bool = False


def wrong_values(case: Case, ours: Engine, peer: Engine) -> list[str]:
    reasons = mismatches(ours.run(), case.expected, case.tolerance)
    if "step" in case.jobs and not reasons:
        streamed = mismatches(ours.steps(CHECKED_STEPS), peer.steps(CHECKED_STEPS), case.tolerance)
        reasons = [f"in a stream, {reason}" for reason in streamed]
    return reasons


def first_result(engine: Callable[[Case], Engine], case: Case) -> None:
    """Loading is timed up to the first result, so that no engine gains by putting work off."""
    engine(case).run()


def measure(case: Case, seconds: float, jit: bool = False) -> Result:
    """Runnel beside its peer, or with `jit`, its JIT beside its engine."""
    peer = LiteRt if isinstance(case, TfliteCase) else OnnxRuntime
    rivals: list[Callable[[Case], Engine]] = (
        [partial(Runnel, jit=True), Runnel] if jit else [Runnel, peer]
    )
    result = Result(case.name, case.group)
    try:
        engines = [rival(case) for rival in rivals]
        result.problem = "; ".join(wrong_values(case, *engines)) or None
    except runnel.Error as error:
        result.problem = str(error)
        result.unsupported = isinstance(error, runnel.UnsupportedError)
    if result.problem:
        return result

    jobs = {
        job: [engine.timed_run() if job == "run" else engine.timed_step() for engine in engines]
        for job in case.jobs
    }
    jobs["load"] = [partial(first_result, rival, case) for rival in rivals]
    for job, calls in jobs.items():
        result.times[job] = Times(*time_side_by_side(calls, seconds))
    return result
