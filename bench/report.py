"""The tables of a run over cases."""

from collections.abc import Callable
from importlib.metadata import version
from statistics import geometric_mean

import runnel
from bench.floor import Hardware
from bench.measure import JIT, ON_AVX2, RUNNEL, Figures, Result
from bench.peers import PEERS
from bench.tables import markdown, mean_and_least, number

ENGINES = [RUNNEL, *PEERS.values()]


def versions(packages: list[str]) -> str:
    peers = (f"{PEERS[each]} {version(each)}" for each in packages if each in PEERS)
    return ", ".join([f"Runnel {runnel.__version__} ({runnel.instruction_set()})", *peers])


def hardware_table(hardware: Hardware) -> str:
    levels = [f"L{k} ({size // 1024:,} KiB)" for k, (size, _) in enumerate(hardware.caches, 1)]
    reads = [*(rate for _, rate in hardware.caches), hardware.memory]
    rates = [f"{rate / 1e9:.0f} MAC/ns" for rate in (hardware.float_macs, hardware.byte_macs)]
    rates += [f"{rate / 1e9:.0f} GB/s" for rate in reads]
    return markdown(["Float32", "Int8", *levels, "Memory"], [rates])


def print_progress(result: Result) -> None:
    if not result.figures:
        verdict = "unsupported" if result.unsupported else "WRONG"
        print(f"{result.name}: {verdict}: {result.problems[RUNNEL]}", flush=True)
        return
    times = (f"{name} {number(1e6 * each.call.median)}" for name, each in result.figures.items())
    print(f"{result.name}, µs: {', '.join(times)}", flush=True)


def by_engine(result: Result, figure: Callable[[Figures], float]) -> list[str]:
    return [
        number(figure(result.figures[name]))
        if name in result.figures
        else "-" * (name in result.problems)
        for name in ENGINES
    ]


def step_ratio(result: Result) -> float | None:
    steps = {
        name: figures.latency["step"].median
        for name, figures in result.figures.items()
        if len(figures.latency) > 1 and name in ENGINES
    }
    return (
        min(steps[name] for name in steps if name != RUNNEL) / steps[RUNNEL]
        if len(steps) > 1
        else None
    )


def timed(results: list[Result]) -> list[Result]:
    return sorted((each for each in results if each.figures), key=lambda each: each.group)


def speed_table(results: list[Result], hardware: Hardware) -> str:
    rows = []
    for each in timed(results):
        floor = hardware.floor_seconds(each.work) if each.work else 0
        rows.append(
            [
                each.group,
                each.name,
                *by_engine(each, lambda figures: 1e6 * figures.call.median),
                number(each.ratio(each.fastest_peer)),
                number(step_ratio(each)),
                number(each.figures[RUNNEL].call.median / floor if floor else None),
            ]
        )
    headings = ["Group", "Model", f"{RUNNEL}, µs", *PEERS.values(), "Ratio to the fastest"]
    return markdown([*headings, "In a stream", "Times the floor"], rows)


def cost_table(results: list[Result]) -> str:
    """Each cell has an engine's 99th percentile, load time and peak memory."""
    figures: list[Callable[[Figures], float]] = [
        lambda each: 1e6 * each.call.p99,
        lambda each: 1e3 * each.load_seconds,
        lambda each: each.peak_bytes / 1e6,
    ]
    rows = []
    for result in timed(results):
        cells = zip(*(by_engine(result, figure) for figure in figures), strict=True)
        rows.append([result.name, *(" / ".join(c) if len(c[0]) > 1 else c[0] for c in cells)])
    return markdown(["p99 in µs / load in ms / memory in MB", *ENGINES], rows)


def groups_table(results: list[Result]) -> str:
    """Geometric means of ratios that are above 1 where Runnel, or its variant, is the better."""

    def against_best(group: list[Result], figure: Callable[[Figures], float]) -> str:
        ratios = [
            min(figure(each.figures[name]) for name in PEERS.values() if name in each.figures)
            / figure(each.figures[RUNNEL])
            for each in group
            if each.fastest_peer
        ]
        return number(geometric_mean(ratios)) if ratios and all(ratios) else ""

    def gain(group: list[Result], variant: str) -> str:
        gains = [1 / ratio for each in group if (ratio := each.ratio(variant))]
        return number(geometric_mean(gains)) if gains else ""

    rows = []
    for name in sorted({each.group for each in results}):
        cases = [each for each in results if each.group == name]
        group = timed(cases)
        ratios = [ratio for each in group if (ratio := each.ratio(each.fastest_peer))]
        rows.append(
            [
                name,
                f"{len(group)} of {len(cases)}",
                *(mean_and_least(ratios) if ratios else ["", ""]),
                against_best(group, lambda each: each.call.p99),
                against_best(group, lambda each: each.load_seconds),
                against_best(group, lambda each: max(each.peak_bytes, 1)),
                *(gain(group, variant) for variant in (ON_AVX2, JIT)),
            ]
        )
    headings = ["Group", "Cases", "Median", "Least", "p99", "Load", "Memory"]
    return markdown([*headings, "Speed on AVX2", "With the JIT"], rows)


def problems(results: list[Result]) -> str:
    lines = (
        f"{each.name}: {name} {why}" for each in results for name, why in each.problems.items()
    )
    return "\n".join(lines)
