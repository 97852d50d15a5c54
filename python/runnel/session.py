"""ONNX Runtime's calling convention, so that `import runnel as onnxruntime` runs its scripts."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from runnel._runnel import Error, TensorInfo, UnsupportedError, load

CPU = "CPUExecutionProvider"
Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class _Settings:
    """These tune ONNX Runtime's own machinery, and change no result."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = field(default_factory=dict)

    def _set(self, key: str, value: str) -> None:
        self._entries[key] = value

    def _get(self, key: str) -> str:
        if key not in self._entries:
            raise Error(f'there is no entry "{key}"')
        return self._entries[key]


@dataclass(slots=True)
class RunOptions(_Settings):
    terminate: bool = False
    only_execute_path_to_fetches: bool = False

    add_run_config_entry = _Settings._set
    get_run_config_entry = _Settings._get


@dataclass(slots=True)
class SessionOptions(_Settings):
    """The first two become `threads` and `optimise`. With 0 threads, Runnel uses one."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    _dimensions: dict[str, int] = field(default_factory=dict)

    add_session_config_entry = _Settings._set
    get_session_config_entry = _Settings._get

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        self._dimensions[name] = size


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    producer_name: str = ""
    domain: str = ""
    description: str = ""
    graph_name: str = ""
    graph_description: str = ""
    version: int = 2**63 - 1


def _type_name(dtype: np.dtype[Any]) -> str:
    return f"tensor({ {'float32': 'float', 'float64': 'double'}.get(dtype.name, dtype.name) })"


def _check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise UnsupportedError(f"Runnel runs on the CPU, not on {device_type}")


class OrtValue:
    """An array, which it shares."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array

    @classmethod
    def ortvalue_from_numpy(
        cls, array: NDArray[Any], device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        _check_device(device_type)
        return cls(array)

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        return cls.ortvalue_from_numpy(np.zeros(shape, element_type), device_type)

    def numpy(self) -> NDArray[Any]:
        return self._array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return self._array.astype(dtype or self._array.dtype, copy=bool(copy))

    def update_inplace(self, array: NDArray[Any]) -> None:
        if (array.dtype, array.shape) != (self._array.dtype, self._array.shape):
            raise Error(
                f"{array.dtype} {array.shape} does not fit {self._array.dtype} {self._array.shape}"
            )
        self._array[...] = array

    def shape(self) -> list[int]:
        return list(self._array.shape)

    def data_type(self) -> str:
        return _type_name(self._array.dtype)

    def device_name(self) -> str:
        return "cpu"

    def is_tensor(self) -> bool:
        return True


class IOBinding:
    def __init__(self, session: "InferenceSession") -> None:
        self._inputs: dict[str, ArrayLike] = {}
        # None for an output that has no place of the caller's.
        self._places: dict[str, OrtValue | None] = {}
        self._results: list[OrtValue] = []

    def bind_cpu_input(self, name: str, arr_on_cpu: ArrayLike) -> None:
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self._inputs[name] = ortvalue.numpy()

    def bind_output(self, name: str, device_type: str = "cpu", device_id: int = 0) -> None:
        _check_device(device_type)
        self._places[name] = None

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        self._places[name] = ortvalue

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._places.clear()

    def get_outputs(self) -> list[OrtValue]:
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[NDArray[Any]]:
        return [result.numpy().copy() for result in self._results]


class InferenceSession:
    """A stateless `Model`, which is its `model`. Any number of threads may use it."""

    def __init__(
        self,
        path_or_bytes: str | bytes | os.PathLike[str],
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        self._options = options = sess_options or SessionOptions()
        self.set_providers(providers)
        if options.enable_profiling:
            warnings.warn("Runnel writes no profile; use runnel bench --profile", stacklevel=2)
        if options.optimized_model_filepath:
            warnings.warn("Runnel writes no optimised model", stacklevel=2)
        self.model = load(
            path_or_bytes,
            threads=options.intra_op_num_threads or 1,
            optimise=options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL,
        )
        self._output_names = [output.name for output in self.model.outputs]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        """With no names, gives every output in the model's order."""
        if run_options is not None and run_options.terminate:
            raise Error("the run's terminate flag is set")
        outputs = self.model.run(input_feed)
        try:
            return [outputs[name] for name in output_names or self._output_names]
        except KeyError as unknown:
            raise Error(f"there is no output {unknown}; the outputs are {list(outputs)}") from None

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(x) for x in self.run(output_names, input_dict_ort_values, run_options)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        places = iobinding._places
        if not places:
            raise Error("no output is bound")
        arrays = self.run(list(places), iobinding._inputs, run_options)
        iobinding._results = []
        for place, array in zip(places.values(), arrays, strict=True):
            if place is not None:
                place.update_inplace(array)
            iobinding._results.append(place or OrtValue(array))

    def get_inputs(self) -> list[NodeArg]:
        return [self._node_arg(info) for info in self.model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [self._node_arg(info) for info in self.model.outputs]

    def _node_arg(self, info: TensorInfo) -> NodeArg:
        given = self._options._dimensions
        shape = [given.get(n, n) if isinstance(n, str) else n for n in info.shape or ()]
        return NodeArg(info.name, _type_name(info.dtype), shape)

    def get_overridable_initializers(self) -> list[NodeArg]:
        """Weights are packed when a model is compiled, so none can be fed."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        fields: dict[str, Any] = self.model.provenance
        if "version" in fields:
            fields["version"] = int(fields["version"])
        return ModelMetadata(self.model.metadata, **fields)

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        return [CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        return {CPU: {}}

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """As in ONNX Runtime, one that is not available gets a warning, and the CPU serves."""
        for provider in providers or ():
            name = provider if isinstance(provider, str) else provider[0]
            if name != CPU:
                warnings.warn(f"{name} is not available, so Runnel uses the CPU", stacklevel=3)

    def disable_fallback(self) -> None:
        """There is only one provider."""

    enable_fallback = disable_fallback

    def end_profiling(self) -> str:
        """No file is written, so none is named."""
        return ""


def get_available_providers() -> list[str]:
    return [CPU]


get_all_providers = get_available_providers


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """Runnel logs nothing."""


set_default_logger_verbosity = set_default_logger_severity


def disable_telemetry_events() -> None:
    """Runnel has none."""
