"""Runnel: a compiler and runtime for small streaming recurrent networks."""

from runnel._runnel import (
    Error,
    Layer,
    Model,
    Stream,
    Summary,
    TensorInfo,
    Timing,
    UnsupportedError,
    __version__,
    instruction_set,
    load,
)

__all__ = [
    "Error",
    "Layer",
    "Model",
    "Stream",
    "Summary",
    "TensorInfo",
    "Timing",
    "UnsupportedError",
    "__version__",
    "instruction_set",
    "load",
]
