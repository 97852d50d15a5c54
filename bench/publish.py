"""Takes every host figure, and writes the tables of docs/benchmarks.md and the README's chart.

It needs $RUNNEL_MODELS and a quiet machine. Each part's figures are kept in the build folder, so
that some parts can be measured again, or none.
"""

import argparse
import pickle
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import runnel
from bench import layers, report, servers, stacks
from bench.cases import models_folder
from bench.floor import measure_hardware
from bench.measure import RUNNEL, Result, cases_in, measure_all
from bench.peers import PEERS
from bench.tables import DOCS, fill_page
from bench.targets import targets_table

KEPT = Path(runnel.__file__).parents[2] / "bench" / "figures"


def measure_folder(name: str, seconds: float, rivals: list[str]) -> list[Result]:
    models = models_folder()
    if not models or not (cases := cases_in(models / name)):
        raise SystemExit(f"set RUNNEL_MODELS to a folder that has cases under {name}/")
    results = measure_all(cases, seconds, rivals, report.print_progress)
    if wrong := [each for each in results if each.is_wrong or RUNNEL not in each.figures]:
        raise SystemExit(report.problems(wrong))
    return results


PARTS: dict[str, Callable[[], Any]] = {
    "hardware": measure_hardware,
    "real": partial(measure_folder, "real", 1.0, [*PEERS, "avx2"]),
    "tflite": partial(measure_folder, "tflite", 0.6, [*PEERS, "avx2"]),
    "exports": partial(measure_folder, "exports", 0.1, ["onnxruntime"]),
    "layers": lambda: {f"{least} to 400": layers.time_layers(30, least, 0.2) for least in (8, 128)},
    "grid": partial(stacks.time_grid, 0.2),
    "rnnt": partial(stacks.time_rnnt, 0.5),
    "servers": lambda: {
        "threads": servers.threads_table(0.3),
        "streams": servers.streams_table(0.3),
    },
}


def tables_of(figures: dict[str, Any]) -> dict[str, str]:
    hardware, real, tflite = figures["hardware"], figures["real"], figures["tflite"]
    results = real + tflite + figures["exports"]
    layer_ratios = [each.peer / each.float32 for each in figures["layers"]["8 to 400"]]
    return {
        "versions": f"{report.versions(list(PEERS))}.",
        "targets": targets_table(results, layer_ratios, [each.ratio for each in figures["grid"]]),
        "groups": report.groups_table(results),
        "hardware": report.hardware_table(hardware),
        "real": report.speed_table(real, hardware),
        "real costs": report.cost_table(real),
        "tflite": report.speed_table(tflite, hardware),
        "tflite costs": report.cost_table(tflite),
        "layers": layers.summary_table(figures["layers"]),
        "grid": stacks.grid_table(figures["grid"]),
        "rnnt": stacks.rnnt_table(figures["rnnt"]),
        **figures["servers"],
    }


def main() -> None:
    # Each trial's process imports this file again, and matplotlib would take most of its time.
    from bench import chart

    parser = argparse.ArgumentParser(prog="python -m bench.publish", description=__doc__)
    parser.add_argument("--only", nargs="*", choices=PARTS, default=PARTS, help="what to measure")
    arguments = parser.parse_args()

    KEPT.mkdir(parents=True, exist_ok=True)
    for name, measure in PARTS.items():
        if name in arguments.only or not (KEPT / name).exists():
            print(f"measuring {name}", flush=True)
            (KEPT / name).write_bytes(pickle.dumps(measure()))
    figures = {name: pickle.loads((KEPT / name).read_bytes()) for name in PARTS}
    tables = tables_of(figures)
    fill_page(DOCS / "benchmarks.md", tables)
    chart.draw(figures["real"], DOCS / "speed.svg")
    print("", report.problems(figures["real"]), tables["groups"], tables["targets"], sep="\n\n")


if __name__ == "__main__":
    main()
