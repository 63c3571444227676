"""Pooling. By default the stride is the kernel's size."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hearth import _core
from hearth._tensor import Tensor
from hearth.nn._arguments import Size

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
]

_native = _core.functional
_OutputSize = int | Sequence[int | None]


def _keeping(input: Tensor, size: _OutputSize) -> Any:
    """None stands for the input's extent."""
    if not isinstance(size, (tuple, list)) or None not in size:
        return size
    return [input.shape[axis] if n is None else n for axis, n in enumerate(size, -len(size))]


def max_pool1d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value in each window of [N, C, L] or [C, L]."""
    return _native.max_pool1d(input, kernel_size, stride, padding, dilation, ceil_mode)


def max_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value in each window of [N, C, H, W] or [C, H, W]."""
    return _native.max_pool2d(input, kernel_size, stride, padding, dilation, ceil_mode)


def max_pool3d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    dilation: Size = 1,
    ceil_mode: bool = False,
) -> Tensor:
    """The largest value in each window of [N, C, D, H, W] or [C, D, H, W]."""
    return _native.max_pool3d(input, kernel_size, stride, padding, dilation, ceil_mode)


def avg_pool1d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of [N, C, L] or [C, L]."""
    return _native.avg_pool1d(input, kernel_size, stride, padding, ceil_mode, count_include_pad)


def avg_pool2d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of [N, C, H, W] or [C, H, W]."""
    return _native.avg_pool2d(input, kernel_size, stride, padding, ceil_mode, count_include_pad)


def avg_pool3d(
    input: Tensor,
    kernel_size: Size,
    stride: Size | None = None,
    padding: Size = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window of [N, C, D, H, W] or [C, D, H, W]."""
    return _native.avg_pool3d(input, kernel_size, stride, padding, ceil_mode, count_include_pad)


def adaptive_max_pool1d(input: Tensor, output_size: _OutputSize) -> Tensor:
    """`max_pool1d` with the windows that give this size."""
    return _native.adaptive_max_pool1d(input, _keeping(input, output_size))


def adaptive_max_pool2d(input: Tensor, output_size: _OutputSize) -> Tensor:
    """`max_pool2d` with the windows that give this size."""
    return _native.adaptive_max_pool2d(input, _keeping(input, output_size))


def adaptive_max_pool3d(input: Tensor, output_size: _OutputSize) -> Tensor:
    """`max_pool3d` with the windows that give this size."""
    return _native.adaptive_max_pool3d(input, _keeping(input, output_size))


def adaptive_avg_pool1d(input: Tensor, output_size: _OutputSize) -> Tensor:
    """`avg_pool1d` with the windows that give this size."""
    return _native.adaptive_avg_pool1d(input, _keeping(input, output_size))


def adaptive_avg_pool2d(input: Tensor, output_size: _OutputSize) -> Tensor:
    """`avg_pool2d` with the windows that give this size."""
    return _native.adaptive_avg_pool2d(input, _keeping(input, output_size))


def adaptive_avg_pool3d(input: Tensor, output_size: _OutputSize) -> Tensor:
    """`avg_pool3d` with the windows that give this size."""
    return _native.adaptive_avg_pool3d(input, _keeping(input, output_size))
