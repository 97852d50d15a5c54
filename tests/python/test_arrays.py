"""What Python may pass as a tensor, through both Model.run and Stream.step."""

import sys
from types import MappingProxyType

import numpy as np
import pytest

import runnel
from graphs import identity

MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)
TYPES = ["float16", "float32", "float64", "bool"]
TYPES += [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]


@pytest.fixture(params=["run", "step"])
def echo(request):
    """Makes the call of a model whose one input is like the given array."""

    def make(like):
        model = runnel.load(identity(np.asarray(like)))
        return model.run if request.param == "run" else model.stream().step

    return make


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "value",
    [
        np.asfortranarray(MATRIX),
        MATRIX.repeat(2, axis=1)[:, ::2],
        MATRIX[::-1].copy()[::-1],
        MATRIX.astype(">f4"),
        MATRIX.astype(np.float64),
        np.asfortranarray(MATRIX.astype(">f8")),
        unaligned(MATRIX),
        np.ma.masked_array(MATRIX),
        memoryview(MATRIX),
        MATRIX.tolist(),
        ((0, 1, 2), (3, 4, 5)),
        list(MATRIX),
    ],
)
def test_any_form_of_a_float_matrix(echo, value):
    np.testing.assert_array_equal(echo(MATRIX)({"x": value})["y"], MATRIX, strict=True)


@pytest.mark.parametrize("dtype", TYPES)
def test_each_type(echo, dtype):
    value = MATRIX.astype(dtype)
    np.testing.assert_array_equal(echo(value)({"x": value})["y"], value, strict=True)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (np.float32(1.5), np.float32(1.5)),
        (np.float64(1.5), np.float32(1.5)),
        (1.5, np.float32(1.5)),
        (3, np.float32(3)),
        (16000, np.int64(16000)),
        (np.longlong(7), np.int64(7)),
        (200, np.uint8(200)),
        (True, np.True_),
        ([1, -2], np.array([1, -2], np.int32)),
    ],
)
def test_numbers_take_the_inputs_type(echo, value, expected):
    np.testing.assert_array_equal(echo(expected)({"x": value})["y"], expected, strict=True)


@pytest.mark.parametrize(
    ("like", "value", "cause"),
    [
        (MATRIX, MATRIX.astype(np.int32), "int32"),
        (MATRIX, MATRIX.astype(np.float16), "float16"),
        (MATRIX, MATRIX.astype(np.complex64), "complex64"),
        (MATRIX, MATRIX.T, r"\[3, 2\]"),
        (MATRIX, MATRIX.ravel(), r"\[6\]"),
        (MATRIX, [[1, 2, 3], [4]], "list"),
        (MATRIX, "text", "numbers"),
        (MATRIX, None, "numbers"),
        (np.int32(0), np.int64(1), "int64"),
        (np.int64(0), 1.5, "cannot hold"),
        (np.uint8(0), 256, "cannot hold"),
        (np.uint64(0), -1, "cannot hold"),
    ],
)
def test_a_wrong_value_is_refused_with_the_cause(echo, like, value, cause):
    with pytest.raises(runnel.Error, match=f'"x".*{cause}'):
        echo(like)({"x": value})


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({}, '"x" is missing'),
        ({"z": MATRIX}, 'no input "z".*"x"'),
        ({"x": MATRIX, "z": MATRIX}, 'no input "z"'),
        ({0: MATRIX}, 'no input "0"'),
        ([MATRIX], "dict"),
        (None, "dict"),
    ],
)
def test_wrong_names_are_refused(echo, inputs, cause):
    with pytest.raises(runnel.Error, match=cause):
        echo(MATRIX)(inputs)


def test_any_mapping_serves(echo):
    np.testing.assert_array_equal(echo(MATRIX)(MappingProxyType({"x": MATRIX}))["y"], MATRIX)


def test_an_empty_tensor(echo):
    empty = np.zeros((0, 3), np.float32)
    np.testing.assert_array_equal(echo(empty)({"x": empty})["y"], empty, strict=True)


def test_results_belong_to_the_caller(echo):
    call = echo(MATRIX)
    first = call({"x": MATRIX})["y"]
    call({"x": -MATRIX})
    np.testing.assert_array_equal(first, MATRIX)
    assert first.flags.owndata
    assert first.flags.writeable


def test_a_call_keeps_no_reference(echo):
    call, value = echo(MATRIX), MATRIX.copy()
    before = sys.getrefcount(value)
    result = call({"x": value})["y"]
    assert sys.getrefcount(value) == sys.getrefcount(result) == before
