"""Sorting, searching and sets."""

from __future__ import annotations

from typing import Any, NamedTuple

from hearth import _core
from hearth._array import A, Array
from hearth._creation import array_beside, arrays_alike

__all__ = [
    "argsort",
    "isin",
    "nonzero",
    "searchsorted",
    "sort",
    "topk",
    "unique",
    "unique_all",
    "unique_counts",
    "unique_inverse",
    "unique_values",
]


class TopK(NamedTuple):
    values: Any
    indices: Any


class UniqueAll(NamedTuple):
    values: Any
    indices: Any
    inverse_indices: Any
    counts: Any


class UniqueCounts(NamedTuple):
    values: Any
    counts: Any


class UniqueInverse(NamedTuple):
    values: Any
    inverse_indices: Any


def sort(
    x: A,
    /,
    axis: int = -1,
    descending: bool = False,
    *,
    stable: bool = True,
    return_sort_indices: bool = False,
) -> Any:
    """A sorted copy, with NaN as the largest, and if asked `argsort` too. It is always stable."""
    values = _core.sort(x, axis, descending)
    return (values, argsort(x, axis, descending)) if return_sort_indices else values


def argsort(x: A, /, axis: int = -1, descending: bool = False, *, stable: bool = True) -> A:
    """The positions that sort `x`. Equal elements always keep their order."""
    return _core.argsort(x, axis, descending)


def topk(a: Array, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> TopK:
    """The first `k` of each sorted line, and their positions. `sorted` has no effect."""
    return TopK(*_core.topk(a, k, dim, largest))


def unique_values(x: A, /) -> A:
    """The distinct elements, sorted. Every NaN is one."""
    return _core.unique_values(x)


def unique_counts(x: Array, /) -> UniqueCounts:
    """The distinct elements, and how often each occurs."""
    return UniqueCounts(*_core.unique_counts(x))


def unique_inverse(x: Array, /) -> UniqueInverse:
    """The distinct elements, and which of them each element of `x` is."""
    return UniqueInverse(*_core.unique_inverse(x))


def unique_all(x: Array, /) -> UniqueAll:
    """The distinct elements, where each first occurs, the inverse and the counts."""
    return UniqueAll(*_core.unique_all(x))


def unique(a: Array, sorted: bool = True, return_inverse: bool = False) -> Any:
    """`unique_values`, or with `return_inverse` `unique_inverse`. It always sorts."""
    return unique_inverse(a) if return_inverse else unique_values(a)


def searchsorted(x1: A, x2: Any, /, *, side: str = "left", sorter: A | None = None) -> A:
    """Where each of `x2` would go in the ascending vector `x1`."""
    return _core.searchsorted(x1, array_beside(x2, x1), side, sorter)


def isin(x1: Any, x2: Any, /, *, invert: bool = False) -> Any:
    """Whether each element of `x1` is among those of `x2`."""
    return _core.isin(*arrays_alike(x1, x2), invert)


def nonzero(x: A, /) -> tuple[A, ...]:
    """For each axis, the indices of the elements that are not 0."""
    return tuple(_core.nonzero(x))
