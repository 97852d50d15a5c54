"""ONNX's backend interface, for its conformance tests and tools. It needs the `onnx` package."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx.backend.base import Backend, BackendRep, namedtupledict

from runnel._runnel import Error, Model, UnsupportedError, load

__all__ = ["RunnelBackend", "RunnelRep", "prepare", "run_model", "run_node", "supports_device"]


class RunnelRep(BackendRep):
    """A model that is ready to run any number of times."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._output_names = [output.name for output in model.outputs]
        self._outputs = namedtupledict("Outputs", self._output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes one array, a list in the model's order, or a dict by name."""
        if not isinstance(inputs, Mapping):
            arrays = inputs if isinstance(inputs, list | tuple) else [inputs]
            names = [each.name for each in self.model.inputs]
            if len(arrays) != len(names):
                raise Error(f"the model takes {len(names)} inputs, but {len(arrays)} were given")
            inputs = dict(zip(names, arrays, strict=True))
        results = self.model.run(inputs)
        return self._outputs(*(results[name] for name in self._output_names))


class RunnelBackend(Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> RunnelRep:
        """Keyword arguments are those of `runnel.load`."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"Runnel runs on the CPU, not on {device}")
        # ONNX's test runner hands each case's tolerances to the backend too.
        options = {key: value for key, value in kwargs.items() if key not in ("rtol", "atol")}
        return RunnelRep(load(model.SerializeToString(), **options))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Sequence[tuple[np.dtype[Any], tuple[int, ...]]] | None = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        """Takes a list with an array for each input that the node names, and `opset_version`."""
        helper = onnx.helper
        names = [name for name in node.input if name]
        feed = {name: np.asarray(array) for name, array in zip(names, inputs, strict=True)}
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        opset = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], node.op_type, declared, outputs),
            opset_imports=[helper.make_opsetid("", opset)],
        )
        return cls.prepare(model, device, **kwargs).run(feed)


prepare = RunnelBackend.prepare
run_model = RunnelBackend.run_model
run_node = RunnelBackend.run_node
supports_device = RunnelBackend.supports_device
