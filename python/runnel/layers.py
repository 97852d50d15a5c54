"""The layers that a Builder takes. Call one on the output of another, or list them in a Sequential.

Weights come first, in the order of Keras's `get_weights()` and of PyTorch's `parameters()`, and in
the builder's layout. Sizes are one number for every spatial axis, or one for each.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias, TypedDict

from numpy.typing import ArrayLike, DTypeLike

from runnel._runnel import BaseLayer, Builder

if TYPE_CHECKING:
    from typing_extensions import Unpack

Sizes: TypeAlias = int | Sequence[int]
Margins: TypeAlias = Sizes | Sequence[tuple[int, int]]
Padding: TypeAlias = Literal["valid", "same", "causal"] | Margins


class Csr(NamedTuple):
    """A matrix in compressed sparse rows, with the parts that SciPy's has."""

    data: ArrayLike
    indices: ArrayLike
    indptr: ArrayLike
    shape: tuple[int, int]


class _SciPySparse(Protocol):
    def tocoo(self) -> Any: ...


Matrix: TypeAlias = ArrayLike | Csr | _SciPySparse


class Sequential(Builder):
    """A builder with one input, of this shape without its batch, and these layers after it."""

    def __init__(
        self,
        shape: Sequence[int | None],
        layers: Iterable[BaseLayer] = (),
        *,
        name: str = "input",
        batch_size: int | None = 1,
        dtype: DTypeLike = "float32",
        layout: Literal["keras", "torch"] = "keras",
    ) -> None:
        super().__init__(layout)
        self.input(name, shape, batch_size=batch_size, dtype=dtype)
        for layer in layers:
            self.add(layer)


class _Layer(BaseLayer):
    _kind: str

    def __init_subclass__(cls) -> None:
        # A user's subclass stays the kind that it derives from.
        if cls.__module__ == __name__:
            cls._kind = cls.__name__

    def __init__(self, *, name: str | None = None, **settings: Any) -> None:
        super().__init__(self._kind, name, **settings)


class Activation(_Layer):
    """linear, relu, leaky_relu, sigmoid, tanh, hard_tanh, hard_sigmoid or softmax."""

    def __init__(
        self,
        function: str,
        *,
        slope: float | None = None,
        max_value: float | None = None,
        threshold: float = 0,
        name: str | None = None,
    ) -> None:
        super().__init__(
            function=function, slope=slope, max_value=max_value, threshold=threshold, name=name
        )


def ReLU(
    max_value: float | None = None,
    negative_slope: float = 0,
    threshold: float = 0,
    *,
    name: str | None = None,
) -> Activation:
    """x above the threshold, negative_slope * (x - threshold) up to it, and at most max_value."""
    return Activation(
        "relu", slope=negative_slope, max_value=max_value, threshold=threshold, name=name
    )


def LeakyReLU(negative_slope: float, *, name: str | None = None) -> Activation:
    return Activation("leaky_relu", slope=negative_slope, name=name)


class Softmax(_Layer):
    def __init__(self, axis: int = -1, *, name: str | None = None) -> None:
        super().__init__(axis=axis, name=name)


class Dense(_Layer):
    """Along the last axis, in float32 or exactly in int32."""

    def __init__(
        self,
        kernel: Matrix,
        bias: ArrayLike | None = None,
        *,
        activation: str | Activation | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(kernel=kernel, bias=bias, activation=activation, name=name)


class _ConvOptions(TypedDict, total=False):
    strides: Sizes
    dilations: Sizes
    padding: Padding
    groups: int
    output_padding: Sizes
    activation: str | Activation | None
    name: str


class _Convolution(_Layer):
    def __init__(
        self, kernel: ArrayLike, bias: ArrayLike | None = None, **options: Unpack[_ConvOptions]
    ) -> None:
        super().__init__(kernel=kernel, bias=bias, **options)


class Conv(_Convolution):
    """Over as many spatial axes as the kernel has."""


class DepthwiseConv(_Convolution):
    """Each channel has filters of its own."""


class ConvTranspose(_Convolution):
    """The gradient of Conv, which lengthens each axis by its stride."""


class BatchNorm(_Layer):
    """A gamma of None is ones, and a beta of None zeros."""

    def __init__(
        self,
        gamma: ArrayLike | None,
        beta: ArrayLike | None,
        mean: ArrayLike,
        variance: ArrayLike,
        *,
        epsilon: float | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            gamma=gamma, beta=beta, mean=mean, variance=variance, epsilon=epsilon, name=name
        )


class ZeroPadding(_Layer):
    """Along the spatial axes, or the features if there is none."""

    def __init__(self, padding: Margins = 1, *, name: str | None = None) -> None:
        super().__init__(padding=padding, name=name)


class Cropping(_Layer):
    """Along the spatial axes, or the features if there is none."""

    def __init__(self, cropping: Margins = 1, *, name: str | None = None) -> None:
        super().__init__(cropping=cropping, name=name)


class UpSampling(_Layer):
    """Repeats each element."""

    def __init__(self, size: Sizes = 2, *, name: str | None = None) -> None:
        super().__init__(size=size, name=name)


class Reshape(_Layer):
    """The shape is without the batch. One size may be -1."""

    def __init__(self, shape: Sequence[int], *, name: str | None = None) -> None:
        super().__init__(shape=shape, name=name)


class Permute(_Layer):
    """The axes after the batch, which count from 1, in their new order."""

    def __init__(self, axes: Sequence[int], *, name: str | None = None) -> None:
        super().__init__(axes=axes, name=name)


class _Plain(_Layer):
    def __init__(self, *, name: str | None = None) -> None:
        super().__init__(name=name)


class Flatten(_Plain):
    """Gives [batch, elements]."""


class GlobalMaxPool(_Plain):
    """Gives [batch, channels]."""


class GlobalAveragePool(_Plain):
    """Gives [batch, channels]."""


class GlobalSumPool(_Plain):
    """Gives [batch, channels]."""


class _Pool(_Layer):
    def __init__(
        self,
        size: Sizes = 2,
        strides: Sizes | None = None,
        padding: Padding = "valid",
        *,
        name: str | None = None,
    ) -> None:
        super().__init__(size=size, strides=strides, padding=padding, name=name)


class MaxPool(_Pool):
    """The strides are the size by default."""


class AveragePool(_Pool):
    """Padding counts towards the average in PyTorch's layout, and not in Keras's."""


class SumPool(_Pool):
    """The strides are the size by default."""


class Concatenate(_Layer):
    """Takes a list of inputs."""

    def __init__(self, axis: int = -1, *, name: str | None = None) -> None:
        super().__init__(axis=axis, name=name)


class _Merge(_Layer):
    def __init__(
        self, *, activation: str | Activation | None = None, name: str | None = None
    ) -> None:
        super().__init__(activation=activation, name=name)


class Add(_Merge):
    """Takes a list of inputs."""


class Subtract(_Merge):
    """Takes a list of two inputs."""


class Multiply(_Merge):
    """Takes a list of inputs."""


class _CellOptions(TypedDict, total=False):
    activation: str | Activation
    recurrent_activation: str | Activation
    peepholes: ArrayLike
    reset_after: bool
    update_gate: Literal["state", "candidate"]
    return_sequences: bool
    return_state: bool
    stateful: bool
    go_backwards: bool
    reverse: bool
    name: str


class Recurrent(_Layer):
    """Takes [batch, time, features]. With a kernel of None, the input is projected already."""

    def __init__(
        self,
        kernel: Matrix | None,
        recurrent_kernel: Matrix,
        bias: ArrayLike | None = None,
        recurrent_bias: ArrayLike | None = None,
        projection: Matrix | None = None,
        **options: Unpack[_CellOptions],
    ) -> None:
        super().__init__(
            kernel=kernel,
            recurrent_kernel=recurrent_kernel,
            bias=bias,
            recurrent_bias=recurrent_bias,
            projection=projection,
            **options,
        )


class SimpleRNN(Recurrent):
    """h = activation(x W + h U + b)."""


class GRU(Recurrent):
    """Called with `attention`, it is an AUGRU."""


class LSTM(Recurrent):
    """With an optional projection and peepholes."""


class Stack(_Layer):
    """Each layer takes the sequence of the one before. They share their lengths and attention."""

    def __init__(self, layers: Sequence[Recurrent], *, name: str | None = None) -> None:
        super().__init__(layers=layers, name=name)


class Bidirectional(_Layer):
    """A layer or a stack in each direction, merged after the last."""

    def __init__(
        self,
        forward: Recurrent | Stack,
        backward: Recurrent | Stack,
        *,
        merge: Literal["concat", "sum"] = "concat",
        name: str | None = None,
    ) -> None:
        super().__init__(forward=forward, backward=backward, merge=merge, name=name)


class Lambda(_Layer):
    """Calls `run` with an array for each input. A file or bundle calls it `function`, or `name`.

    The output's shape is without the batch, and None there is the first input's length on that
    axis. `per_frame` promises that it treats each frame alone, which lets it stream.
    """

    def __init__(
        self,
        run: Callable[..., ArrayLike] | None,
        output_shape: Sequence[int | None] | None = None,
        *,
        output_type: DTypeLike | None = None,
        per_frame: bool = False,
        function: str | None = None,
        name: str | None = None,
    ) -> None:
        super().__init__(
            run=run,
            output_shape=output_shape,
            output_type=output_type,
            per_frame=per_frame,
            function=function,
            name=name,
        )
