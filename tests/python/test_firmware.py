"""Bundles for other CPUs, under QEMU, and the commands `compile` and `emulate`."""

import re

import numpy as np
import pytest

import runnel
from bundles import PROGRAMS, STRICT, Spotter, assert_steps_match, build_object, call
from graphs import Graph, identity, reference
from quantised_graphs import CELLS, LAYERS, QuantisedGraph, recurrent

MOST_STACK_BYTES = 2048

spotter = Spotter()


@pytest.mark.parametrize(
    "options",
    [
        {"target": "cortex-m0"},
        {"target": "cortex-m4"},
        {"target": "cortex-m4", "compiler": "clang"},
        {"target": "cortex-m4", "optimize": "size"},
        {"target": "cortex-m55"},
        {"target": "cortex-m55", "compiler": "gcc"},
        {"target": "riscv32"},
    ],
    ids=lambda options: "-".join(options.values()),
)
def test_a_gru_streams_on_each_board(options):
    emulation = runnel.emulate(spotter.load(), spotter.frames, **options)
    assert_steps_match(emulation.outputs, spotter.expected)
    assert emulation.errors["y"] < 1e-5
    assert 0 < emulation.stack_bytes < MOST_STACK_BYTES
    macs = spotter.load().stream().summary().macs
    assert all(macs / 4 < count < 500 * macs for count in emulation.instructions)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_helium_selects_rightly_up_to_infinity(compiler):
    values = [2, np.inf, -np.inf, 0, -1, 1, 0.5, -2.5, 3, -20, 20, -1e-9, 100]
    graph = Graph()
    x = graph.input("x", np.array(values, np.float32))
    other = graph.input("other", np.roll(graph.feed[x], 5))
    unary = ["Relu", "Sign", "Round", "Floor", "Log", "Sqrt", "Softplus", "Elu", "Erf", "Atan"]
    outputs = [graph.node(op, x) for op in unary]
    outputs += [graph.node(op, x, other) for op in ("Max", "Min", "Pow", "Less", "LessOrEqual")]
    outputs.append(graph.node("Where", graph.node("Greater", x, other), x, other))
    model = runnel.load(graph.model(*outputs))
    (step,) = runnel.emulate(model, [graph.feed], target="cortex-m55", compiler=compiler).outputs
    for name, expected in model.run(graph.feed).items():
        np.testing.assert_allclose(step[name], expected, rtol=1e-5, atol=1e-30, err_msg=name)


@pytest.mark.parametrize("target", ["cortex-m0", "cortex-m4", "cortex-m55"])
def test_rows_of_13_bytes_make_no_unaligned_access(target):
    graph = Graph()
    x = graph.input("x", graph.rng.integers(-128, 128, (5, 13), np.int8))
    weights = graph.rng.integers(-64, 64, (13, 13), np.int8)
    scale, zero = np.float32(1 / 128), np.int8(0)
    y = graph.node("QLinearMatMul", x, scale, zero, weights, scale, zero, scale, zero)
    shifted = graph.node("Slice", x, np.array([1]), np.array([12]), np.array([1]))
    picked = graph.node("Gather", x, graph.input("rows", np.array([3, 1])))
    model = graph.model(y, graph.node("Concat", x, shifted, axis=1), picked)
    emulation = runnel.emulate(model, [graph.feed], target=target)
    assert_steps_match(emulation.outputs, [reference(model, graph.feed)], tolerance=1 / 255)


@pytest.mark.parametrize("target", ["cortex-m4", "cortex-m55"])
def test_integer_layers_give_the_hosts_bytes(target):
    for seed, layer in enumerate(LAYERS):
        model, feed = layer(QuantisedGraph(seed))
        assert runnel.emulate(model, [feed], target=target).errors == {"y": 0}, layer.__name__
    for op, attributes in CELLS[1::2]:
        model, feed = recurrent(op, 3, **attributes)
        assert runnel.emulate(model, [feed], target=target).errors["y"] == 0, op


@pytest.mark.parametrize("level", ["-O2", "-Os"])
def test_cortex_m4_needs_no_heap_and_no_library(tmp_path, level):
    bundle = runnel.compile(spotter.load(), tmp_path, target="cortex-m4")
    steps = build_object(bundle, tmp_path, level, compiler="arm-none-eabi-g++")
    assert set(call("arm-none-eabi-nm", "-uj", steps).split()) <= {b"memcpy", b"memset"}
    call("arm-none-eabi-gcc", *bundle.flags, "-nostdlib", "-emodel", steps, "-lc", folder=tmp_path)
    sizes = call("arm-none-eabi-size", tmp_path / "a.out").split()[6:9]
    code, data, zeroed = map(int, sizes)
    assert (data, zeroed) == (0, 0)
    assert level != "-O2" or bundle.footprint.code_bytes == pytest.approx(code, rel=0.05)


def test_a_bundle_for_aarch64(tmp_path):
    bundle = runnel.compile(spotter.load(), tmp_path, target="aarch64")
    steps = build_object(bundle, tmp_path, compiler="aarch64-linux-gnu-g++")
    call(
        "aarch64-linux-gnu-gcc",
        *STRICT,
        "-static",
        "-I.",
        PROGRAMS / "step.c",
        steps,
        folder=tmp_path,
    )
    given = b"".join(frame["x"].tobytes() for frame in spotter.frames)
    printed = call("qemu-aarch64", "a.out", "model.weights.bin", 4, folder=tmp_path, text=given)
    steps = [{"y": y} for y in np.frombuffer(printed, np.float32).reshape(-1, 1, 1, 7)]
    assert_steps_match(steps, spotter.expected)


@pytest.fixture
def model(cli):
    return cli.file("2nd model.onnx", spotter.onnx), "--state", "h=h_out"


def test_compile_reports_what_the_files_hold(cli, model):
    report = cli.json("compile", *model, "-o", "new/out", "--target", "cortex-m4")
    assert report["name"] == "A2nd_model"
    header = (cli.folder / "new/out/A2nd_model.h").read_text()
    sizes = dict(re.findall(r"#define A2ND_MODEL_(\w+)_MEM_SIZE (\d+)", header))
    assert report["ram_bytes"] == int(sizes["MUTABLE"]) + int(sizes["ACTIVATIONS"])
    weights = (cli.folder / "new/out/A2nd_model.weights.bin").stat().st_size
    assert report["flash_bytes"] - report["code_bytes"] == weights == int(sizes["CONSTANT"])
    parameters = 5 * 3 * 3 + 5 + 33 * (45 + 11) + 66 + 11 * 7
    assert weights < 1.02 * 4 * parameters

    small = cli.json(
        "compile", *model, "-o", "small", "--target", "cortex-m4", "--optimize", "size"
    )
    assert small["code_bytes"] < report["code_bytes"]


@pytest.mark.parametrize(
    ("flag", "key"), [("--max-ram", "ram_bytes"), ("--max-flash", "flash_bytes")]
)
def test_a_limit_is_exact_and_names_the_costliest_layers(cli, model, flag, key):
    command = "compile", *model, "--target", "cortex-m4"
    needed = cli.json(*command, "-o", "fits", flag, "64K")[key]
    cli(*command, "-o", "fits", flag, needed)
    error = cli(*command, "-o", "out", flag, needed - 1, status=1)
    assert f"needs {needed} bytes" in error
    assert "(GRU)" in error.splitlines()[1]
    assert not (cli.folder / "out").exists()


def test_emulate_steps_through_the_rows_of_an_array(cli, model):
    np.save("x.npy", [frame["x"] for frame in spotter.frames])
    report = cli.json("emulate", *model, "--target", "cortex-m4", "-i", "x.npy", "-o", "y.npz")
    assert report["steps"] == len(spotter.frames)
    assert_steps_match([{"y": y} for y in np.load("y.npz")["y"]], spotter.expected)
    again = cli("emulate", *model, "--target", "cortex-m4", "-i", "x.npy")
    assert f"{report['instructions']} instructions" in again


def test_emulate_fails_past_its_tolerance(cli, model):
    error = cli("emulate", *model, "--target", "cortex-m0", "--tolerance", "0", status=1)
    assert 'output "y" differs' in error


def test_a_missing_tool_is_named_with_its_package(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(runnel.Error, match=r"cannot run arm-none-eabi-g\+\+.* gcc-arm-none-eabi"):
        runnel.emulate(spotter.load(), spotter.frames, target="cortex-m4")
    bundle = runnel.compile(spotter.load(), tmp_path, target="riscv32")
    assert bundle.footprint.code_bytes is None
    assert "gcc-riscv64-unknown-elf" in bundle.why_no_code_bytes
    with pytest.raises(runnel.Error, match="needs the code's size"):
        runnel.compile(spotter.load(), tmp_path, target="riscv32", max_flash=1 << 20)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "a-b"}, "not a C identifier"),
        ({"name": "../up"}, "not a C identifier"),
        ({"name": "class"}, "reserved"),
        ({"target": "z80"}, "the targets are: native, portable"),
        ({"optimize": "both"}, "speed or size"),
        ({"compiler": "gcc"}, "set CXX"),
        ({"max_ram": -1}, "option max_ram"),
        ({"shapes": {}}, "takes no options"),
    ],
)
def test_a_bad_option_writes_nothing(tmp_path, options, message):
    with pytest.raises(runnel.Error, match=message):
        runnel.compile(spotter.load(), tmp_path, **options)
    assert not list(tmp_path.iterdir())


def test_other_bad_input(cli, model):
    assert "cannot write to" in cli("compile", *model, "-o", model[0], status=1)
    assert "z80" in cli("compile", *model, "-o", "out", "--target", "z80", status=2)
    assert "native" in cli("emulate", *model, "--target", "native", status=2)
    unshaped = cli.file("open.onnx", identity(np.zeros(3, np.float32), ["n"]))
    assert "--shape" in cli("compile", unshaped, "-o", "out", status=1)
    with pytest.raises(runnel.Error, match='frame 1: input "x" has shape'):
        runnel.emulate(spotter.load(), [spotter.frames[0], {"x": [1.0]}], target="cortex-m4")


def test_emulate_streams_a_signal_longer_than_the_file_and_selects_an_output(cli):
    layers = [runnel.layers.Reshape((8, 2)), runnel.layers.Dense(np.ones((2, 3)), name="y")]
    runnel.Sequential((8, 2), layers).build().save("m.onnx")
    np.save("x.npy", x := np.arange(32, dtype=np.float32).reshape(1, 16, 2))
    streamed = ["m.onnx", "--stream-axis", "input=1", "-i", "x.npy", "--select", "y"]
    cli("emulate", *streamed, "--target", "cortex-m4", "-o", "y.npy")
    np.testing.assert_equal(np.load("y.npy").reshape(1, 16, 3), x @ np.ones((2, 3)))
