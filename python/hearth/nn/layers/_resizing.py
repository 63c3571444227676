"""Padding, by one width or by pairs from the last axis backwards, and upsampling."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from hearth._tensor import Tensor
from hearth.nn import functional as F
from hearth.nn._arguments import Size, for_each_axis
from hearth.nn.layers._base import Layer

__all__ = [
    "CircularPad1d",
    "CircularPad2d",
    "CircularPad3d",
    "ConstantPad1d",
    "ConstantPad2d",
    "ConstantPad3d",
    "ReflectionPad1d",
    "ReflectionPad2d",
    "ReflectionPad3d",
    "ReplicationPad1d",
    "ReplicationPad2d",
    "ReplicationPad3d",
    "Upsample",
    "ZeroPad1d",
    "ZeroPad2d",
    "ZeroPad3d",
]


class _Pad(Layer):
    _axes: ClassVar[int]
    _mode = "constant"
    value = 0.0

    def __init__(self, padding: Size) -> None:
        super().__init__()
        self.padding = for_each_axis("padding", padding, 2 * self._axes)

    def forward(self, input: Tensor) -> Tensor:
        return F.pad(input, self.padding, self._mode, self.value)


class _ConstantPad(_Pad):
    def __init__(self, padding: Size, value: float) -> None:
        super().__init__(padding)
        self.value = value


class ConstantPad1d(_ConstantPad):
    """Pads the last axis with a value."""

    _axes = 1


class ConstantPad2d(_ConstantPad):
    """Pads the last two axes with a value."""

    _axes = 2


class ConstantPad3d(_ConstantPad):
    """Pads the last three axes with a value."""

    _axes = 3


class ZeroPad1d(_Pad):
    """Pads the last axis with zeros."""

    _axes = 1


class ZeroPad2d(_Pad):
    """Pads the last two axes with zeros."""

    _axes = 2


class ZeroPad3d(_Pad):
    """Pads the last three axes with zeros."""

    _axes = 3


class ReflectionPad1d(_Pad):
    """Pads the last axis with a mirror image."""

    _axes, _mode = 1, "reflect"


class ReflectionPad2d(_Pad):
    """Pads the last two axes with a mirror image."""

    _axes, _mode = 2, "reflect"


class ReflectionPad3d(_Pad):
    """Pads the last three axes with a mirror image."""

    _axes, _mode = 3, "reflect"


class ReplicationPad1d(_Pad):
    """Pads the last axis with the edge's values."""

    _axes, _mode = 1, "replicate"


class ReplicationPad2d(_Pad):
    """Pads the last two axes with the edge's values."""

    _axes, _mode = 2, "replicate"


class ReplicationPad3d(_Pad):
    """Pads the last three axes with the edge's values."""

    _axes, _mode = 3, "replicate"


class CircularPad1d(_Pad):
    """Pads the last axis with the values of the other end."""

    _axes, _mode = 1, "circular"


class CircularPad2d(_Pad):
    """Pads the last two axes with the values of the other end."""

    _axes, _mode = 2, "circular"


class CircularPad3d(_Pad):
    """Pads the last three axes with the values of the other end."""

    _axes, _mode = 3, "circular"


class Upsample(Layer):
    """`functional.interpolate`."""

    def __init__(
        self,
        size: Size | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
    ) -> None:
        super().__init__()
        self.size = size
        self.scale_factor = scale_factor
        self.mode = mode
        self.align_corners = align_corners

    def forward(self, input: Tensor) -> Tensor:
        return F.interpolate(input, self.size, self.scale_factor, self.mode, self.align_corners)
