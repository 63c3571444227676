"""Normalisation."""

from __future__ import annotations

from typing import Any, ClassVar

from hearth import _core
from hearth._dtypes import int64
from hearth._tensor import Tensor
from hearth.communication import Communicator, sanitize_comm
from hearth.nn import functional as F, init
from hearth.nn._arguments import Size, count, for_each_axis
from hearth.nn.layers._base import Layer, new_tensor
from hearth.nn.module import Module

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "LayerNorm",
    "RMSNorm",
    "SyncBatchNorm",
]


def _shape(normalized_shape: Size) -> tuple[int, ...]:
    axes = len(normalized_shape) if isinstance(normalized_shape, (tuple, list)) else 1
    return for_each_axis("normalized_shape", normalized_shape, max(axes, 1))


class _Norm(Layer):
    def reset_parameters(self) -> None:
        for name, value in (("weight", 1), ("bias", 0)):
            if (parameter := getattr(self, name, None)) is not None:
                init.constant_(parameter, value)


class LayerNorm(_Norm):
    """`functional.layer_norm`."""

    def __init__(
        self,
        normalized_shape: Size,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        autocast_result: bool = False,
    ) -> None:
        super().__init__()
        self.normalized_shape = shape = _shape(normalized_shape)
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        self.autocast_result = autocast_result
        self._add_parameter("weight", elementwise_affine, shape, device, dtype)
        self._add_parameter("bias", elementwise_affine and bias, shape, device, dtype)
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        shape, narrow = self.normalized_shape, self.autocast_result
        return F.layer_norm(input, shape, self.weight, self.bias, self.eps, autocast_result=narrow)


class RMSNorm(_Norm):
    """`functional.rms_norm`."""

    def __init__(
        self,
        normalized_shape: Size,
        eps: float | None = None,
        elementwise_affine: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        autocast_result: bool = False,
    ) -> None:
        super().__init__()
        self.normalized_shape = shape = _shape(normalized_shape)
        self.eps = eps
        self.elementwise_affine = elementwise_affine
        self.autocast_result = autocast_result
        self._add_parameter("weight", elementwise_affine, shape, device, dtype)
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        shape, narrow = self.normalized_shape, self.autocast_result
        return F.rms_norm(input, shape, self.weight, self.eps, autocast_result=narrow)


class GroupNorm(_Norm):
    """`functional.group_norm`."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.num_groups = count("num_groups", num_groups, 1)
        self.num_channels = count("num_channels", num_channels)
        if num_channels % num_groups:
            raise ValueError(f"num_groups is {num_groups}, and must divide {num_channels} channels")
        self.eps = eps
        self.affine = affine
        self._add_parameter("weight", affine, (num_channels,), device, dtype)
        self._add_parameter("bias", affine, (num_channels,), device, dtype)
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class _BatchNorm(_Norm):
    _axes: ClassVar[range]
    _batch_statistics = "own"

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        relu: bool = False,
    ) -> None:
        """`relu` rectifies in the same pass. Without `momentum`, batches count equally."""
        super().__init__()
        self.num_features = count("num_features", num_features)
        self.eps = eps
        self.momentum = momentum
        self.affine = affine
        self.track_running_stats = track_running_stats
        self.relu = relu
        self._add_parameter("weight", affine, (num_features,), device, dtype)
        self._add_parameter("bias", affine, (num_features,), device, dtype)
        for name in ("running_mean", "running_var"):
            values = new_tensor((num_features,), device, dtype) if track_running_stats else None
            self.register_buffer(name, values)
        batches = new_tensor((), device, int64) if track_running_stats else None
        self.register_buffer("num_batches_tracked", batches)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def _ranks(self) -> Communicator | None:
        """Those whose samples make the batch."""
        return None

    def forward(self, input: Tensor, residual: Tensor | None = None) -> Tensor:
        """`residual` is added before any `relu`."""
        if input.ndim not in self._axes or input.shape[1] != self.num_features:
            raise ValueError(
                f"{type(self).__name__}({self.num_features}) cannot take the shape {input.shape}"
            )
        running = (self.running_mean, self.running_var)
        uses_batch = self.training or running[0] is None
        momentum, batches = self.momentum or 0.0, None
        # A checkpoint's second run must not count the batch again.
        if self.training and (not self.track_running_stats or _core.autograd.is_recomputing()):
            running = (None, None)
        elif self.training:
            batches = self.num_batches_tracked
            if self.momentum is None and batches is not None:
                momentum = 1 / (batches.item() + 1)
        plain = (*running, self.weight, self.bias, uses_batch, momentum, self.eps)
        return _core.functional.batch_norm(
            input, *plain, residual, self.relu, batches, self._ranks(), self._mirror
        )


class BatchNorm1d(_BatchNorm):
    """Of [N, C] or [N, C, L], with the statistics of this rank's samples."""

    _axes = range(2, 4)


class BatchNorm2d(_BatchNorm):
    """Of [N, C, H, W], with the statistics of this rank's samples."""

    _axes = range(4, 5)


class BatchNorm3d(_BatchNorm):
    """Of [N, C, D, H, W], with the statistics of this rank's samples."""

    _axes = range(5, 6)


class SyncBatchNorm(_BatchNorm):
    """Of [N, C, ...], with the statistics of all ranks of `process_group`, a communicator.

    In training both passes are collective, also on a rank whose batch is empty.
    """

    _axes = range(2, 65)
    _batch_statistics = "shared"

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
        *,
        relu: bool = False,
    ) -> None:
        super().__init__(
            num_features, eps, momentum, affine, track_running_stats, device, dtype, relu=relu
        )
        self.process_group = None if process_group is None else sanitize_comm(process_group)

    def _ranks(self) -> Communicator | None:
        return sanitize_comm(self.process_group) if self.training else None

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """`module`, with a SyncBatchNorm of the same tensors in the place of each batch norm."""
        if not isinstance(module, _BatchNorm):
            for name, child in list(module._modules.items()):
                if child is not None:
                    module.add_module(name, cls.convert_sync_batchnorm(child, process_group))
            return module
        options = (module.eps, module.momentum, module.affine, module.track_running_stats)
        converted = cls(module.num_features, *options, process_group, relu=module.relu)
        for name, tensor in (*module._parameters.items(), *module._buffers.items()):
            setattr(converted, name, tensor)
        return converted.train(module.training)
