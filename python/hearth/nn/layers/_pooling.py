"""Pooling."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import ClassVar

from hearth._tensor import Tensor
from hearth.nn import functional as F
from hearth.nn._arguments import Size, refuse
from hearth.nn.layers._base import Layer

__all__ = [
    "AdaptiveAvgPool1d",
    "AdaptiveAvgPool2d",
    "AdaptiveAvgPool3d",
    "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d",
    "AdaptiveMaxPool3d",
    "AvgPool1d",
    "AvgPool2d",
    "AvgPool3d",
    "MaxPool1d",
    "MaxPool2d",
    "MaxPool3d",
]


class _MaxPool(Layer):
    _pool: ClassVar[Callable[..., Tensor]]

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        dilation: Size = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        refuse(type(self).__name__, return_indices=return_indices)
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.dilation = dilation
        self.ceil_mode = ceil_mode

    def forward(self, input: Tensor) -> Tensor:
        return type(self)._pool(
            input, self.kernel_size, self.stride, self.padding, self.dilation, self.ceil_mode
        )


class _AvgPool(Layer):
    _pool: ClassVar[Callable[..., Tensor]]

    def __init__(
        self,
        kernel_size: Size,
        stride: Size | None = None,
        padding: Size = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding
        self.ceil_mode = ceil_mode
        self.count_include_pad = count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        return type(self)._pool(
            input,
            self.kernel_size,
            self.stride,
            self.padding,
            self.ceil_mode,
            self.count_include_pad,
        )


class _AdaptivePool(Layer):
    _pool: ClassVar[Callable[..., Tensor]]

    def __init__(self, output_size: int | Sequence[int | None]) -> None:
        super().__init__()
        self.output_size = output_size

    def forward(self, input: Tensor) -> Tensor:
        return type(self)._pool(input, self.output_size)


class MaxPool1d(_MaxPool):
    """`functional.max_pool1d`."""

    _pool = F.max_pool1d


class MaxPool2d(_MaxPool):
    """`functional.max_pool2d`."""

    _pool = F.max_pool2d


class MaxPool3d(_MaxPool):
    """`functional.max_pool3d`."""

    _pool = F.max_pool3d


class AvgPool1d(_AvgPool):
    """`functional.avg_pool1d`."""

    _pool = F.avg_pool1d


class AvgPool2d(_AvgPool):
    """`functional.avg_pool2d`."""

    _pool = F.avg_pool2d


class AvgPool3d(_AvgPool):
    """`functional.avg_pool3d`."""

    _pool = F.avg_pool3d


class AdaptiveMaxPool1d(_AdaptivePool):
    """`functional.adaptive_max_pool1d`."""

    _pool = F.adaptive_max_pool1d


class AdaptiveMaxPool2d(_AdaptivePool):
    """`functional.adaptive_max_pool2d`."""

    _pool = F.adaptive_max_pool2d


class AdaptiveMaxPool3d(_AdaptivePool):
    """`functional.adaptive_max_pool3d`."""

    _pool = F.adaptive_max_pool3d


class AdaptiveAvgPool1d(_AdaptivePool):
    """`functional.adaptive_avg_pool1d`."""

    _pool = F.adaptive_avg_pool1d


class AdaptiveAvgPool2d(_AdaptivePool):
    """`functional.adaptive_avg_pool2d`."""

    _pool = F.adaptive_avg_pool2d


class AdaptiveAvgPool3d(_AdaptivePool):
    """`functional.adaptive_avg_pool3d`."""

    _pool = F.adaptive_avg_pool3d
