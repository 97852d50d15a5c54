"""An engine's first run on a case: whether its values are right, and the memory that it takes."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import runnel
from bench.cases import Case, mismatches
from bench.engines import Engine, OnnxRuntime
from bench.litert import LiteRt, TfliteCase
from bench.peers import Setting
from bench.processes import apart

# Enough for the state to be both written and read.
CHECKED_STEPS = 3
LONGEST_REASON = 160


@dataclass(frozen=True)
class Trial:
    # How far resident memory rose from before loading, with the library code that was touched.
    peak_bytes: int = 0
    problem: str | None = None
    unsupported: bool = False


def wrong_values(case: Case, engine: Engine) -> list[str]:
    # The second run shows whether the first left anything behind.
    runs = [engine.run() for _ in range(2 if "run" in case.jobs else 1)]
    reasons = mismatches(runs[-1], case.expected, case.tolerance)
    if "step" in case.jobs and not reasons:
        reference = LiteRt(case) if isinstance(case, TfliteCase) else OnnxRuntime(case)
        ours, theirs = (each.steps(CHECKED_STEPS) for each in (engine, reference))
        reasons = [f"in a stream, {reason}" for reason in mismatches(ours, theirs, case.tolerance)]
    return reasons


def status_bytes(field: str) -> int:
    (kilobytes,) = re.findall(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return 1024 * int(kilobytes)


def try_here(setting: Setting) -> Trial:
    try:
        before = status_bytes("VmRSS")
        setting.load().run()
        peak = status_bytes("VmHWM") - before
        # XNNPACK only approaches the reference kernels, whose values are the expected ones.
        reasons = [] if setting.engine is LiteRt else wrong_values(setting.case, setting.load())
    except Exception as error:
        reason = " ".join(str(error).partition("Stack backtrace")[0].split())
        is_ours = isinstance(error, runnel.Error)
        problem = reason if is_ours else f"fails: {reason[-LONGEST_REASON:]}"
        return Trial(0, problem, isinstance(error, runnel.UnsupportedError))
    return Trial(peak, "; ".join(reasons) or None)


def try_apart(setting: Setting) -> Trial:
    # These are cached, so they travel with the case and are not counted as the engine's.
    _ = setting.case.inputs, setting.case.expected
    return apart(partial(try_here, setting)) or Trial(problem="crashes")
