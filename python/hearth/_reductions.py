"""Reductions and scans. One over the split axis is collective, and its result replicated."""

from __future__ import annotations

from typing import Any

from hearth import _core
from hearth._array import A, Axes
from hearth._creation import arrays_alike
from hearth._dtypes import optional_dtype
from hearth._elementwise import stored

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "array_equal",
    "count_nonzero",
    "cumprod",
    "cumproduct",
    "cumsum",
    "cumulative_prod",
    "cumulative_sum",
    "max",
    "mean",
    "min",
    "nanargmax",
    "nanargmin",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanprod",
    "nanstd",
    "nansum",
    "nanvar",
    "prod",
    "ptp",
    "std",
    "sum",
    "var",
]


def _correction(ddof: float, correction: float) -> float:
    if ddof and correction:
        raise ValueError("ddof and correction mean the same; give one")
    return ddof or correction


def sum(
    x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False, *, dtype: Any = None
) -> A:
    """The sum. Integers add up in 64 bits unless `dtype` says otherwise."""
    return stored(_core.sum(x, axis, bool(keepdims), optional_dtype(dtype)), out)


def prod(
    x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False, *, dtype: Any = None
) -> A:
    """The product."""
    return stored(_core.prod(x, axis, bool(keepdims), optional_dtype(dtype)), out)


def nansum(
    x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False, *, dtype: Any = None
) -> A:
    """The sum without NaN."""
    return stored(_core.nansum(x, axis, bool(keepdims), optional_dtype(dtype)), out)


def nanprod(
    x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False, *, dtype: Any = None
) -> A:
    """The product without NaN."""
    return stored(_core.nanprod(x, axis, bool(keepdims), optional_dtype(dtype)), out)


def min(x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False) -> A:
    """The smallest element, or NaN if there is one."""
    return stored(_core.min(x, axis, bool(keepdims)), out)


def max(x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False) -> A:
    """The largest element, or NaN if there is one."""
    return stored(_core.max(x, axis, bool(keepdims)), out)


def all(x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False) -> A:
    """Whether all elements are true."""
    return stored(_core.all(x, axis, bool(keepdims)), out)


def any(x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False) -> A:
    """Whether an element is true."""
    return stored(_core.any(x, axis, bool(keepdims)), out)


def nanmin(x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False) -> A:
    """The smallest element that is not NaN."""
    return stored(_core.nanmin(x, axis, bool(keepdims)), out)


def nanmax(x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False) -> A:
    """The largest element that is not NaN."""
    return stored(_core.nanmax(x, axis, bool(keepdims)), out)


def mean(x: A, /, axis: Axes = None, keepdims: bool = False) -> A:
    """The mean."""
    return _core.mean(x, axis, bool(keepdims))


def nanmean(x: A, /, axis: Axes = None, keepdims: bool = False) -> A:
    """The mean without NaN."""
    return _core.nanmean(x, axis, bool(keepdims))


def count_nonzero(x: A, /, axis: Axes = None, keepdims: bool = False) -> A:
    """The number of elements that are not 0."""
    return _core.count_nonzero(x, axis, bool(keepdims))


def var(
    x: A, /, axis: Axes = None, ddof: float = 0, *, correction: float = 0.0, keepdims: bool = False
) -> A:
    """The variance. The divisor is the count less `correction`, or `ddof`."""
    return _core.var(x, axis, bool(keepdims), _correction(ddof, correction))


def std(
    x: A, /, axis: Axes = None, ddof: float = 0, *, correction: float = 0.0, keepdims: bool = False
) -> A:
    """The root of `var`."""
    return _core.std(x, axis, bool(keepdims), _correction(ddof, correction))


def nanvar(
    x: A, /, axis: Axes = None, ddof: float = 0, *, correction: float = 0.0, keepdims: bool = False
) -> A:
    """`var` without NaN."""
    return _core.nanvar(x, axis, bool(keepdims), _correction(ddof, correction))


def nanstd(
    x: A, /, axis: Axes = None, ddof: float = 0, *, correction: float = 0.0, keepdims: bool = False
) -> A:
    """`std` without NaN."""
    return _core.nanstd(x, axis, bool(keepdims), _correction(ddof, correction))


def argmin(x: A, /, axis: int | None = None, out: A | None = None, keepdims: bool = False) -> A:
    """The first position of the smallest element; without an axis, in row order."""
    return stored(_core.argmin(x, axis, bool(keepdims)), out)


def argmax(x: A, /, axis: int | None = None, out: A | None = None, keepdims: bool = False) -> A:
    """The first position of the largest element; without an axis, in row order."""
    return stored(_core.argmax(x, axis, bool(keepdims)), out)


def nanargmin(x: A, /, axis: int | None = None, out: A | None = None, keepdims: bool = False) -> A:
    """`argmin` without NaN."""
    return stored(_core.nanargmin(x, axis, bool(keepdims)), out)


def nanargmax(x: A, /, axis: int | None = None, out: A | None = None, keepdims: bool = False) -> A:
    """`argmax` without NaN."""
    return stored(_core.nanargmax(x, axis, bool(keepdims)), out)


def cumulative_sum(
    x: A, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> A:
    """Running sums along an axis, which a vector need not name."""
    return _core.cumulative_sum(x, axis, optional_dtype(dtype), include_initial)


def cumulative_prod(
    x: A, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> A:
    """Running products along an axis, which a vector need not name."""
    return _core.cumulative_prod(x, axis, optional_dtype(dtype), include_initial)


def cumsum(a: A, axis: int | None = None, dtype: Any = None, out: A | None = None) -> A:
    """`cumulative_sum`, which without an axis flattens the array."""
    flat = _core.reshape(a, -1, None, None) if axis is None else a
    return stored(cumulative_sum(flat, axis=axis, dtype=dtype), out)


def cumprod(a: A, axis: int | None = None, dtype: Any = None, out: A | None = None) -> A:
    """`cumulative_prod`, which without an axis flattens the array."""
    flat = _core.reshape(a, -1, None, None) if axis is None else a
    return stored(cumulative_prod(flat, axis=axis, dtype=dtype), out)


def ptp(x: A, /, axis: Axes = None, out: A | None = None, keepdims: bool = False) -> A:
    """The largest element less the smallest."""
    return stored(max(x, axis, None, keepdims) - min(x, axis, None, keepdims), out)


def array_equal(x: Any, y: Any, /) -> bool:
    """Whether the shapes and all elements are the same, which Heat calls `equal`."""
    return _core.array_equal(*arrays_alike(x, y))


cumproduct = cumprod
