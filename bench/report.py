"""The table that the benchmark prints."""

from statistics import geometric_mean

from bench.measure import Result, Times

UNITS = {"run": ("µs", 1e6), "step": ("µs", 1e6), "load": ("ms", 1e3)}
NAME_WIDTH = 34
JOB_WIDTH = 29


def line(name: str, cells: list[str]) -> str:
    return (name.ljust(NAME_WIDTH) + "".join(cell.rjust(JOB_WIDTH) for cell in cells)).rstrip()


def heading(ours: str, peer: str) -> str:
    jobs = line("", [f"{job}, {unit}" for job, (unit, _) in UNITS.items()])
    return jobs + "\n" + line("case", [f"{ours:>9} {peer:>9} {'ratio':>7}"] * len(UNITS))


def cell(times: Times | None, scale: float) -> str:
    if times is None:
        return ""
    return f"{times.runnel * scale:9.2f} {times.peer * scale:9.2f} {times.ratio:6.2f}x"


def row(result: Result) -> str:
    if result.problem:
        verdict = "unsupported" if result.unsupported else "WRONG"
        return f"{result.name:{NAME_WIDTH}}  {verdict}: {result.problem}"
    return line(result.name, [cell(result.times.get(job), UNITS[job][1]) for job in UNITS])


def mean_row(name: str, results: list[Result]) -> str:
    cells = []
    for job in UNITS:
        ratios = [result.times[job].ratio for result in results if job in result.times]
        cells.append(f"(least {min(ratios):.2f}x) {geometric_mean(ratios):6.2f}x" if ratios else "")
    timed = sum(not result.problem for result in results)
    return line(f"{name} ({timed} of {len(results)} cases)", cells)


def means(results: list[Result]) -> str:
    groups = sorted({result.group for result in results})
    rows = [mean_row(name, [each for each in results if each.group == name]) for name in groups]
    return "\n".join(["geometric means", *rows, mean_row("all", results)])
