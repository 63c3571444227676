"""Rearranging elements. Unless said, a result keeps the cut of its operand."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from hearth import _core
from hearth._array import A, Array, Axes, ShapeLike
from hearth._creation import array_beside, arrays_alike
from hearth._dtypes import int64, result_type
from hearth._elementwise import stored

__all__ = [
    "broadcast_arrays",
    "broadcast_shape",
    "broadcast_shapes",
    "broadcast_to",
    "cat",
    "column_stack",
    "concat",
    "concatenate",
    "diag",
    "diagonal",
    "diff",
    "dsplit",
    "dstack",
    "expand_dims",
    "flatten",
    "flip",
    "fliplr",
    "flipud",
    "hsplit",
    "hstack",
    "matrix_transpose",
    "meshgrid",
    "moveaxis",
    "pad",
    "permute_dims",
    "ravel",
    "repeat",
    "reshape",
    "roll",
    "rot90",
    "row_stack",
    "shape",
    "split",
    "squeeze",
    "stack",
    "swapaxes",
    "take",
    "take_along_axis",
    "tile",
    "transpose",
    "tril",
    "triu",
    "unfold",
    "unstack",
    "vsplit",
    "vstack",
]


def _of_one_kind(arrays: Sequence[Any]) -> list[Any]:
    if not isinstance(arrays, (list, tuple)):
        raise TypeError(f"expected a list or tuple of arrays, got a {type(arrays).__name__}")
    return arrays_alike(*arrays)


def _positions(values: Any, x: A) -> A:
    is_empty_list = isinstance(values, (list, tuple)) and not values
    return array_beside(values, x, int64 if is_empty_list else None)


def shape(a: Array) -> tuple[int, ...]:
    """The global shape."""
    return a.shape


def permute_dims(x: A, /, axes: ShapeLike) -> A:
    """A view with the axes in this order."""
    return _core.permute_dims(x, axes)


def transpose(a: A, axes: ShapeLike | None = None) -> A:
    """`permute_dims`, by default with the axes reversed."""
    return a.T if axes is None else permute_dims(a, axes)


def swapaxes(x: A, axis1: int, axis2: int) -> A:
    """A view with two axes swapped."""
    return _core.swapaxes(x, axis1, axis2)


def matrix_transpose(x: A, /) -> A:
    """A view with the last two axes swapped."""
    return _core.matrix_transpose(x)


def moveaxis(x: A, /, source: ShapeLike, destination: ShapeLike) -> A:
    """A view in which some axes have moved, and the others keep their order."""
    return _core.moveaxis(x, source, destination)


def expand_dims(x: A, /, axis: int = 0) -> A:
    """A view with a new axis of length 1."""
    return _core.expand_dims(x, axis)


def squeeze(x: A, /, axis: Axes = None) -> A:
    """Without these axes of length 1, by default all."""
    return _core.squeeze(x, axis)


def flip(x: A, /, axis: Axes = None) -> A:
    """Reversed along these axes, by default all."""
    return _core.flip(x, axis)


def flipud(a: A) -> A:
    """Reversed along axis 0."""
    return flip(a, 0)


def fliplr(a: A) -> A:
    """Reversed along axis 1."""
    return flip(a, 1)


def rot90(m: A, k: int = 1, axes: ShapeLike = (0, 1)) -> A:
    """Quarter turns from the first of two axes towards the second."""
    return _core.rot90(m, k, axes)


def reshape(
    x: A, /, shape: ShapeLike, *more: int, copy: bool | None = None, new_split: int | None = None
) -> A:
    """The same elements in another shape, of which one extent may be -1. Collective if split."""
    return _core.reshape(x, (shape, *more) if more else shape, new_split, copy)


def ravel(a: A) -> A:
    """The elements in row order, perhaps as a view."""
    return reshape(a, -1)


def flatten(a: A, start_dim: int = 0) -> A:
    """A copy with the axes from `start_dim` on merged."""
    return reshape(a, (*a.shape[:start_dim], math.prod(a.shape[start_dim:])), copy=True)


def broadcast_to(x: A, /, shape: ShapeLike) -> A:
    """A view in a larger shape, not to be written to."""
    return _core.broadcast_to(x, shape)


def broadcast_arrays(*arrays: A) -> list[A]:
    """Views of all in their common shape."""
    return _core.broadcast_arrays(_of_one_kind(arrays))


def broadcast_shapes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    """The shape that all broadcast to."""
    return _core.broadcast_shapes(shapes)


def meshgrid(*arrays: A, indexing: str = "xy") -> list[A]:
    """Grids of coordinates, all cut like the first split vector."""
    return _core.meshgrid(_of_one_kind(arrays), indexing)


def concat(arrays: Sequence[A], /, axis: int | None = 0) -> A:
    """Joins along an axis, or flattened. The result is split like the first split operand."""
    return _core.concat(_of_one_kind(arrays), axis)


def cat(tensors: Sequence[A], dim: int = 0) -> A:
    """`concat`, as PyTorch spells it."""
    return concat(tensors, dim)


def stack(arrays: Sequence[A], /, axis: int = 0, out: A | None = None) -> A:
    """Joins along a new axis."""
    return stored(_core.stack(_of_one_kind(arrays), axis), out)


def hstack(arrays: Sequence[A], /) -> A:
    """Joins along axis 1, or vectors end to end."""
    return _core.hstack(_of_one_kind(arrays))


def vstack(arrays: Sequence[A], /) -> A:
    """Joins along axis 0, with vectors as rows."""
    return _core.vstack(_of_one_kind(arrays))


def dstack(arrays: Sequence[A], /) -> A:
    """Joins along axis 2."""
    return _core.dstack(_of_one_kind(arrays))


def column_stack(arrays: Sequence[A], /) -> A:
    """Joins along axis 1, with vectors as columns."""
    return _core.column_stack(_of_one_kind(arrays))


def split(x: A, indices_or_sections: Any, axis: int = 0) -> list[A]:
    """Views of a number of equal parts, or of the parts between some positions."""
    sections = getattr(indices_or_sections, "tolist", lambda: indices_or_sections)()
    if isinstance(sections, (list, tuple)):
        return _core.split_at(x, sections, axis)
    return _core.split_evenly(x, sections, axis)


def hsplit(x: A, indices_or_sections: Any) -> list[A]:
    """`split` along axis 1, or of a vector."""
    return split(x, indices_or_sections, 1 if x.ndim > 1 else 0)


def vsplit(x: A, indices_or_sections: Any) -> list[A]:
    """`split` along axis 0."""
    return split(x, indices_or_sections, 0)


def dsplit(x: A, indices_or_sections: Any) -> list[A]:
    """`split` along axis 2."""
    return split(x, indices_or_sections, 2)


def unstack(x: A, /, *, axis: int = 0) -> tuple[A, ...]:
    """Each entry of an axis."""
    return tuple(_core.unstack(x, axis))


def roll(x: A, /, shift: ShapeLike, axis: Axes = None) -> A:
    """Moves entries towards the end and round to the start; without an axis, in row order."""
    return _core.roll(x, shift, axis)


def tile(x: A, /, reps: ShapeLike) -> A:
    """Copies of the whole, side by side."""
    return _core.tile(x, reps)


def repeat(x: A, /, repeats: Any, axis: int | None = None) -> A:
    """Repeats each entry, by one count or by one for each."""
    if hasattr(repeats, "__len__"):
        return _core.repeat_each(x, _positions(repeats, x), axis)
    return _core.repeat_all(x, repeats, axis)


def pad(array: A, pad_width: Any, mode: str = "constant", constant_values: complex = 0) -> A:
    """Widens each axis, by one width, one pair, or a pair for each axis, as NumPy does."""
    pad_width = pad_width.tolist() if hasattr(pad_width, "tolist") else pad_width
    widths = pad_width if isinstance(pad_width, (list, tuple)) else (pad_width,)
    pairs = widths if all(isinstance(each, (list, tuple)) for each in widths) else (widths,)
    if any(len(pair) not in (1, 2) for pair in pairs):
        raise ValueError(f"pad: {pad_width} is not a width, a pair or a list of pairs")
    return _core.pad(array, [(pair[0], pair[-1]) for pair in pairs], mode, constant_values)


def unfold(a: A, axis: int, size: int, step: int = 1) -> A:
    """Windows of `size` entries, which a new last axis runs through."""
    return _core.unfold(a, axis, size, step)


def diff(x: A, /, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> A:
    """Each entry less the one before it, `n` times over."""

    def operand(end: Any) -> A | None:
        dtype = result_type(x, end) if isinstance(end, (int, float, complex)) else None
        return None if end is None else array_beside(end, x, dtype)

    return _core.diff(x, axis, n, operand(prepend), operand(append))


def tril(x: A, /, k: int = 0) -> A:
    """A copy with zeros above the diagonal that is `k` above the main one."""
    return _core.tril(x, k)


def triu(x: A, /, k: int = 0) -> A:
    """A copy with zeros below the diagonal that is `k` above the main one."""
    return _core.triu(x, k)


def diag(a: A, offset: int = 0) -> A:
    """A matrix's diagonal, or a matrix with a vector on that diagonal."""
    return _core.diag(a, offset)


def diagonal(a: A, offset: int = 0, dim1: int = 0, dim2: int = 1) -> A:
    """A view without the two axes, and with their diagonal as its last."""
    return _core.diagonal(a, offset, dim1, dim2)


def take(x: A, indices: Any, /, axis: int | None = None) -> A:
    """The entries of an axis at some positions. Without an axis, the array is flattened."""
    return _core.take(ravel(x) if axis is None else x, _positions(indices, x), axis or 0)


def take_along_axis(x: A, indices: Any, /, axis: int = -1) -> A:
    """From each line along the axis, the elements that the same line of `indices` names."""
    return _core.take_along_axis(x, _positions(indices, x), axis)


broadcast_shape = broadcast_shapes
concatenate = concat
row_stack = vstack
