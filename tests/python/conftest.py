import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import runnel
from bench.cases import models_folder

# Each x86 set includes those after it, and portable C++ runs anywhere.
INSTRUCTION_SETS = {
    "avx512": ["avx512", "avx2", "portable"],
    "avx2": ["avx2", "portable"],
    "neon": ["neon", "portable"],
    "portable": ["portable"],
}


@pytest.fixture(params=INSTRUCTION_SETS[runnel.instruction_set()])
def each_isa(request, monkeypatch):
    """Repeats a test on each instruction set of this CPU."""
    monkeypatch.setenv("RUNNEL_ISA", request.param)
    assert runnel.instruction_set() == request.param


class Command:
    """The runnel command, run in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        # In a build folder the command lies two levels above the package.
        build = Path(runnel.__file__).parents[2]
        self.program = shutil.which("runnel", path=f"{build}{os.pathsep}{os.environ['PATH']}")
        assert self.program, "the runnel command is neither built nor installed"

    def __call__(self, *arguments, status=0):
        """Returns what it printed: the output on success, otherwise the error."""
        command = [self.program, *map(str, arguments)]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, encoding="utf-8")
        assert result.returncode == status, result.stderr
        assert result.stderr.startswith("error: ") if status else not result.stderr
        return result.stderr if status else result.stdout

    def json(self, *arguments):
        return json.loads(self(*arguments, "--json"))

    def file(self, name, content):
        (self.folder / name).write_bytes(content)
        return name


@pytest.fixture
def cli(tmp_path, monkeypatch):
    command = Command(tmp_path)
    monkeypatch.chdir(tmp_path)
    return command


@pytest.fixture
def models():
    return (models_folder() or pytest.skip("RUNNEL_MODELS is not set")).resolve()
