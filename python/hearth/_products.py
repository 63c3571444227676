"""Products of arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hearth import _core
from hearth._array import A, Array
from hearth._creation import array_beside, arrays_alike
from hearth._dtypes import optional_dtype
from hearth._elementwise import stored

__all__ = ["cross", "dot", "matmul", "outer", "tensordot", "trace", "vdot", "vecdot"]


def matmul(x1: A, x2: Any, /, allow_resplit: bool = False) -> A:
    """The matrix product, with NumPy's rules for vectors and stacks.

    `allow_resplit` has no effect: the operands keep their cuts.
    """
    first, second = (x1, array_beside(x2, x1)) if isinstance(x1, Array) else arrays_alike(x1, x2)
    return _core.linalg.matmul(first, second)


def tensordot(x1: A, x2: Any, /, axes: int | tuple[Sequence[int], Sequence[int]] = 2) -> A:
    """Sums products over the last axes of `x1` and the first of `x2`, or over pairs of axes."""
    if isinstance(axes, (tuple, list)):
        return _core.linalg.tensordot(x1, array_beside(x2, x1), *axes)
    return _core.linalg.tensordot_last(x1, array_beside(x2, x1), axes)


def vecdot(x1: A, x2: Any, /, axis: int = -1, keepdims: bool = False) -> A:
    """The sum of conj(x1) * x2 along an axis."""
    sums = _core.linalg.vecdot(x1, array_beside(x2, x1), axis)
    return _core.expand_dims(sums, axis) if keepdims else sums


def vdot(x1: A, x2: Any, /) -> A:
    """`vecdot` of the flattened arrays."""
    return vecdot(*(_core.reshape(x, -1, None, None) for x in (x1, array_beside(x2, x1))))


def dot(a: A, b: Any, out: A | None = None) -> A:
    """NumPy's `dot`: for vectors and matrices, their product."""
    a, b = arrays_alike(a, b)
    if a.ndim == 0 or b.ndim == 0:
        return stored(a * b, out)
    return stored(matmul(a, b) if b.ndim <= 2 else tensordot(a, b, ([-1], [-2])), out)


def outer(x1: A, x2: Any, /, out: A | None = None, split: int | None = None) -> A:
    """x1[i] * x2[j], for two vectors. `split` names the axis to cut the result along."""
    product = _core.linalg.outer(*arrays_alike(x1, x2))
    return stored(product if split is None else product.resplit_(split), out)


def cross(x1: A, x2: Any, /, *, axis: int = -1) -> A:
    """The cross product along an axis of length 3."""
    return _core.linalg.cross(x1, array_beside(x2, x1), axis)


def trace(a: A, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> A:
    """The sum of a diagonal."""
    return _core.sum(_core.diagonal(a, offset, axis1, axis2), -1, False, optional_dtype(dtype))
