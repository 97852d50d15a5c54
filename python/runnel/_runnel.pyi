import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Final, Literal, TypeAlias, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from runnel.functions import Function

__version__: str

class Error(Exception): ...
class UnsupportedError(Error): ...
class Stopped(Error): ...

class TensorInfo:
    @property
    def name(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int | str | None, ...] | None: ...

class Timing:
    @property
    def axis(self) -> int | None: ...
    @property
    def delay(self) -> int: ...
    @property
    def frames(self) -> int: ...
    @property
    def owed(self) -> int: ...

class Layer:
    @property
    def name(self) -> str: ...
    @property
    def op(self) -> str: ...
    @property
    def kernel(self) -> str: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def macs(self) -> int: ...
    @property
    def weight_bytes(self) -> int: ...
    @property
    def output_bytes(self) -> int: ...
    @property
    def live_bytes(self) -> int: ...

class Summary:
    @property
    def instruction_set(self) -> str: ...
    @property
    def layers(self) -> list[Layer]: ...
    @property
    def macs(self) -> int: ...
    @property
    def constant_bytes(self) -> int: ...
    @property
    def io_bytes(self) -> int: ...
    @property
    def state_bytes(self) -> int: ...
    @property
    def scratch_bytes(self) -> int: ...

class Stream:
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...
    def step(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]: ...
    @overload
    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        initial_state: bytes | bytearray | memoryview | None = None,
        return_state: Literal[False] = False,
    ) -> dict[str, NDArray[Any]]: ...
    @overload
    def run(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        initial_state: bytes | bytearray | memoryview | None = None,
        return_state: Literal[True],
    ) -> tuple[dict[str, NDArray[Any]], bytes]: ...
    def flush(self) -> dict[str, NDArray[Any]]: ...
    def reset(self) -> None: ...
    def save(self) -> bytes: ...
    def restore(self, saved: bytes | bytearray | memoryview) -> None: ...
    def summary(self) -> Summary: ...
    def profile(self, steps: int = 100) -> list[float]: ...

class Streams:
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Stream]: ...
    def __getitem__(self, index: int) -> Stream: ...
    def step(
        self, inputs: Mapping[str, ArrayLike], which: ArrayLike | None = None
    ) -> dict[str, NDArray[Any]]: ...

class Model:
    @property
    def inputs(self) -> list[TensorInfo]: ...
    @property
    def outputs(self) -> list[TensorInfo]: ...
    @property
    def metadata(self) -> dict[str, str]: ...
    @property
    def provenance(self) -> dict[str, str]: ...
    @property
    def timing(self) -> dict[str, Timing]: ...
    def onnx(self) -> bytes: ...
    def save(self, path: str | os.PathLike[str]) -> None: ...
    def step_onnx(self) -> bytes: ...
    def likely_state(self) -> dict[str, str]: ...
    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[Any]]: ...
    def stream(self) -> Stream: ...
    def streams(self, count: int) -> Streams: ...

class Symbol:
    name: Final[str]
    dtype: Final[np.dtype[Any]]
    shape: Final[tuple[int | None, ...]]

# A layer gives a Symbol, or with return_state a tuple of them.
class BaseLayer:
    def __init__(self, kind: str, name: str | None, **settings: Any) -> None: ...
    def __call__(
        self,
        inputs: Symbol | Sequence[Symbol],
        *,
        lengths: Symbol | None = None,
        attention: Symbol | None = None,
        initial_state: Symbol | Sequence[Symbol] | None = None,
    ) -> Any: ...

class Builder:
    def __init__(self, layout: Literal["keras", "torch"] = "keras") -> None: ...
    def input(
        self,
        name: str,
        shape: Sequence[int | None],
        *,
        batch_size: int | None = 1,
        dtype: DTypeLike = "float32",
    ) -> Symbol: ...
    def add(
        self,
        layer: BaseLayer,
        inputs: Symbol | Sequence[Symbol] | None = None,
        *,
        lengths: Symbol | None = None,
        attention: Symbol | None = None,
        initial_state: Symbol | Sequence[Symbol] | None = None,
    ) -> Any: ...
    def output(self, symbol: Symbol, name: str | None = None) -> None: ...
    def build(self, **model_options: Any) -> Model: ...

class Footprint:
    constant_bytes: Final[int]
    io_bytes: Final[int]
    scratch_bytes: Final[int]
    code_bytes: Final[int | None]
    ram_bytes: Final[int]
    flash_bytes: Final[int]

class Bundle:
    name: Final[str]
    target: Final[str]
    flags: Final[list[str]]
    files: Final[list[str]]
    footprint: Final[Footprint]
    why_no_code_bytes: Final[str]

class Emulation:
    board: Final[str]
    compiler: Final[str]
    footprint: Final[Footprint]
    stack_bytes: Final[int]
    instructions: Final[list[int]]
    outputs: Final[list[dict[str, NDArray[Any]]]]
    errors: Final[dict[str, float]]

class FloatLayer:
    name: Final[str]
    op: Final[str]
    reason: Final[str]

class IntegerPort:
    name: Final[str]
    scale: Final[float]
    zero_point: Final[int]

class Quantized:
    onnx: Final[bytes]
    integer_layers: Final[list[str]]
    float_layers: Final[list[FloatLayer]]
    integer_ports: Final[list[IntegerPort]]
    snr_db: Final[float | None]
    was_rebuilt: Final[bool]

class Accuracy:
    top_k: Final[list[float]]
    confusion: Final[list[list[int]]]

class TensorError:
    tensor: Final[str]
    layer: Final[str]
    op: Final[str]
    snr_db: Final[float]
    max_error: Final[float]
    saturated: Final[float]

class CellSaturation:
    layer: Final[str]
    limit: Final[float]
    saturated: Final[int]
    values: Final[int]

class Evaluation:
    samples: Final[int]
    accuracy: Final[Accuracy | None]
    against_accuracy: Final[Accuracy | None]
    agreement: Final[float | None]
    outputs: Final[list[TensorError]]
    layers: Final[list[TensorError]]
    cells: Final[list[CellSaturation]]
    drift_db: Final[list[float]]

_AnyModel: TypeAlias = Model | str | os.PathLike[str] | bytes | bytearray | memoryview

def load(
    model: str | os.PathLike[str] | bytes | bytearray | memoryview,
    *,
    shapes: Mapping[str, Sequence[int]] | None = None,
    constants: Mapping[str, ArrayLike] | None = None,
    state: Mapping[str, str] | None = None,
    stream_axis: Mapping[str, int] | None = None,
    chunk: int = 1,
    threads: int = 1,
    weights: Literal["f32", "f16", "int8"] = "f32",
    optimise: bool = True,
    jit: bool = False,
    functions: Mapping[str, Callable[..., Any] | Function | None] | None = None,
    after_layer: Callable[[str, NDArray[Any]], bool | None] | None = None,
) -> Model: ...
def quantize(
    model: _AnyModel,
    calibration: Mapping[str, ArrayLike],
    *,
    method: Literal["min-max", "percentile", "kl"] = "min-max",
    percentile: float = 99.99,
    scales: Literal["affine", "symmetric", "power-of-two"] = "affine",
    per_channel: bool = True,
    keep_float: Sequence[str] = (),
    min_snr_db: float = 20,
    integer_io: bool = False,
    progress: Callable[[str, int, int], object] | None = None,
    **model_options: Any,
) -> Quantized: ...
def evaluate(
    model: _AnyModel,
    data: Mapping[str, ArrayLike],
    *,
    against: _AnyModel | None = None,
    output: str | None = None,
    top_k: int = 5,
    progress: Callable[[str, int, int], object] | None = None,
    **model_options: Any,
) -> Evaluation: ...
def compile(
    model: _AnyModel,
    folder: str | os.PathLike[str],
    *,
    name: str | None = None,
    target: str = "native",
    optimize: str = "speed",
    compiler: str | None = None,
    glow: bool = False,
    max_ram: int | None = None,
    max_flash: int | None = None,
    **model_options: Any,
) -> Bundle: ...
def emulate(
    model: _AnyModel,
    frames: Sequence[Mapping[str, ArrayLike]],
    *,
    target: str,
    optimize: str = "speed",
    compiler: str | None = None,
    **model_options: Any,
) -> Emulation: ...
def instruction_set() -> str: ...
