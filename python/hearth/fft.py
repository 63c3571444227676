"""The standard's fft extension. A transform along the split axis is collective."""

from __future__ import annotations

from typing import Any

from hearth import _core
from hearth._array import A, Axes
from hearth._creation import layout
from hearth._dndarray import DNDarray

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "hfft2",
    "hfftn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]


def fft(x: A, /, n: int | None = None, axis: int = -1, norm: str | None = "backward") -> A:
    """The discrete Fourier transform of `n` points, to which `x` is cut or padded."""
    return _core.fft.fft(x, n, axis, norm or "backward")


def fftn(x: A, /, s: Axes = None, axes: Axes = None, norm: str | None = "backward") -> A:
    """`fft` over several axes: by default the last `len(s)`, or all."""
    return _core.fft.fftn(x, s, axes, norm or "backward")


def fft2(x: A, /, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = "backward") -> A:
    """`fftn` over the last two axes."""
    return fftn(x, s, axes, norm)


def ifft(x: A, /, n: int | None = None, axis: int = -1, norm: str | None = "backward") -> A:
    """The inverse of `fft`."""
    return _core.fft.ifft(x, n, axis, norm or "backward")


def ifftn(x: A, /, s: Axes = None, axes: Axes = None, norm: str | None = "backward") -> A:
    """`ifft` over several axes: by default the last `len(s)`, or all."""
    return _core.fft.ifftn(x, s, axes, norm or "backward")


def ifft2(x: A, /, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = "backward") -> A:
    """`ifftn` over the last two axes."""
    return ifftn(x, s, axes, norm)


def rfft(x: A, /, n: int | None = None, axis: int = -1, norm: str | None = "backward") -> A:
    """The first n // 2 + 1 terms of the `fft` of a real array."""
    return _core.fft.rfft(x, n, axis, norm or "backward")


def rfftn(x: A, /, s: Axes = None, axes: Axes = None, norm: str | None = "backward") -> A:
    """`rfft` over several axes: by default the last `len(s)`, or all."""
    return _core.fft.rfftn(x, s, axes, norm or "backward")


def rfft2(x: A, /, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = "backward") -> A:
    """`rfftn` over the last two axes."""
    return rfftn(x, s, axes, norm)


def irfft(x: A, /, n: int | None = None, axis: int = -1, norm: str | None = "backward") -> A:
    """The inverse of `rfft`, by default to an even number of points."""
    return _core.fft.irfft(x, n, axis, norm or "backward")


def irfftn(x: A, /, s: Axes = None, axes: Axes = None, norm: str | None = "backward") -> A:
    """`irfft` over several axes: by default the last `len(s)`, or all."""
    return _core.fft.irfftn(x, s, axes, norm or "backward")


def irfft2(x: A, /, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = "backward") -> A:
    """`irfftn` over the last two axes."""
    return irfftn(x, s, axes, norm)


def hfft(x: A, /, n: int | None = None, axis: int = -1, norm: str | None = "backward") -> A:
    """The real `fft` of a Hermitian signal, from its first half."""
    return _core.fft.hfft(x, n, axis, norm or "backward")


def hfftn(x: A, /, s: Axes = None, axes: Axes = None, norm: str | None = "backward") -> A:
    """`hfft` over several axes: by default the last `len(s)`, or all."""
    return _core.fft.hfftn(x, s, axes, norm or "backward")


def hfft2(x: A, /, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = "backward") -> A:
    """`hfftn` over the last two axes."""
    return hfftn(x, s, axes, norm)


def ihfft(x: A, /, n: int | None = None, axis: int = -1, norm: str | None = "backward") -> A:
    """The inverse of `hfft`."""
    return _core.fft.ihfft(x, n, axis, norm or "backward")


def ihfftn(x: A, /, s: Axes = None, axes: Axes = None, norm: str | None = "backward") -> A:
    """`ihfft` over several axes: by default the last `len(s)`, or all."""
    return _core.fft.ihfftn(x, s, axes, norm or "backward")


def ihfft2(x: A, /, s: Axes = None, axes: Axes = (-2, -1), norm: str | None = "backward") -> A:
    """`ihfftn` over the last two axes."""
    return ihfftn(x, s, axes, norm)


def _frequencies(function: Any, n: int, d: float, options: dict[str, Any]) -> DNDarray:
    del options["is_split"]
    return function(n, options | {"d": d})


def fftfreq(
    n: int,
    /,
    d: float = 1.0,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """The frequency of each term of `fft`, for samples that are `d` apart."""
    return _frequencies(_core.fft.fftfreq, n, d, layout(dtype, split, device, comm))


def rfftfreq(
    n: int,
    /,
    d: float = 1.0,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """The frequency of each term of `rfft`."""
    return _frequencies(_core.fft.rfftfreq, n, d, layout(dtype, split, device, comm))


def fftshift(x: A, /, axes: Axes = None) -> A:
    """Moves the term of frequency 0 to the middle."""
    return _core.fft.fftshift(x, axes)


def ifftshift(x: A, /, axes: Axes = None) -> A:
    """The inverse of `fftshift`."""
    return _core.fft.ifftshift(x, axes)
