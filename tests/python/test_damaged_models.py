"""Truncated and bit-flipped copies of trained models either run or raise runnel.Error."""

import contextlib
import multiprocessing
import os
import random
import resource
import signal

import numpy as np
import onnx
import pytest

import runnel
from bench.cases import load_case

COPIES = int(os.environ.get("RUNNEL_DAMAGED_COPIES", "6"))
ADDRESS_SPACE = 6 * 10**9
# Of processor time, so that a busy machine changes nothing. This catches a hang; it times nothing.
MOST_SECONDS = 10
# A run of weights is longer than this, and damage inside one changes only values.
LONGEST_STRUCTURE = 256


def structure_of(path, content):
    """The positions that are not among an ONNX file's raw weights. For TFLite, both its ends."""
    is_structure = np.ones(len(content), bool)
    if path.suffix == ".tflite":
        is_structure[2000:-20000] = False
    else:
        graph = onnx.load_from_string(content).graph
        tensors = [*graph.initializer, *(a.t for node in graph.node for a in node.attribute)]
        for raw in (x.raw_data for x in tensors if len(x.raw_data) > LONGEST_STRUCTURE):
            start = content.find(raw)
            is_structure[start : start + len(raw)] = False
    return np.flatnonzero(is_structure)


def damaged(content, positions, seed):
    rng = random.Random(seed)
    if rng.random() < 0.1:
        return content[: rng.randrange(len(content))]
    copy = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 8])):
        copy[positions[rng.randrange(len(positions))]] ^= 1 << rng.randrange(8)
    return copy


def feed_for(path):
    if (path.parent / "test_data_set_0").exists():
        return load_case(path.parent).inputs
    return {info.name: np.ones(info.shape, info.dtype) for info in runnel.load(path).inputs}


def try_copies(paths, place):
    """Runs in a process of its own, which a crash or the timer's signal ends."""
    resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
    for index, path in enumerate(paths):
        content = path.read_bytes()
        positions, feed = structure_of(path, content), feed_for(path)
        for seed in range(COPIES):
            place[:] = index, seed
            signal.setitimer(signal.ITIMER_PROF, MOST_SECONDS)
            with contextlib.suppress(runnel.Error):
                runnel.load(damaged(content, positions, f"{path.parent.name}{seed}")).run(feed)


@pytest.mark.parametrize("group", ["real", "exports", "tflite", "digits"])
def test_damaged_copies_run_or_raise(models, group):
    paths = sorted(x for x in (models / group).rglob("*") if x.suffix in (".onnx", ".tflite"))
    context = multiprocessing.get_context("spawn")
    place = context.Array("i", 2)
    process = context.Process(target=try_copies, args=(paths, place))
    process.start()
    process.join()
    assert process.exitcode == 0, f"copy {place[1]} of {paths[place[0]]}"
