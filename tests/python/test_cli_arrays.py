"""`runnel run` on array files."""

import io
import json
import os
from pathlib import Path

import numpy as np
import onnx
import pytest

from graphs import accumulator, identity

BLOCK = np.arange(24, dtype=np.float32).reshape(2, 3, 4) / 7


def npy(array, version=None):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, version)
    return buffer.getvalue()


def npz(save, **arrays):
    buffer = io.BytesIO()
    save(buffer, **arrays)
    return buffer.getvalue()


@pytest.fixture
def echo(cli):
    return cli.file("echo.onnx", identity(BLOCK))


@pytest.fixture
def adder(cli):
    np.save("x.npy", np.array([[1, 2, 3]], np.float32))
    return cli.file("adder.onnx", accumulator())


FILES = {
    "plain.npy": npy(BLOCK),
    "fortran.npy": npy(np.asfortranarray(BLOCK)),
    "big_endian.npy": npy(BLOCK.astype(">f4")),
    "all three.NPY": npy(np.asfortranarray(BLOCK.astype(">f8"))),
    "version=2.npy": npy(BLOCK, (2, 0)),
    "stored.npz": npz(np.savez, x=BLOCK),
    "compressé.npz": npz(np.savez_compressed, x=np.asfortranarray(BLOCK, np.float64)),
    "tensor.pb": onnx.numpy_helper.from_array(BLOCK).SerializeToString(),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("prefix", ["x=", ""])
def test_reads(cli, echo, name, prefix):
    cli("run", echo, "-i", prefix + cli.file(name, FILES[name]), "-o", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["y"], BLOCK, strict=True)


@pytest.mark.parametrize(
    "value",
    [
        np.array(2.5, np.float32),
        np.array([True, False]),
        np.array([2**63 - 1, -1]),
        np.array([2**64 - 1], np.uint64),
        np.array([[-3], [4]], np.int8),
        np.array([0.1], np.float64),
        np.zeros((2, 0), np.float32),
        np.random.default_rng(0).standard_normal((3, 7001)).astype(np.float32),
    ],
    ids=lambda value: f"{value.dtype}{value.shape}",
)
def test_each_output_format_is_exact(cli, value):
    command = ["run", cli.file("m.onnx", identity(value)), "-i", cli.file("x.npy", npy(value))]
    for name in ("out.npz", "out.npy", "out.json"):
        cli(*command, "-o", name)
    for written in (
        np.load("out.npz")["y"],
        np.load("out.npy"),
        np.array(json.loads(Path("out.json").read_text())["y"], value.dtype),
        np.array(cli.json(*command)["outputs"]["y"], value.dtype),
    ):
        np.testing.assert_array_equal(written, value, strict=True)


def test_json_has_null_for_what_is_not_finite(cli):
    value = np.array([np.nan, np.inf, 1], np.float32)
    report = cli.json(
        "run", cli.file("m.onnx", identity(value)), "-i", cli.file("x.npy", npy(value))
    )
    assert report["outputs"] == {"y": [None, None, 1]}


def test_prints_a_table_and_starts_state_from_zeros(cli, adder):
    options = ["--const", "gain=0.5", "--state", "sum=sum_out", "--shape", "sum=1,3"]
    rows = [line.split() for line in cli("run", adder, "-i", "x=x.npy", *options).splitlines()]
    assert rows[1:] == [
        ["y", "float32", "[1,", "3]", "0.5", "1", "1.5"],
        ["sum_out", "float32", "[1,", "3]", "1", "2", "3"],
    ]


def test_an_archive_gives_several_inputs(cli, adder):
    np.savez("rest.npz", sum=np.ones((1, 3)), gain=2.0)
    command = ["run", "--shape", "x=1,3", "-i", "x=x.npy", adder, "rest.npz"]
    assert cli.json(*command, "--select", "y")["outputs"] == {"y": [[4, 6, 8]]}
    assert cli.json(*command, "-o", "o.npz")["shapes"] == {"y": [1, 3], "sum_out": [1, 3]}
    assert "--select" in cli(*command, "-o", "o.npy", status=1)


BAD_FILES = {
    "empty.npy": (b"", "not a .npy"),
    "short.npy": (npy(BLOCK)[:-4], "cut short"),
    "huge.npy": (
        npy(BLOCK).replace(b"(2, 3, 4), }" + 9 * b" ", b"(2, 3, 4000000000), }"),
        "elements",
    ),
    "shape.npy": (npy(BLOCK.T), "[4, 3, 2]"),
    "integers.npy": (npy(BLOCK.astype(np.int16)), "int16"),
    "complex.npy": (npy(BLOCK.astype(np.complex64)), "c8"),
    "pickle.npy": (npy(np.array([None])), "|O"),
    "short.npz": (FILES["stored.npz"][:-30], ".npz"),
    "others.npz": (npz(np.savez, a=BLOCK, b=BLOCK), '"x"'),
    "short.pb": (FILES["tensor.pb"][:-4], "short.pb"),
    "table.csv": (b"1,2,3\n", "table.csv"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_and_the_old_output_stays(cli, echo, name):
    content, cause = BAD_FILES[name]
    cli.file("out.npz", b"old")
    assert cause in cli(
        "run", echo, "-i", f"x={cli.file(name, content)}", "-o", "out.npz", status=1
    )
    assert Path("out.npz").read_bytes() == b"old"


def test_a_damaged_header_never_crashes(cli, echo):
    whole = npy(BLOCK)
    for size in range(0, 80, 3):
        header = whole[:8] + bytes([size, 0]) + whole[10 : 10 + size]
        assert "x.npy" in cli("run", echo, "-i", cli.file("x.npy", header), status=1)


def test_a_failed_write_leaves_nothing_behind(cli, echo):
    cli.file("x.npy", npy(BLOCK))
    Path("out.npz").mkdir()
    before = set(Path().iterdir())
    assert "out.npz" in cli("run", echo, "-i", "x.npy", "-o", "out.npz", status=1)
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        ("-i x=x.npy", 1, '"sum" is missing'),
        ("-i z=x.npy", 1, 'no input "z"'),
        ("-i x=absent.npy", 1, "absent.npy"),
        ("-i x.npy", 1, "NAME=FILE"),
        ("-i x=x.npy --state sum=sum_out", 1, "--shape sum="),
        ("-i x=x.npy sum=x.npy --const gain=1 --select z", 1, 'no output "z"'),
        ("-o absent/out.npz", 1, "no folder"),
        ("-i x=x.npy x=x.npy", 2, "twice"),
        ("-o out.txt", 2, ".npz"),
        ("--shape x=1,three", 2, "--shape"),
        ("--shape 1,3", 2, "--shape"),
        ("--const gain=", 2, "--const"),
        ("--state sum", 2, "--state"),
        ("--hop 0", 2, "--hop"),
        ("--colour", 2, "--colour"),
    ],
)
def test_bad_arguments(cli, adder, arguments, status, cause):
    assert cause in cli("run", adder, *arguments.split(), status=status)


def test_output_goes_through_a_link_and_keeps_its_permissions(cli, echo):
    np.save("x.npy", BLOCK)
    Path(cli.file("real.npy", b"old")).chmod(0o600)
    Path("link.npy").symlink_to("real.npy")
    cli("run", echo, "x.npy", "-o", "link.npy")
    assert Path("link.npy").is_symlink()
    assert Path("real.npy").stat().st_mode & 0o777 == 0o600
    np.testing.assert_equal(np.load("real.npy"), BLOCK)


def test_output_goes_into_a_pipe(cli, echo):
    np.save("x.npy", BLOCK)
    os.mkfifo("pipe.npy")
    with os.fdopen(os.open("pipe.npy", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        cli("run", echo, "x.npy", "-o", "pipe.npy")
        np.testing.assert_equal(np.load(io.BytesIO(pipe.read())), BLOCK)
    assert Path("pipe.npy").is_fifo()
