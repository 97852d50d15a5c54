"""The benchmarks' C++ programs, which the build puts beside the Python module."""

import os
import subprocess
from pathlib import Path

import runnel


def run_program(name: str, *arguments: object, **environment: str) -> str:
    program = Path(runnel.__file__).parents[2] / "bench" / f"bench_{name}"
    if not program.exists():
        raise SystemExit(f"{program} is not built; `make build-peers` builds it")
    command = [str(each) for each in (program, *arguments)]
    return subprocess.check_output(command, text=True, env=os.environ | environment)
