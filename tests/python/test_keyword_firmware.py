"""The firmware example, which is also the guide's Makefile and CMake project."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import runnel
from graphs import assert_matches, reference

EXAMPLE = Path(__file__).parents[2] / "examples" / "keyword_firmware"


@pytest.mark.parametrize(
    "options",
    [[], ["--audio", "--target", "cortex-m55", "--build-with", "cmake"]],
    ids=["features-make", "audio-cmake"],
)
def test_the_board_hears_what_was_said(cli, options):
    path = f"{Path(cli.program).parent}{os.pathsep}{os.environ['PATH']}"
    command = [sys.executable, EXAMPLE / "recognise.py", "0123456789", *options]
    printed = subprocess.check_output(command, env=os.environ | {"PATH": path}, text=True)
    assert printed.endswith("heard: 0 1 2 3 4 5 6 7 8 9\n")


def test_the_front_end_computes_the_features_that_numpy_does(monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    import front_end
    import speech

    gru = (EXAMPLE / "gru.onnx").read_bytes()
    samples = speech.clip_of(7, np.random.default_rng(0))[None]
    expected = reference(gru, {"features": speech.log_mel(samples).astype(np.float32)})
    stream = runnel.load(
        front_end.with_front_end(gru), stream_axis={"samples": 1}, chunk=320
    ).stream()
    steps = [stream.step({"samples": hop}) for hop in np.split(samples, 50, axis=1)]
    assert_matches(steps[-1], expected)
