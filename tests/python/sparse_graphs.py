"""Models that hold their weights sparse."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def listed(name, values, indices, shape):
    values, indices = numpy_helper.from_array(values, name), numpy_helper.from_array(indices)
    return helper.make_sparse_tensor(values, indices, shape)


def sparse_tensor(name, dense, coordinates=False):
    indices = np.argwhere(dense) if coordinates else np.flatnonzero(dense)
    return listed(name, dense[dense != 0], indices, dense.shape)


def given_sparse(proto, *names, coordinates=False):
    """A copy in which these initializers are sparse."""
    result = onnx.load_from_string(proto.SerializeToString())
    for each in [each for each in result.graph.initializer if each.name in names]:
        dense = numpy_helper.to_array(each)
        result.graph.sparse_initializer.append(sparse_tensor(each.name, dense, coordinates))
        result.graph.initializer.remove(each)
    return result
