"""The user's own code inside a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike, DTypeLike


@dataclass(frozen=True)
class Function:
    """An entry of the option `functions`, where a plain function is not enough.

    run: takes the inputs as arrays and the node's attributes as keywords, and returns an array or
        a tuple of them. None only declares it, for a bundle.
    outputs: takes a TensorInfo for each input and the same keywords, and returns (shape, dtype)
        for each output. By default each is like the first input.
    per_frame: promises that each frame of an output depends only on the same frame of the inputs,
        which lets it stream.
    """

    run: Callable[..., ArrayLike | tuple[ArrayLike, ...]] | None
    outputs: Callable[..., Sequence[tuple[Sequence[int], DTypeLike]]] | None = None
    per_frame: bool = False
