"""Prints instruction counts, RAM and code on the emulated boards, beside the peers' figures.

A board's outputs must be the host's. Trained networks need $RUNNEL_MODELS.
"""

import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import geometric_mean

from bench.cases import models_folder
from bench.firmware.baselines import MLPERF_TINY, baseline_of
from bench.firmware.counts import BOARDS, Count, count, record
from bench.firmware.networks import all_networks
from bench.tables import DOCS, fill_page, markdown

HEADINGS = ["Network", "Instructions", "Peer", "Times fewer", "RAM", "Of peer's", "Code"]
HEADINGS += ["Of peer's", "Weights", "Stack"]


def count_named(optimize: str, name: str, board: str) -> Count:
    networks = {each.name: each for each in all_networks(models_folder())}
    return count(networks[name], board, optimize)


def ratios(measured: Count) -> list[float | None]:
    """The peer's instructions over ours, and our RAM and code over the peer's."""
    target, _ = BOARDS[measured.board]
    instructions, arena, code = baseline_of(measured.network)
    sized_alike = target == "cortex-m4"
    return [
        instructions[target] / measured.instructions if target in instructions else None,
        measured.ram_bytes / arena if arena and sized_alike else None,
        measured.code_bytes / code if code and sized_alike else None,
    ]


def shown(value: float | None, form: str = ",") -> str:
    return "" if value is None else format(value, form)


def row(measured: Count) -> list[str]:
    fewer, ram, code = ratios(measured)
    peer = baseline_of(measured.network).instructions.get(BOARDS[measured.board][0])
    return [
        measured.network,
        *(shown(measured.instructions), shown(peer), shown(fewer, ".2f")),
        *(shown(measured.ram_bytes), shown(ram, ".0%")),
        *(shown(measured.code_bytes), shown(code, ".0%")),
        *(shown(measured.weight_bytes), shown(measured.stack_bytes)),
    ]


def table(counts: list[Count]) -> str:
    rows = [row(each) for each in counts]
    tiny = [ratios(each) for each in counts if each.network in MLPERF_TINY]
    if len(tiny) == len(MLPERF_TINY):
        fewer, ram, code = (
            geometric_mean(column) if all(column) else None for column in zip(*tiny, strict=True)
        )
        means = [shown(fewer, ".2f"), "", shown(ram, ".0%"), "", shown(code, ".0%"), "", ""]
        rows.insert(len(tiny), ["Geometric mean of those four", "", "", *means])
    return markdown(HEADINGS, rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.firmware", description=__doc__)
    parser.add_argument("-k", "--filter", type=re.compile, default="", help="a regex for names")
    parser.add_argument("--boards", nargs="+", choices=BOARDS, default=list(BOARDS))
    parser.add_argument("--jobs", type=int, help="emulations at once; default: one for each CPU")
    goal = parser.add_mutually_exclusive_group()
    goal.add_argument("--optimize", choices=["speed", "size"], default="speed")
    goal.add_argument("--record", action="store_true", help="hold the tests to these counts")
    goal.add_argument(
        "--publish", action="store_true", help="record, and write docs/microcontrollers.md"
    )
    arguments = parser.parse_args()
    if arguments.publish and (arguments.filter.pattern or not models_folder()):
        parser.error("--publish needs every network: set RUNNEL_MODELS, and give no filter")

    networks = all_networks(models_folder())
    names = [each.name for each in networks if arguments.filter.search(each.name)]
    if not names:
        parser.error("no network has such a name; the trained ones need RUNNEL_MODELS")
    with ProcessPoolExecutor(arguments.jobs) as pool:
        for board in arguments.boards:
            work = partial(count_named, arguments.optimize, board=board)
            counts = list(pool.map(work, names))
            print("{} with {}".format(*BOARDS[board]), table(counts), "", sep="\n\n", flush=True)
            if arguments.record or arguments.publish:
                record(counts)
            if arguments.publish:
                trained = [each for each in counts if not each.network.startswith("random_")]
                fill_page(DOCS / "microcontrollers.md", {board: table(trained)})


if __name__ == "__main__":
    main()
