"""Convolutions, plain and transposed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from hearth._tensor import Tensor
from hearth.nn import functional as F
from hearth.nn._arguments import Size, count, for_each_axis, same_padding
from hearth.nn.layers._base import Layer, draw_by_fan_in, new_parameter

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]

_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _Convolution(Layer):
    _axes: ClassVar[int]
    _convolve: ClassVar[Callable[..., Tensor]]
    transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size | str = 0,
        dilation: Size = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in_channels = count("in_channels", in_channels, 1)
        self.out_channels = count("out_channels", out_channels, 1)
        self.kernel_size = for_each_axis("kernel_size", kernel_size, self._axes, 1)
        self.stride = for_each_axis("stride", stride, self._axes, 1)
        is_named = padding in ("valid", "same") and not self.transposed
        self.padding: Any = padding if is_named else for_each_axis("padding", padding, self._axes)
        self.dilation = for_each_axis("dilation", dilation, self._axes, 1)
        self.groups = count("groups", groups, 1)
        self.padding_mode = padding_mode
        if padding_mode not in (modes := _PADDING_MODES[:1] if self.transposed else _PADDING_MODES):
            raise ValueError(f"padding_mode is {padding_mode!r}; choose from {', '.join(modes)}")
        if in_channels % groups or out_channels % groups:
            raise ValueError(f"groups is {groups}, and must divide in_channels and out_channels")
        rows, columns = out_channels, in_channels
        if self.transposed:
            rows, columns = columns, rows
        self.weight = new_parameter((rows, columns // groups, *self.kernel_size), device, dtype)
        self._add_parameter("bias", bias, (out_channels,), device, dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        draw_by_fan_in(self.weight, self.bias)


class _Conv(_Convolution):
    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros" and padding != "valid":
            if padding == "same":
                widths = same_padding(self.kernel_size, self.stride, self.dilation)
            else:
                widths = [width for width in reversed(padding) for _ in range(2)]
            input, padding = F.pad(input, widths, self.padding_mode), 0
        return type(self)._convolve(
            input, weight, bias, self.stride, padding, self.dilation, self.groups
        )

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class _ConvTranspose(_Convolution):
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Size,
        stride: Size = 1,
        padding: Size = 0,
        output_padding: Size = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Size = 1,
        padding_mode: str = "zeros",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        window = (kernel_size, stride, padding, dilation)
        super().__init__(
            in_channels, out_channels, *window, groups, bias, padding_mode, device, dtype
        )
        self.output_padding = for_each_axis("output_padding", output_padding, self._axes)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """`output_size` takes the place of `output_padding`."""
        extra = self.output_padding
        if output_size is not None:
            extra = tuple(
                output_size[k] - self._least_size(input, k) for k in range(-self._axes, 0)
            )
        options = (self.stride, self.padding, extra, self.groups, self.dilation)
        return type(self)._convolve(input, self.weight, self.bias, *options)

    def _least_size(self, input: Tensor, axis: int) -> int:
        span = self.dilation[axis] * (self.kernel_size[axis] - 1) + 1
        return (input.shape[axis] - 1) * self.stride[axis] - 2 * self.padding[axis] + span


class Conv1d(_Conv):
    """`functional.conv1d`."""

    _axes = 1
    _convolve = F.conv1d


class Conv2d(_Conv):
    """`functional.conv2d`."""

    _axes = 2
    _convolve = F.conv2d


class Conv3d(_Conv):
    """`functional.conv3d`."""

    _axes = 3
    _convolve = F.conv3d


class ConvTranspose1d(_ConvTranspose):
    """`functional.conv_transpose1d`."""

    _axes = 1
    _convolve = F.conv_transpose1d


class ConvTranspose2d(_ConvTranspose):
    """`functional.conv_transpose2d`."""

    _axes = 2
    _convolve = F.conv_transpose2d


class ConvTranspose3d(_ConvTranspose):
    """`functional.conv_transpose3d`."""

    _axes = 3
    _convolve = F.conv_transpose3d
