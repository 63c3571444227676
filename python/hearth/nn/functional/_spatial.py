"""Convolutions, padding, resizing and augmentation."""

from __future__ import annotations

from collections.abc import Sequence

from hearth import _core
from hearth._tensor import Tensor
from hearth.nn._arguments import Size, for_each_axis, same_padding

__all__ = [
    "conv1d",
    "conv2d",
    "conv3d",
    "conv_transpose1d",
    "conv_transpose2d",
    "conv_transpose3d",
    "interpolate",
    "pad",
    "random_crop",
    "random_horizontal_flip",
]

_native = _core.functional


def _padded(
    input: Tensor, weight: Tensor, stride: Size, padding: str, dilation: Size
) -> tuple[Tensor, Size]:
    """The input and the padding in numbers, for one that is "valid" or "same"."""
    if padding == "valid":
        return input, 0
    if padding != "same":
        raise ValueError(f'padding is "{padding}"; give numbers, "valid" or "same"')
    widths = same_padding(weight.shape[2:], stride, dilation)
    if widths[::2] == widths[1::2]:
        return input, widths[::-2]
    return pad(input, widths), 0


def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Of [N, C, L] or [C, L], with a weight of [out, in / groups, L]."""
    if isinstance(padding, str):
        input, padding = _padded(input, weight, stride, padding, dilation)
    return _native.conv1d(input, weight, bias, stride, padding, dilation, groups)


def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Of [N, C, H, W] or [C, H, W], with a weight of [out, in / groups, H, W]."""
    if isinstance(padding, str):
        input, padding = _padded(input, weight, stride, padding, dilation)
    return _native.conv2d(input, weight, bias, stride, padding, dilation, groups)


def conv3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size | str = 0,
    dilation: Size = 1,
    groups: int = 1,
) -> Tensor:
    """Of [N, C, D, H, W] or [C, D, H, W], with a weight of [out, in / groups, D, H, W]."""
    if isinstance(padding, str):
        input, padding = _padded(input, weight, stride, padding, dilation)
    return _native.conv3d(input, weight, bias, stride, padding, dilation, groups)


def conv_transpose1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """The transpose of `conv1d`, with a weight of [in, out / groups, L]."""
    return _native.conv_transpose1d(
        input, weight, bias, stride, padding, output_padding, groups, dilation
    )


def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """The transpose of `conv2d`, with a weight of [in, out / groups, H, W]."""
    return _native.conv_transpose2d(
        input, weight, bias, stride, padding, output_padding, groups, dilation
    )


def conv_transpose3d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Size = 1,
    padding: Size = 0,
    output_padding: Size = 0,
    groups: int = 1,
    dilation: Size = 1,
) -> Tensor:
    """The transpose of `conv3d`, with a weight of [in, out / groups, D, H, W]."""
    return _native.conv_transpose3d(
        input, weight, bias, stride, padding, output_padding, groups, dilation
    )


def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """`pad` holds pairs of before and after, from the last axis backwards. None is negative."""
    return _native.pad(input, pad, mode, 0 if value is None else value)


def interpolate(
    input: Tensor,
    size: Size | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """Resizes [N, C, ...], to a size or by a factor, which is the same for all axes."""
    if isinstance(scale_factor, (tuple, list)):
        if len(scale_factor) != input.ndim - 2 or len(set(scale_factor)) != 1:
            raise ValueError(f"interpolate: scale_factor {scale_factor} must repeat one; give size")
        scale_factor = scale_factor[0]
    options = {
        "size": () if size is None else for_each_axis("size", size, max(input.ndim - 2, 1)),
        "scale_factor": scale_factor,
        "mode": mode,
        "align_corners": False if align_corners is None else align_corners,
    }
    return _native.interpolate(input, options)


def random_crop(images: Tensor, padding: Size) -> Tensor:
    """Pads each image of [N, C, H, W] with zeros, and cuts out a window of its old size."""
    return _native.random_crop(images, padding)


def random_horizontal_flip(images: Tensor, p: float = 0.5) -> Tensor:
    """Mirrors each image of [N, C, H, W] with probability `p`."""
    return _native.random_horizontal_flip(images, p)
