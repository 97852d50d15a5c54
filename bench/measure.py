"""One case: values first, then times."""

import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import runnel
from bench.cases import Case, find_cases
from bench.engines import Engine, Runnel, runnel_on
from bench.floor import Work, work_of
from bench.litert import find_tflite_cases
from bench.peers import PEERS, Setting, settings_for
from bench.processes import start_processes_with
from bench.timing import Call, Latency, latencies_side_by_side, time_side_by_side
from bench.trial import try_apart

RUNNEL, ON_AVX2, JIT = "Runnel", "Runnel on AVX2", "Runnel's JIT"
# Ways to run Runnel that can be timed beside the default, by their names on the command line.
VARIANTS = {"avx2": (ON_AVX2, partial(runnel_on, "avx2")), "jit": (JIT, partial(Runnel, jit=True))}
# Of the time for a job, what choosing among a peer's settings takes, and what loading does.
CHOOSING_SHARE = LOADING_SHARE = 0.2


@dataclass
class Figures:
    setting: str
    # By job: "run" and "step".
    latency: dict[str, Latency] = field(default_factory=dict)
    load_seconds: float = 0
    peak_bytes: int = 0

    @property
    def call(self) -> Latency:
        """A stateless run, or a step for a model that has none."""
        return next(iter(self.latency.values()))


@dataclass
class Result:
    name: str
    group: str
    # By engine, for those whose values are right. Empty if Runnel's are not.
    figures: dict[str, Figures] = field(default_factory=dict)
    # By engine: why it has no figures.
    problems: dict[str, str] = field(default_factory=dict)
    unsupported: bool = False
    work: Work | None = None

    @property
    def is_wrong(self) -> bool:
        return not self.unsupported and not self.problems.keys() <= set(PEERS.values())

    @property
    def fastest_peer(self) -> str | None:
        peers = [name for name in PEERS.values() if name in self.figures]
        return min(peers, key=lambda name: self.figures[name].call.median, default=None)

    def ratio(self, engine: str | None) -> float | None:
        """Its median time over Runnel's."""
        if engine not in self.figures:
            return None
        return self.figures[engine].call.median / self.figures[RUNNEL].call.median


def timed(engine: Engine, job: str) -> Call:
    return engine.timed_run() if job == "run" else engine.timed_step()


def first_result(setting: Setting) -> None:
    """Loading is timed up to the first result, so that no engine gains by putting work off."""
    setting.load().run()


def choose(name: str, settings: list[Setting], result: Result, seconds: float) -> Setting | None:
    """The fastest setting whose values are right. Notes its memory, or why there is none."""
    trials = [(setting, try_apart(setting)) for setting in settings]
    right = [(setting, trial) for setting, trial in trials if not trial.problem]
    if not right:
        _, trial = trials[-1]
        result.problems[name] = str(trial.problem)
        result.unsupported |= trial.unsupported
        return None
    if len(right) > 1:
        calls = [timed(setting.load(), setting.case.jobs[0]) for setting, _ in right]
        times = time_side_by_side(calls, CHOOSING_SHARE * seconds)
        right = [right[times.index(min(times))]]
    ((setting, trial),) = right
    result.figures[name] = Figures(setting.label, peak_bytes=trial.peak_bytes)
    return setting


def measure(case: Case, seconds: float, rivals: Collection[str]) -> Result:
    """Runnel beside `rivals`, which are keys of PEERS and of VARIANTS."""
    result = Result(case.name, case.group)
    ours = choose(RUNNEL, [Setting(runnel.instruction_set(), Runnel, case)], result, seconds)
    if not ours:
        return result
    result.work = work_of(Runnel(case).model)
    with tempfile.TemporaryDirectory() as folder:
        peers = settings_for(case, Path(folder))
        offered = {PEERS[key]: settings for key, settings in peers.items() if key in rivals}
        for key, (name, engine) in VARIANTS.items():
            if key in rivals:
                offered[name] = [Setting(key, engine, case)]
        chosen = (choose(name, settings, result, seconds) for name, settings in offered.items())
        settings = [ours, *filter(None, chosen)]
        engines = [setting.load() for setting in settings]
        for job in case.jobs:
            latencies = latencies_side_by_side([timed(each, job) for each in engines], seconds)
            for figures, latency in zip(result.figures.values(), latencies, strict=True):
                figures.latency[job] = latency
        loads = [partial(first_result, setting) for setting in settings]
        load_times = time_side_by_side(loads, LOADING_SHARE * seconds)
    for figures, load_seconds in zip(result.figures.values(), load_times, strict=True):
        figures.load_seconds = load_seconds
    return result


def cases_in(*folders: Path) -> list[Case]:
    return [case for folder in folders for case in find_cases(folder) + find_tflite_cases(folder)]


def measure_all(
    cases: list[Case], seconds: float, rivals: Collection[str], done: Callable[[Result], None]
) -> list[Result]:
    start_processes_with([__name__, *(each for each in rivals if each in PEERS)])
    results = []
    for case in cases:
        results.append(measure(case, seconds, rivals))
        done(results[-1])
    return results
