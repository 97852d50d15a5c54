"""jit=True, and its cache."""

import os
import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import runnel
from bundles import Spotter, assert_steps_match
from graphs import Graph, identity

spotter = Spotter()


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return tmp_path / "runnel" / "jit"


class Compiler:
    """Stands in front of g++, and counts the libraries that it builds."""

    def __init__(self, folder, monkeypatch):
        self.log = folder / "builds"
        self.log.touch()
        self.script = folder / "compiler.py"
        self.upgrade("1.0")
        monkeypatch.setenv("CXX", f"{sys.executable} -S {self.script}")

    def upgrade(self, version):
        self.script.write_text(
            "import os, sys\n"
            f"if '--version' in sys.argv: print({version!r}); sys.exit()\n"
            f"with open({str(self.log)!r}, 'a') as log: log.write('.')\n"
            "os.execvp('g++', ['g++', *sys.argv[1:]])\n"
        )

    @property
    def builds(self):
        return len(self.log.read_text())


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    monkeypatch.setenv("RUNNEL_ISA", "portable")
    return Compiler(tmp_path, monkeypatch)


def check_copy(size):
    x = np.arange(size, dtype=np.float32)
    np.testing.assert_equal(runnel.load(identity(x), jit=True).run({"x": x}), {"y": x})


def test_a_stream_gives_the_engines_bits_and_outlives_its_model():
    stream, plain = spotter.load(jit=True).stream(), spotter.load().stream()
    steps = [stream.step(frame) for frame in spotter.frames]
    assert_steps_match(steps, spotter.expected)
    np.testing.assert_equal(steps, [plain.step(frame) for frame in spotter.frames])
    assert stream.save() == plain.save()
    assert len(stream.profile(2)) == len(stream.summary().layers)


def test_each_new_shape_is_built_once(compiler):
    model = runnel.load(identity(np.zeros(1, np.float32), ["n"]), jit=True)
    for size in (3, 5, 3):
        assert model.run({"x": np.ones(size, np.float32)})["y"].sum() == size
    assert compiler.builds == 2


def test_an_error_names_its_node(compiler):
    graph = Graph()
    model = graph.model(graph.node("Gather", graph.random(4, 2), graph.input("i", np.array([0]))))
    with pytest.raises(runnel.Error, match="Gather_0"):
        runnel.load(model, jit=True).run({"i": np.array([4])})
    assert compiler.builds == 1


def test_the_key_covers_the_code_and_the_compiler(compiler, cache):
    check_copy(3)
    check_copy(3)
    assert compiler.builds == 1
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    check_copy(4)
    compiler.upgrade("2.0")
    check_copy(4)
    assert compiler.builds == len(list(cache.iterdir())) == 3


def test_a_damaged_entry_is_built_again(compiler, cache):
    check_copy(3)
    (entry,) = cache.iterdir()
    os.truncate(entry, entry.stat().st_size // 2)
    check_copy(3)
    check_copy(3)
    assert compiler.builds == 2


def test_the_least_recently_used_entry_makes_room(compiler, cache, monkeypatch):
    check_copy(3)
    (entry,) = cache.iterdir()
    monkeypatch.setenv("RUNNEL_CACHE_BYTES", str(entry.stat().st_size * 5 // 2))
    for size in (4, 3, 5, 3):
        check_copy(size)
    assert (compiler.builds, len(list(cache.iterdir()))) == (3, 2)
    monkeypatch.setenv("RUNNEL_CACHE_BYTES", "0")
    check_copy(6)
    assert not list(cache.iterdir())


@pytest.mark.usefixtures("compiler")
def test_processes_that_start_together(cli, cache):
    np.save("x.npy", np.arange(3, dtype=np.float32))
    command = "run", cli.file("m.onnx", identity(np.load("x.npy"))), "-i", "x.npy", "--jit"
    with ThreadPoolExecutor(4) as pool:
        reports = list(pool.map(lambda _: cli.json(*command), range(4)))
    assert [report["outputs"] for report in reports] == [{"y": [0, 1, 2]}] * 4
    assert len(list(cache.iterdir())) == 1


def test_a_cache_that_others_can_write_to_is_refused(cache):
    cache.mkdir(parents=True)
    cache.chmod(0o777)
    with pytest.raises(runnel.Error, match="other users can write"):
        check_copy(3)


@pytest.mark.parametrize(
    ("program", "message"),
    [("no-such-c++", r"cannot run no-such-c\+\+.*g\+\+"), ("false", "failed")],
)
def test_a_compiler_that_cannot_build(cache, monkeypatch, program, message):
    monkeypatch.setenv("CXX", program)
    with pytest.raises(runnel.Error, match=message):
        check_copy(3)
    assert not list(cache.iterdir())
