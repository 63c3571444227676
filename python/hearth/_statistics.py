"""Order statistics, moments, histograms and convolution."""

from __future__ import annotations

from typing import Any

from hearth import _core
from hearth._array import A, Axes
from hearth._creation import array_beside
from hearth._elementwise import stored

__all__ = [
    "average",
    "bincount",
    "bucketize",
    "convolve",
    "convolve2d",
    "corrcoef",
    "cov",
    "digitize",
    "histc",
    "histogram",
    "kurtosis",
    "median",
    "nanmedian",
    "nanpercentile",
    "nanquantile",
    "percentile",
    "quantile",
    "skew",
]


def _optional(values: Any, x: A) -> A | None:
    return None if values is None else array_beside(values, x)


def _at_levels(function: Any, x: A, q: Any, axis: Axes, keepdims: bool, method: str) -> A:
    levels = q.tolist() if hasattr(q, "tolist") else q
    if isinstance(levels, (list, tuple)):
        return function(x, levels, axis, bool(keepdims), method)
    return function(x, [levels], axis, bool(keepdims), method)[0]


def median(
    x: A,
    /,
    axis: Axes = None,
    keepdims: bool = False,
    sketched: bool = False,
    sketch_size: float = 1.0,
) -> A:
    """The median. It is always exact, so `sketched` and `sketch_size` have no effect."""
    return _core.median(x, axis, bool(keepdims))


def nanmedian(x: A, /, axis: Axes = None, keepdims: bool = False) -> A:
    """The median without NaN."""
    return _core.nanmedian(x, axis, bool(keepdims))


def quantile(
    x: A,
    /,
    q: Any,
    axis: Axes = None,
    out: A | None = None,
    method: str = "linear",
    keepdims: bool = False,
    *,
    interpolation: str | None = None,
) -> A:
    """Exact quantiles at levels from 0 to 1. A list of levels gives a new first axis."""
    return stored(_at_levels(_core.quantile, x, q, axis, keepdims, interpolation or method), out)


def nanquantile(
    x: A,
    /,
    q: Any,
    axis: Axes = None,
    out: A | None = None,
    method: str = "linear",
    keepdims: bool = False,
    *,
    interpolation: str | None = None,
) -> A:
    """`quantile` without NaN."""
    return stored(_at_levels(_core.nanquantile, x, q, axis, keepdims, interpolation or method), out)


def percentile(
    x: A,
    /,
    q: Any,
    axis: Axes = None,
    out: A | None = None,
    method: str = "linear",
    keepdims: bool = False,
    *,
    interpolation: str | None = None,
    sketched: bool = False,
    sketch_size: float = 1.0,
) -> A:
    """`quantile` at levels from 0 to 100. `sketched` and `sketch_size` have no effect."""
    return stored(_at_levels(_core.percentile, x, q, axis, keepdims, interpolation or method), out)


def nanpercentile(
    x: A,
    /,
    q: Any,
    axis: Axes = None,
    out: A | None = None,
    method: str = "linear",
    keepdims: bool = False,
    *,
    interpolation: str | None = None,
) -> A:
    """`percentile` without NaN."""
    return stored(
        _at_levels(_core.nanpercentile, x, q, axis, keepdims, interpolation or method), out
    )


def average(x: A, /, axis: Axes = None, weights: Any = None, *, keepdims: bool = False) -> A:
    """The mean, with weights in the shape of `x` or of the reduced axes."""
    if weights is None:
        return _core.mean(x, axis, keepdims)
    return _core.average(x, array_beside(weights, x), axis, keepdims)


def skew(x: A, /, axis: Axes = None, unbiased: bool = True, *, keepdims: bool = False) -> A:
    """The skewness."""
    return _core.skew(x, axis, keepdims, unbiased)


def kurtosis(
    x: A,
    /,
    axis: Axes = None,
    unbiased: bool = True,
    Fischer: bool = True,
    *,
    keepdims: bool = False,
) -> A:
    """The kurtosis. `Fischer`, in Heat's spelling, subtracts 3."""
    return _core.kurtosis(x, axis, keepdims, unbiased, Fischer)


def cov(
    m: A, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: float | None = None
) -> A:
    """The covariance matrix of the variables in the rows, or in the columns."""
    return _core.cov(m, _optional(y, m), rowvar, bias, ddof)


def corrcoef(x: A, y: Any = None, rowvar: bool = True) -> A:
    """Pearson's correlation matrix."""
    return _core.corrcoef(x, _optional(y, x), rowvar)


def histogram(
    a: A,
    bins: Any = 10,
    range: tuple[float, float] | None = None,
    *,
    weights: Any = None,
    density: bool = False,
) -> tuple[A, A]:
    """The counts and the edges of a number of equal bins, or of bins with the given edges."""
    count, edges = (0, array_beside(bins, a)) if hasattr(bins, "__len__") else (bins, None)
    return tuple(_core.histogram(a, count, edges, range, _optional(weights, a), bool(density)))


def histc(input: A, bins: int = 100, min: float = 0, max: float = 0, out: A | None = None) -> A:
    """The counts of `histogram`, in the dtype of the input. Equal bounds mean its range."""
    counts = histogram(input, bins, None if min == max else (min, max))[0]
    return stored(counts.astype(input.dtype), out)


def bincount(x: A, /, weights: Any = None, minlength: int = 0) -> A:
    """How often each of 0, 1, 2 ... occurs."""
    return _core.bincount(x, _optional(weights, x), minlength)


def digitize(x: A, bins: Any, right: bool = False) -> A:
    """The bin of each element, where bin i ends at `bins[i]`."""
    return _core.digitize(x, array_beside(bins, x), right)


def bucketize(
    input: A, boundaries: Any, out_int32: bool = False, right: bool = False, out: A | None = None
) -> A:
    """PyTorch's form of `digitize`, in which `right` has the opposite sense."""
    bins = digitize(input, boundaries, not right)
    return stored(bins.astype("int32") if out_int32 else bins, out)


def _thinned(x: A, *steps: int) -> A:
    if any(step < 1 for step in steps):
        raise ValueError(f"a stride must be positive, got {steps}")
    if all(step == 1 for step in steps):
        return x
    return x[(..., *(slice(None, None, step) for step in steps))].copy()


def convolve(a: A, v: Any, mode: str = "full", stride: int = 1) -> A:
    """The convolution along the last axis, of which every `stride`th entry is kept."""
    return _thinned(_core.convolve(a, array_beside(v, a), mode), stride)


def convolve2d(a: A, v: Any, mode: str = "full", stride: tuple[int, int] = (1, 1)) -> A:
    """The convolution along the last two axes, with a stride for each."""
    return _thinned(_core.convolve2d(a, array_beside(v, a), mode), *stride)
