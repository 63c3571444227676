"""Clipping of gradients. Under DataParallel all ranks call these."""

from __future__ import annotations

import math
from collections.abc import Iterable

from hearth import _core
from hearth._arguments import number
from hearth._tensor import Tensor
from hearth.nn._arguments import tensors_of

__all__ = ["clip_grad_norm_", "clip_grad_value_"]


def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scales the gradients to a joint norm of at most `max_norm`, and returns the one they had.

    `norm_type` must be 2. `error_if_nonfinite` raises after the scaling. `foreach` has no effect.
    """
    if norm_type != 2:
        raise ValueError(f"clip_grad_norm_: norm_type must be 2, not {norm_type!r}")
    norm = _core.training.clip_grad_norm(tensors_of(parameters), number("max_norm", max_norm))
    if error_if_nonfinite and not math.isfinite(norm):
        raise RuntimeError(f"clip_grad_norm_: the gradients' norm is {norm}")
    return norm


def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Clamps each element of the gradients to within `clip_value`. `foreach` has no effect."""
    _core.training.clip_grad_value(tensors_of(parameters), number("clip_value", clip_value))
