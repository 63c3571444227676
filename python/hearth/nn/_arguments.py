"""What functions and layers do alike with their arguments."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

from hearth._tensor import Tensor

Size = int | Sequence[int]


def refuse(op: str, **given: Any) -> None:
    """Raises if one of these arguments, which PyTorch has and Hearth lacks, is set."""
    for name, value in given.items():
        if value is not None and value is not False:
            raise ValueError(f"{op}: {name} is not supported")


def count(name: str, value: Any, least: int = 0) -> int:
    """`value`, if it is an integer of at least `least`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an int, not a {type(value).__name__}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return operator.index(value)


def for_each_axis(name: str, size: Any, axes: int, least: int = 0) -> tuple[int, ...]:
    """One number, or one for each axis, as the latter."""
    sizes = tuple(size) if isinstance(size, (tuple, list)) else (size,)
    if len(sizes) not in (1, axes):
        raise ValueError(f"{name} is {size}; give one number, or {axes}")
    return tuple(count(name, entry, least) for entry in sizes) * (axes // len(sizes))


def probability(name: str, value: Any) -> float:
    """`value`, if it is a number from 0 to 1."""
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a float, not a {type(value).__name__}")
    if not 0 <= value <= 1:
        raise ValueError(f"{name} must be from 0 to 1, not {value}")
    return float(value)


def tensors_of(parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    """One tensor or several, as a list."""
    listed = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    for x in listed:
        if not isinstance(x, Tensor):
            raise TypeError(f"parameters must be Tensors, and one is a {type(x).__name__}")
    return listed


def same_padding(kernel: Sequence[int], stride: Size, dilation: Size) -> list[int]:
    """The widths for `pad` with which a convolution keeps the size."""
    if set(for_each_axis("stride", stride, len(kernel))) != {1}:
        raise ValueError(f'padding="same" needs a stride of 1, not {stride}')
    spacings = for_each_axis("dilation", dilation, len(kernel), 1)
    totals = [spacing * (size - 1) for spacing, size in zip(spacings, kernel, strict=True)]
    return [width for total in reversed(totals) for width in (total // 2, total - total // 2)]
