"""Builds Runnel again as its users do. With a warm compiler cache that takes about two minutes."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import sample_files
from graphs import assert_matches, reference

pytestmark = pytest.mark.installs

ROOT = Path(__file__).parents[2]
SYSTEM_LIBRARY = re.compile(r"(linux-vdso|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so")
SCRIPT = """
import numpy as np, runnel
session = runnel.InferenceSession("silero_vad.onnx")
names = [output.name for output in session.get_outputs()]
np.savez("module", **dict(zip(names, session.run(None, dict(np.load("feed.npz"))))))
"""


def run(*command, cwd=None, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment |= {name: str(value) for name, value in variables.items()}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def sharing_the_cache(folder):
    """With these, a copy in `folder` that is built in its `build` compiles as the checkout did."""
    return {
        "CCACHE_BASEDIR": folder,
        "CMAKE_CXX_COMPILER_LAUNCHER": "ccache",
        "CXX": "c++",
        "CMAKE_BUILD_PARALLEL_LEVEL": os.cpu_count(),
    }


def test_a_wheel_from_the_git_url_works_in_a_clean_environment(tmp_path):
    run(sys.executable, "-m", "venv", environment := tmp_path / "environnement vide")
    python, command = environment / "bin/python", environment / "bin/runnel"
    pip = [python, "-m", "pip", "--disable-pip-version-check"]
    source = ["--no-deps", "--config-settings=build-dir=build", f"git+{ROOT.as_uri()}"]
    run(*pip, "wheel", *source, cwd=tmp_path, TMPDIR=tmp_path, **sharing_the_cache(tmp_path))
    (wheel,) = tmp_path.glob("*.whl")
    members = set(zipfile.ZipFile(wheel).namelist())
    assert {
        "runnel/_runnel.pyi",
        "runnel/py.typed",
        "runnel/include/runnel_kernels/tile.h",
    } < members
    run(*pip, "install", "--no-compile", wheel)

    (package,) = environment.glob("lib/*/site-packages/runnel")
    for program in package / "bin/runnel", *package.glob("_runnel*.so"):
        for name, path in re.findall(r"(\S+) => (.*)", run("ldd", program)):
            assert SYSTEM_LIBRARY.match(name) or path.startswith(str(package)), path

    sample_files.write_all(tmp_path)
    if folder := os.environ.get("RUNNEL_MODELS"):
        shutil.copyfile(f"{folder}/real/silero_vad/model.onnx", tmp_path / "silero_vad.onnx")
    feed = {
        "input": np.sin(np.arange(576, dtype=np.float32) / 9)[None],
        "state": np.zeros((2, 1, 128), np.float32),
        "sr": np.array(16000),
    }
    np.savez(tmp_path / "feed", **feed)
    run(python, "-c", SCRIPT, cwd=tmp_path)
    run(command, "run", "silero_vad.onnx", "-i", "feed.npz", "-o", "command.npz", cwd=tmp_path)
    expected = reference((tmp_path / "silero_vad.onnx").read_bytes(), feed)
    for results in "module.npz", "command.npz":
        assert_matches(dict(np.load(tmp_path / results)), expected)

    options = "--shape input=1,576 --shape state=2,1,128 --const sr=16000 --state state=stateN"
    run(command, "compile", "silero_vad.onnx", "-o", "vad", *options.split(), cwd=tmp_path)
    run("c++", "-std=c++17", "-march=native", "-c", "vad/silero_vad.cpp", cwd=tmp_path)


PROJECT = """
cmake_minimum_required(VERSION 4.4)
project(holds_runnel LANGUAGES C CXX)
add_subdirectory(.. runnel)
add_executable(program main.c)
target_link_libraries(program PRIVATE runnel::runnel)
"""


def test_as_a_subdirectory_of_a_c_project(tmp_path):
    # For the cache's sake, the sources lie as far from the build as they do in the checkout.
    for name in "cmake", "include", "src":
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "CMakeLists.txt", tmp_path)
    (project := tmp_path / "project").mkdir()
    (project / "CMakeLists.txt").write_text(PROJECT)
    example = re.search(r"```c\n(.*?)```", (ROOT / "docs/c-and-cpp.md").read_text("utf-8"), re.S)
    (project / "main.c").write_text(example[1])
    options = ["-G", "Ninja", "-DCMAKE_BUILD_TYPE=Release"]
    for arguments in ["-S", project, "-B", "build", *options], ["--build", "build"]:
        run("cmake", *arguments, cwd=tmp_path, **sharing_the_cache(tmp_path))

    sample_files.write_all(tmp_path)
    feed = {"x": np.zeros((1, 8), np.float32), "h": np.zeros((1, 1, 16), np.float32)}
    expected = reference(sample_files.step_model(), feed)["y"][0, 0]
    first = run("build/program", cwd=tmp_path).split()[0]
    assert float(first) == pytest.approx(expected, abs=1e-5)
