"""Runs the tests marked `arithmetic` again on each lesser instruction set of this CPU."""

import os
import subprocess
import sys

import pytest

import runnel

LESSER = {"avx512": ["avx2", "portable"], "avx2": ["portable"], "neon": ["portable"]}
PRINT_CHOICE = "import runnel; print(runnel.instruction_set())"


def python(isa, *arguments, cwd=None):
    environment = os.environ | {"RUNNEL_ISA": isa}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, cwd=cwd, capture_output=True, text=True)


@pytest.mark.parametrize("isa", LESSER.get(runnel.instruction_set(), []))
def test_arithmetic_on(isa, pytestconfig):
    assert python(isa, "-c", PRINT_CHOICE).stdout.strip() == isa
    options = ["-q", "--tb=short", "-m", "arithmetic", "-p", "no:cacheprovider"]
    result = python(isa, "-m", "pytest", *options, cwd=pytestconfig.rootpath)
    assert result.returncode == 0, result.stdout + result.stderr


def test_an_unknown_instruction_set_is_refused_by_name():
    result = python("sse9", "-c", PRINT_CHOICE)
    assert "runnel.Error" in result.stderr
    assert "sse9" in result.stderr
