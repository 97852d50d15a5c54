"""The whole library on CPUs that this one is not, under qemu-user. `make test` builds for them."""

import platform
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import runnel
from bench.pruning import PrunedLayer
from graphs import assert_matches, reference
from layers import GATES, Layer
from quantised_graphs import CELLS, LAYERS, QuantisedGraph, recurrent
from random_graphs import RandomGraph
from test_narrow_weights import rounded, with_quantised_weights
from test_recurrent_layers import random_layer

BUILD = Path(runnel.__file__).parents[2]
HOST = BUILD / "tests" / "kernels" / "run_cases"
AARCH64 = BUILD / "aarch64" / "kernels" / "run_cases"
CPUS = {
    "x86 without AVX": ("portable", "qemu-x86_64", "Nehalem", HOST),
    "NEON": ("neon", "qemu-aarch64", "cortex-a53", AARCH64),
    "NEON with dot product": ("neon", "qemu-aarch64", "max", AARCH64),
}


def pruned_layers(int8):
    """With so few weights that the sparse kernels are chosen, in blocks that suit several forms."""
    for block, batch in ((1, 1), 1), ((1, 1), 21), ((1, 16), 2), ((16, 1), 1), ((16, 1), 7):
        yield PrunedLayer("GRU", 150, 300, 0.02, block, batch, 2, int8).build()


def float_cases():
    for seed in range(120):
        graph = RandomGraph(seed)
        model = graph.grow(1 + seed % 12)
        yield model, graph.feed, reference(model, graph.feed)
    for op in GATES:
        for layer in (random_layer(op, seed) for seed in range(20)):
            yield *layer.build(), layer.expected()
    for model, feed in pruned_layers(int8=False):
        yield model, feed, reference(model, feed)
    for zero in np.int8(0), np.uint8(101):
        model, feed = with_quantised_weights(zero)
        yield model, feed, reference(model, feed)


def int8_weight_cases():
    for op, batch in ("RNN", 1), ("GRU", 7), ("LSTM", 1), ("LSTM", 7):
        model, feed = Layer(op, batch=batch, hidden=37).build()
        yield model, feed, reference(rounded(model, "int8", [0, 1]), feed)


def integer_cases():
    """The host's bytes are the truth here; test_integer_kernels.py holds those to ONNX Runtime."""
    built = [layer(QuantisedGraph(seed)) for layer in LAYERS for seed in range(5)]
    built += [recurrent(op, 9, batch, **options) for op, options in CELLS for batch in (1, 7)]
    built += pruned_layers(int8=True)
    return [(model, feed, runnel.load(model).run(feed)) for model, feed in built]


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize(
    ("cases", "compare", "suffix"),
    [
        (float_cases, assert_matches, ""),
        (int8_weight_cases, assert_matches, ".int8"),
        (integer_cases, np.testing.assert_equal, ""),
    ],
    ids=["float", "int8 weights", "integer"],
)
def test_cases(cpu, cases, compare, suffix, tmp_path):
    isa, emulator, core, program = CPUS[cpu]
    if not program.exists() or platform.machine() != "x86_64":
        pytest.skip(f"needs an x86 host and {program}, which `make test` builds")
    written = {}
    for number, (model, feed, expected) in enumerate(cases()):
        folder = tmp_path / f"{number}{suffix}"
        folder.mkdir()
        (folder / "model.onnx").write_bytes(model)
        loaded = runnel.load(model)
        for k, each in enumerate(loaded.inputs):
            onnx.save_tensor(
                onnx.numpy_helper.from_array(feed[each.name]), folder / f"input_{k}.pb"
            )
        written[folder] = {each.name: expected[each.name] for each in loaded.outputs}

    assert (
        subprocess.check_output([emulator, "-cpu", core, program, *written], text=True)
        == f"{isa}\n"
    )
    for folder, expected in written.items():
        actual = {
            name: np.fromfile(folder / f"output_{k}.bin", like.dtype).reshape(like.shape)
            for k, (name, like) in enumerate(expected.items())
        }
        compare(actual, expected, f"case {folder.name}")
