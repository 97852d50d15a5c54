"""Bundles on this machine: their values, their files and what they link against."""

import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import runnel
from bench.cases import load_case
from bundles import (
    PROGRAMS,
    STRICT,
    Spotter,
    assert_steps_match,
    build_object,
    call,
    link_c,
    step_bundle,
    step_reference,
)
from graphs import Graph, accumulator, assert_matches, identity, reference, reference_session
from layers import Layer

spotter = Spotter()


def run_c(folder, source, *files):
    (folder / "main.c").write_text("#include <assert.h>\n#include <string.h>\n" + source)
    return call(link_c(folder, "main.c", *files), folder=folder)


def assert_one_step_matches(model, feed, folder, *libraries, **options):
    steps = step_bundle(runnel.load(model), [feed], folder, *libraries, **options)
    assert_matches(steps[0], reference(model, feed))


@pytest.mark.usefixtures("each_isa")
@pytest.mark.parametrize("compiler", ["g++", "clang++-22"])
def test_a_stream_gives_the_engines_bits_with_no_library(tmp_path, compiler):
    model = spotter.load()
    steps = step_bundle(model, spotter.frames, tmp_path, compiler=compiler)
    assert_steps_match(steps, spotter.expected)
    stream = model.stream()
    np.testing.assert_equal(steps, [stream.step(frame) for frame in spotter.frames])

    symbols = [line.split()[-2:] for line in call("nm", tmp_path / "model.o").decode().splitlines()]
    assert {name for kind, name in symbols if kind == "U"} <= {"memcpy", "memset"}
    assert {kind for kind, _ in symbols} <= set("UTtr"), "it holds variables or shared functions"


def test_it_carries_only_the_kernels_it_calls_and_names_each_layer(tmp_path):
    bundle = runnel.compile(spotter.load(), tmp_path)
    written = {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if path.is_file()}
    assert written == set(bundle.files)
    assert "runnel_kernels/product.h" in written
    assert "runnel_kernels/top_k.h" not in written
    assert re.search(r'// "GRU_\d+" \(GRU\)', (tmp_path / "model.cpp").read_text())


def test_a_recurrent_layer_with_every_option(tmp_path):
    attributes = {"clip": 2.5, "activations": ["HardSigmoid", "Softsign", "Tanh"] * 2}
    layer = Layer(
        "LSTM", direction="bidirectional", peepholes=True, lengths=(5, 2, 1), attributes=attributes
    )
    assert_one_step_matches(*layer.build(), tmp_path)


@pytest.mark.parametrize("compiler", ["g++", "clang++-22"])
def test_the_kernels_for_indices_and_wide_types(tmp_path, compiler):
    graph = Graph()
    x = graph.input("x", graph.random(5, 6))
    rows = graph.input("rows", np.array([4, -1, 0]))
    outputs = graph.node("TopK", graph.node("Gather", x, rows), np.array([2]), outputs=["v", "i"])
    outputs += [
        graph.node("CumSum", x, np.array(1)),
        graph.node("ReduceSum", graph.node("Mul", rows, rows)),
        graph.node("ScatterND", x, np.array([[3], [1]]), graph.node("Neg", graph.random(2, 6))),
        graph.node("Cast", x, to=onnx.TensorProto.FLOAT16),
        graph.node("Less", x, np.float32(-np.inf)),
    ]
    assert_one_step_matches(graph.model(*outputs), graph.feed, tmp_path, compiler=compiler)


def test_a_branch_on_computed_data(tmp_path):
    def branch(op):
        output = onnx.helper.make_tensor_value_info(op, onnx.TensorProto.FLOAT, [3])
        return onnx.helper.make_graph([onnx.helper.make_node(op, ["x"], [op])], op, [], [output])

    graph = Graph()
    x = graph.input("x", graph.random(3))
    positive = graph.node("Greater", graph.node("ReduceSum", x), np.float32(0))
    model = graph.model(
        graph.node("If", positive, then_branch=branch("Exp"), else_branch=branch("Neg"))
    )
    frames = [{"x": np.array(values, np.float32)} for values in ([1, 2, 3], [-1, -2, 1])]
    expected = [reference(model, frame) for frame in frames]
    assert_steps_match(step_bundle(runnel.load(model), frames, tmp_path), expected)


def test_an_index_out_of_range_is_a_status(tmp_path):
    graph = Graph()
    model = graph.model(graph.node("Gather", graph.random(4, 2), graph.input("i", np.array([0]))))
    steps = build_object(runnel.compile(model, tmp_path), tmp_path)
    source = """#include "model.h"
        static model_stream stream;
        int main(void) {
          stream.in_i[0] = 4;
          assert(model_step(&stream) == 1);
          stream.in_i[0] = 3;
          return model_step(&stream);
        }"""
    run_c(tmp_path, source, steps, "model.weights.c")


def test_a_converted_stream_gives_the_offline_output(tmp_path):
    graph = Graph()
    x = graph.input("x", graph.random(1, 3, 40))
    x = graph.node("Conv", x, graph.random(4, 3, 3), dilations=[6], pads=[12, 0])
    model = graph.model(graph.node("Conv", x, graph.random(1, 4, 5), pads=[2, 2], outputs="y"))
    steps = build_object(runnel.compile(model, tmp_path, stream_axis={"x": 2}), tmp_path)
    graph.feed["x"].T.tofile(tmp_path / "frames")
    source = """#include <stdio.h>
        #include "model.h"
        static model_stream stream;
        static void step(void) {
          static int seen;
          assert(model_step(&stream) == 0);
          if (seen++ >= MODEL_y_DELAY) fwrite(stream.out_y, sizeof stream.out_y, 1, stdout);
        }
        int main(void) {
          FILE *frames = fopen("frames", "rb");
          model_init(&stream);
          while (fread(stream.in_x, sizeof stream.in_x, 1, frames) == 1) step();
          while (++stream.state_runnel_flush[0] <= MODEL_y_OWED) step();
        }"""
    y = np.frombuffer(run_c(tmp_path, source, steps, "model.weights.c"), np.float32)
    assert_matches({"y": y.reshape(1, 1, -1)}, reference(model, graph.feed))


def test_two_bundles_for_different_cpus_in_one_program(tmp_path):
    other = Spotter(seed=1, units=6)
    first = runnel.compile(spotter.load(), tmp_path, name="first", glow=True)
    second = runnel.compile(other.load(), tmp_path, name="second", target="portable", glow=True)
    spotter.frames[0]["x"].tofile(tmp_path / "first.in")
    other.frames[0]["x"].tofile(tmp_path / "second.in")
    source = """#include <stdio.h>
        #include "first.h"
        #include "second.h"
        #define RUN(name) \\
          static name##_stream name##_memory; \\
          name##_init(&name##_memory); \\
          assert(fread(name##_memory.in_x, sizeof(float), 27, fopen(#name ".in", "rb")) == 27); \\
          assert(name##_step(&name##_memory) == GLOW_SUCCESS); \\
          fwrite(name##_memory.out_y, sizeof(float), 7, stdout);
        int main(void) { RUN(first) RUN(second) }"""
    objects = [build_object(bundle, tmp_path) for bundle in (first, second)]
    printed = run_c(tmp_path, source, *objects, "first.weights.c", "second.weights.c")
    steps = [{"y": y} for y in np.frombuffer(printed, np.float32).reshape(2, 1, 1, 7)]
    assert_steps_match(steps, [spotter.expected[0], other.expected[0]])


def test_the_hook_sees_each_layer_and_can_stop_the_step(tmp_path):
    bundle = runnel.compile(spotter.load(), tmp_path)
    assert b"GRU" not in build_object(bundle, tmp_path).read_bytes()
    source = """#include <stdio.h>
        #include "model.h"
        static model_stream stream;
        int model_after_layer(int layer, const char *name) {
          printf("%d %s\\n", layer, name);
          return strstr(name, "GRU") ? 42 : 0;
        }
        int main(void) { return model_step(&stream) != 42; }"""
    steps = build_object(bundle, tmp_path, "-DMODEL_LAYER_HOOK")
    seen = run_c(tmp_path, source, steps, "model.weights.c").decode().splitlines()
    layers = spotter.load().stream().summary().layers
    last = next(index for index, layer in enumerate(layers) if layer.op == "GRU")
    assert seen == [f"{index} {layer.name}" for index, layer in enumerate(layers[: last + 1])]


def test_weights_that_are_short_or_changed_are_refused(tmp_path):
    steps = build_object(runnel.compile(spotter.load(), tmp_path), tmp_path)
    source = """#include "model.h"
        static uint8_t copy[MODEL_CONSTANT_MEM_SIZE];
        int main(void) {
          memcpy(copy, model_weights, sizeof copy);
          assert(model_weights_match(copy, sizeof copy));
          assert(!model_weights_match(copy, sizeof copy - 1));
          copy[sizeof copy / 2] ^= 1;
          return model_weights_match(copy, sizeof copy);
        }"""
    run_c(tmp_path, source, steps, "model.weights.c")


def test_names_from_the_model_stay_text(tmp_path):
    names = [
        'a"b',
        "a\nb",
        "a*/b",
        "int",
        "ends in \\",
        "??/",
        "é",
        "0",
        "MEM_ALIGN",
        "reset",
        "%{}",
    ]
    graph = Graph()
    outputs = [
        graph.node("Add", graph.input(name, graph.random(3)), graph.random(3), outputs="y" + name)
        for name in names
    ]
    for node, name in zip(graph.proto.node, names, strict=True):
        node.name = name + "\n#error\n"
    model = graph.model(*outputs)
    assert_one_step_matches(model, graph.feed, tmp_path)

    bundle = runnel.compile(model, tmp_path, name="NET", glow=True)
    source = """#include <stdio.h>
        #include "NET.h"
        int NET_after_layer(int layer, const char *name) { return layer < 0 || !name; }
        int main(void) {
          static NET_stream stream;
          const size_t offsets[] = {NET_a_b, NET_a_b__1, NET_a__b, NET_int, NET_ends_in__, NET____,
                                    NET__, NET_A0, NET_MEM_ALIGN__1, NET_reset__1, NET______1};
          for (int i = 0; i < 11; ++i) {
            assert(NET_tensors()[i].offset == offsets[i] && NET_tensors()[i].shape[0] == 3);
            printf("%s|", NET_tensors()[i].name);
          }
          assert(offsetof(NET_stream, in_int) == NET_int);
          NET_init(&stream);
          return NET_step(&stream);
        }"""
    steps = build_object(bundle, tmp_path, "-DNET_LAYER_HOOK")
    assert run_c(tmp_path, source, steps, "NET.weights.c").decode().split("|")[:-1] == names


@pytest.mark.parametrize(
    ("target", "flags", "message"),
    [
        ("cortex-m4", [], "This bundle is for cortex-m4: build it with -mcpu=cortex-m4"),
        ("avx512", [], "This bundle is for avx512: build it with"),
        ("portable", ["-ffast-math"], "-fno-fast-math"),
    ],
)
def test_wrong_flags_stop_the_build(tmp_path, target, flags, message):
    runnel.compile(identity(np.zeros(3, np.float32)), tmp_path, target=target)
    command = ["g++", "-std=c++17", *flags, "-E", "model.cpp"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode != 0
    assert message in next(line for line in result.stderr.splitlines() if "error" in line)


def test_large_weights_are_never_source_text(tmp_path):
    graph = Graph()
    x = graph.input("x", graph.random(1, 4096))
    weights = graph.rng.random((4096, 7500), np.float32)
    model = runnel.load(graph.model(graph.node("MatMul", x, weights, outputs="y")))
    (step,) = step_bundle(model, [graph.feed], tmp_path)
    assert_matches(step, {"y": graph.feed["x"] @ weights})
    sizes = {path.name: path.stat().st_size for path in tmp_path.glob("model.*")}
    assert sizes.pop("model.weights.bin") > 117 << 20
    assert sum(sizes.values()) < 100_000
    (tmp_path / "model.weights.bin").unlink()


def test_a_program_written_for_glow_gets_pytorchs_values(tmp_path, models):
    case = load_case(models / "exports" / "lstm_two_layer_step_legacy")
    steps = build_object(runnel.compile(case.model, tmp_path, name="model", glow=True), tmp_path)
    sizes = ["-DINPUT_SIZE=27", "-DHIDDEN_SIZE=3", "-DLAYERS=2"]
    call("g++", *STRICT, *sizes, "-I.", PROGRAMS / "glow_wrapper.cpp", steps, folder=tmp_path)
    given = b"".join(case.inputs[name].tobytes() for name in ("h_0", "c_0", "input"))
    values = np.frombuffer(call(tmp_path / "a.out", text=given), np.float32).reshape(5, 1, 3)
    assert_matches({"output": values[:1], "h_n": values[1:3], "c_n": values[3:]}, case.expected)


def test_the_lstm_example(tmp_path):
    graph = Graph()
    x = graph.input("input", graph.random(1, 1, 5))
    first = [
        graph.node("Split", graph.input(name, graph.random(2, 1, 6)), outputs=parts, num_outputs=2)
        for name, parts in (("h_0", ["h0", "h1"]), ("c_0", ["c0", "c1"]))
    ]
    for layer, (size, h, c) in enumerate(zip((5, 6), *first, strict=True)):
        weights = graph.random(1, 24, size), graph.random(1, 24, 6), graph.random(1, 48)
        results = ["", f"h{layer}_n", f"c{layer}_n"]
        x = graph.node("LSTM", x, *weights, None, h, c, outputs=results, hidden_size=6)[1]
    last = [graph.node("Concat", f"{s}0_n", f"{s}1_n", axis=0, outputs=f"{s}_n") for s in "hc"]
    model = graph.model(graph.node("Identity", x, outputs="output"), *last)
    state = {"h_0": "h_n", "c_0": "c_n"}

    folder = tmp_path / "the bundle"
    runnel.compile(model, folder, name="lstm", state=state)
    example = Path(__file__).parents[2] / "examples" / "lstm_sequence"
    call("cmake", "-S", example, "-B", tmp_path, f"-DBUNDLE={folder}", "-GNinja")
    call("cmake", "--build", tmp_path)
    rows = graph.random(19, 1, 1, 5)
    printed = call(tmp_path / "lstm_sequence", text=" ".join(map(str, rows.flat)).encode())
    steps = [{"output": row} for row in np.array(printed.split(), np.float32).reshape(-1, 1, 1, 6)]
    frames = [{"input": row} for row in rows]
    assert_steps_match(steps, step_reference(reference_session(model), frames, state, graph.feed))


@pytest.mark.parametrize("name", ["stream", "io", "constants", "scratch", "step", "sizes"])
def test_the_name_may_be_one_that_the_generated_code_uses(tmp_path, name):
    model = runnel.load(accumulator((1, 3)))
    assert build_object(runnel.compile(model, tmp_path, name=name), tmp_path).exists()
