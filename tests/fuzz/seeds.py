"""A pytest plugin that saves the first model of each test as a seed, in place of running the test.

Seeds go into a folder for each fuzzer under $RUNNEL_SEED_FOLDER.
"""

import hashlib
import io
import os
from pathlib import Path

import numpy as np
import pytest

import runnel
import runnel.backend

FOLDER = Path(os.environ["RUNNEL_SEED_FOLDER"])
# A fuzzer spends its time on the weights of anything larger.
MOST_BYTES = 32_000


def save(content, *fuzzers):
    for fuzzer in fuzzers if len(content) <= MOST_BYTES else ():
        (FOLDER / fuzzer).mkdir(parents=True, exist_ok=True)
        (FOLDER / fuzzer / hashlib.sha1(content).hexdigest()).write_bytes(content)


def record(model, *arguments, **options):
    if isinstance(model, bytes):
        save(model, *(["tflite"] if model[4:8] == b"TFL3" else ["onnx", "graph"]))
    pytest.skip("saved as a seed")


def pytest_configure():
    runnel.load = runnel.backend.load = record
    for dtype in ["<f4", ">f8", "<f2", "i1", ">u2", "<i8", "?", "c8", "U2"]:
        for array in [np.ones((), dtype), np.ones((2, 0), dtype), np.ones((2, 3, 4), dtype).T]:
            for version in [(1, 0), (3, 0)]:
                np.lib.format.write_array(file := io.BytesIO(), array, version)
                save(file.getvalue(), "npy")
