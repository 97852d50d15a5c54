"""Case folders: model.onnx, case.json and test_data_set_0/{input,output}_K.pb."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]

# Keeps an output whose expected values are all near zero from demanding exactness.
ABSOLUTE_SLACK = 1e-6


@dataclass
class Case:
    folder: Path
    group: str
    tolerance: float
    shapes: dict[str, list[int]]
    constants: dict[str, Any]
    state: dict[str, str]
    stream_axis: dict[str, int]

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def jobs(self) -> list[str]:
        """What is timed, besides loading."""
        return ["run", "step"] if self.state else ["run"]

    @cached_property
    def inputs(self) -> Arrays:
        """Every input of the file, constants and state included."""
        return self._tensors("input")

    @cached_property
    def expected(self) -> Arrays:
        return self._tensors("output")

    @property
    def variable_inputs(self) -> Arrays:
        return without(self.inputs, self.constants)

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of runnel.load that fix everything, as a deployment would."""
        shapes = without(self.shapes, self.constants)
        return {"shapes": shapes, "constants": self.constants, "state": self.state}

    def _tensors(self, kind: str) -> Arrays:
        paths = sorted((self.folder / "test_data_set_0").glob(f"{kind}_*.pb"))
        tensors = [onnx.load_tensor(path) for path in paths]
        return {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in tensors}


def without(mapping: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    dropped = set(names)
    return {name: value for name, value in mapping.items() if name not in dropped}


def load_case(folder: Path) -> Case:
    """A case that states no group takes the name of the folder above it."""
    fields = json.loads((folder / "case.json").read_text(encoding="utf-8"))
    return Case(
        folder=folder,
        group=fields.get("group", folder.resolve().parent.name),
        tolerance=fields["tolerance"],
        shapes=fields.get("shapes", {}),
        constants=fields.get("constants", {}),
        state=fields.get("state", {}),
        stream_axis=fields.get("stream_axis", {}),
    )


def find_cases(folder: Path) -> list[Case]:
    """The ONNX cases in or under a folder."""
    found = (model.parent for model in sorted(folder.rglob("model.onnx")))
    return [load_case(each) for each in found if (each / "case.json").exists()]


def models_folder() -> Path | None:
    """Trained models belong to their authors, so they live outside the repository."""
    folder = os.environ.get("RUNNEL_MODELS")
    return Path(folder) if folder else None


def mismatch(actual: NDArray[Any], expected: NDArray[Any], tolerance: float) -> str | None:
    """Why an output is wrong, or None. Errors count against the largest expected magnitude."""
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"is {actual.dtype} {actual.shape}, not {expected.dtype} {expected.shape}"
    if expected.dtype in (np.int8, np.uint8):
        allowed = 255 * tolerance  # One rounding that differs spreads.
    elif expected.dtype.kind != "f":
        return None if np.array_equal(actual, expected) else "differs"
    else:
        largest = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        allowed = tolerance * float(largest) + ABSOLUTE_SLACK
    got, wanted = actual.astype(np.float64), expected.astype(np.float64)
    wrong = ~np.isclose(got, wanted, rtol=0, atol=allowed, equal_nan=True)
    if not wrong.any():
        return None
    error = np.abs(got[wrong] - wanted[wrong]).max()
    return f"is off by {error:.3g}, over {allowed:.3g}, in {wrong.sum()} of {wrong.size} elements"


def mismatches(actual: Arrays, expected: Arrays, tolerance: float) -> list[str]:
    if actual.keys() != expected.keys():
        return [f"the outputs are {sorted(actual)}, not {sorted(expected)}"]
    reasons = {name: mismatch(actual[name], expected[name], tolerance) for name in expected}
    return [f'output "{name}" {reason}' for name, reason in reasons.items() if reason]
