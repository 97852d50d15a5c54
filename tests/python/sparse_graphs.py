"""Pruned weights, and models that hold them sparse."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


def pruned(*shape, density=0.1, block=(1, 1), dtype=np.float32, seed=0):
    """Random weights that are kept in blocks over the last two axes."""
    rng = np.random.default_rng([seed, *shape])
    grid = (*shape[:-2], *(-(-size // each) for size, each in zip(shape[-2:], block, strict=True)))
    kept = np.kron(rng.random(grid) < density, np.ones(block, bool))[..., : shape[-2], : shape[-1]]
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True) * kept
    return (rng.standard_normal(shape) * 0.3 * kept).astype(dtype)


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
