"""Checks each engine's values on folders of cases, then times those that are right on one thread.

A ratio is a peer's time over Runnel's. The exit status is 1 if Runnel is wrong on any case.
"""

import argparse
import json
import re
import sys
from dataclasses import asdict
from pathlib import Path

from bench import report
from bench.cases import models_folder
from bench.floor import measure_hardware
from bench.measure import VARIANTS, cases_in, measure_all
from bench.peers import PEERS
from bench.targets import targets_table


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "folders", nargs="*", type=Path, help="default: real and tflite in $RUNNEL_MODELS"
    )
    parser.add_argument("-k", "--filter", type=re.compile, default="", help="a regex for names")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each set of timings")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument(
        "--against",
        nargs="+",
        choices=[*PEERS, *VARIANTS],
        default=list(PEERS),
        help="peers, and other ways to run Runnel; default: every peer",
    )
    arguments = parser.parse_args()

    folders = arguments.folders
    if not folders and (models := models_folder()):
        folders = [models / "real", models / "tflite"]
    cases = [case for case in cases_in(*folders) if arguments.filter.search(case.name)]
    if not cases:
        parser.error("found no case: name a folder of cases, or set RUNNEL_MODELS")

    print(report.versions(arguments.against))
    hardware = measure_hardware()
    results = measure_all(cases, arguments.seconds, arguments.against, report.print_progress)
    parts = [
        report.problems(results),
        report.hardware_table(hardware),
        report.speed_table(results, hardware),
        report.cost_table(results),
        report.groups_table(results),
        targets_table(results),
    ]
    print("", *filter(None, parts), sep="\n\n")
    if arguments.json:
        arguments.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    return int(any(result.is_wrong for result in results))


if __name__ == "__main__":
    sys.exit(main())
