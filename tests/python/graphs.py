"""Small ONNX models built in memory, and ONNX Runtime's opinion of them."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from bench.cases import mismatches

TOLERANCE = 1e-4


class Graph:
    """Values are names. An array among a node's inputs becomes a weight."""

    def __init__(self, seed=0, opset=18):
        self.rng = np.random.default_rng(seed)
        self.opset = opset
        self.proto = onnx.GraphProto(name="test")
        self.feed = {}

    def random(self, *shape, scale=1.0):
        return np.asarray(scale * self.rng.standard_normal(shape), np.float32)

    def input(self, name, value, shape=None):
        """`value` goes into `feed`, and gives the type and, by default, the declared shape."""
        element_type = helper.np_dtype_to_tensor_dtype(value.dtype)
        shape = value.shape if shape is None else shape
        self.proto.input.append(helper.make_tensor_value_info(name, element_type, shape))
        self.feed[name] = value
        return name

    def node(self, op, *inputs, outputs=None, **attributes):
        """Returns the output's name, or a list of names if `outputs` is one."""
        name = f"{op}_{len(self.proto.node)}"
        results = outputs or name
        names = [results] if isinstance(results, str) else results
        sources = [self._name_of(value) for value in inputs]
        self.proto.node.append(helper.make_node(op, sources, names, name, **attributes))
        return results

    def _name_of(self, value):
        if value is None or isinstance(value, str):
            return value or ""
        name = f"weight_{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def model(self, *outputs, **metadata):
        """The serialised model, with the outputs' types and shapes inferred."""
        model = self._inferred(outputs)
        helper.set_model_props(model, metadata)
        return model.SerializeToString()

    def shape(self, value):
        if value in self.feed:
            return list(self.feed[value].shape)
        (output,) = self._inferred([value]).graph.output
        return [dimension.dim_value for dimension in output.type.tensor_type.shape.dim]

    def _inferred(self, outputs):
        opsets = [helper.make_opsetid("", self.opset)]
        model = helper.make_model(self.proto, opset_imports=opsets, ir_version=9)
        model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in outputs)
        model = onnx.shape_inference.infer_shapes(model)
        del model.graph.value_info[:]
        return model


def reference_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda feed: dict(zip(names, session.run(names, feed), strict=True))


def reference(model, feed):
    return reference_session(model)(feed)


def assert_matches(actual, expected, context=""):
    reasons = mismatches(actual, expected, TOLERANCE)
    assert not reasons, f"{'; '.join(reasons)}\n{context}"


def accumulator(shape=("batch", 3)):
    """sum_out = sum + x, and y = gain * sum_out."""
    graph = Graph()
    graph.input("x", graph.random(1), shape)
    graph.input("sum", graph.random(1), shape)
    graph.input("gain", graph.random())
    graph.node("Add", "sum", "x", outputs="sum_out")
    graph.node("Mul", "sum_out", "gain", outputs="y")
    return graph.model("y", "sum_out", job="adds up")


def identity(value, shape=None, output="y"):
    """y = x, with the type and shape of `value`."""
    graph = Graph()
    return graph.model(graph.node("Identity", graph.input("x", value, shape), outputs=output))
