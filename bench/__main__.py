"""Checks Runnel's values on folders of cases, then times it beside a peer on one thread.

The peer is ONNX Runtime, or LiteRT with XNNPACK for a TFLite model. A ratio is the peer's time over
Runnel's; with --jit, the engine's over the JIT's. The exit status is 1 if any case is wrong.
"""

import argparse
import json
import re
import sys
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import onnxruntime

import runnel
from bench import report
from bench.cases import find_cases, models_folder
from bench.litert import find_tflite_cases
from bench.measure import measure


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument(
        "folders", nargs="*", type=Path, help="default: real and tflite in $RUNNEL_MODELS"
    )
    parser.add_argument("-k", "--filter", type=re.compile, default="", help="a regex for names")
    parser.add_argument("--seconds", type=float, default=0.5, help="for each pair of timings")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the times here")
    parser.add_argument("--jit", action="store_true", help="time the JIT beside the engine")
    arguments = parser.parse_args()

    folders = arguments.folders
    if not folders and (models := models_folder()):
        folders = [models / "real", models / "tflite"]
    found = (case for folder in folders for case in find_cases(folder) + find_tflite_cases(folder))
    cases = [case for case in found if arguments.filter.search(case.name)]
    if not cases:
        parser.error("found no case: name a folder of cases, or set RUNNEL_MODELS")

    print(f"Runnel {runnel.__version__} ({runnel.instruction_set()})", end=", ")
    print(f"ONNX Runtime {onnxruntime.__version__}", end=", ")
    print(f"LiteRT {version('ai-edge-litert')}, one thread")
    print(report.heading("JIT", "engine") if arguments.jit else report.heading("Runnel", "peer"))
    results = []
    for case in cases:
        results.append(measure(case, arguments.seconds, arguments.jit))
        print(report.row(results[-1]), flush=True)
    print(f"\n{report.means(results)}")
    if arguments.json:
        arguments.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    return int(any(result.problem and not result.unsupported for result in results))


if __name__ == "__main__":
    sys.exit(main())
