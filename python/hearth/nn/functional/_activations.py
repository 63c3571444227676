"""Activations and dropout."""

from __future__ import annotations

from sys import getrefcount
from typing import Any

import hearth as ht
from hearth import _core
from hearth._temporaries import SOLE_REFERENCE
from hearth._tensor import Tensor

__all__ = [
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "elu",
    "gelu",
    "hardtanh",
    "leaky_relu",
    "log_softmax",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "sigmoid",
    "silu",
    "softmax",
    "softplus",
    "tanh",
]

_native = _core.functional
_relu, _sigmoid, _tanh = (_core.operations[name].consume for name in ("relu", "sigmoid", "tanh"))


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """max(x, 0)."""
    if getrefcount(input) == SOLE_REFERENCE and type(input) is Tensor:
        return _relu(input)
    return ht.relu(input)


def sigmoid(input: Tensor) -> Tensor:
    """1 / (1 + exp(-x))."""
    if getrefcount(input) == SOLE_REFERENCE and type(input) is Tensor:
        return _sigmoid(input)
    return ht.sigmoid(input)


def tanh(input: Tensor) -> Tensor:
    """The hyperbolic tangent."""
    if getrefcount(input) == SOLE_REFERENCE and type(input) is Tensor:
        return _tanh(input)
    return ht.tanh(input)


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """x times the normal distribution at x, or with "tanh" the form that GPT-2 has."""
    return _native.gelu(input, approximate)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """x * sigmoid(x)."""
    return _native.silu(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """x * tanh(softplus(x))."""
    return _native.mish(input)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """x, times the slope where it is negative."""
    return _native.leaky_relu(input, negative_slope)


def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """`leaky_relu` with one learnt slope, or one for each entry of axis 1."""
    return _native.prelu(input, weight)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """x, or alpha * (exp(x) - 1) where it is negative."""
    return _native.elu(input, alpha)


def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """log(1 + exp(beta * x)) / beta, or x where beta * x is above the threshold."""
    return _native.softplus(input, beta, threshold)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """x, clipped."""
    return _native.hardtanh(input, min_val, max_val)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """x, clipped to [0, 6]."""
    return _native.hardtanh(input, 0, 6)


def softmax(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """exp(x) over its sum along `dim`, after a conversion to `dtype`."""
    return _native.softmax(input if dtype is None else input.to(dtype), dim)


def log_softmax(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The logarithm of `softmax`."""
    return _native.log_softmax(input if dtype is None else input.to(dtype), dim)


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zeroes each element with probability `p`, and scales the rest. Ranks draw differently."""
    return _native.dropout(input, p, training)


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zeroes whole channels of [N, C, L] or [C, L]."""
    return _native.dropout1d(input, p, training)


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zeroes whole channels of [N, C, H, W], [N, C, L] or [N, C]."""
    return _native.dropout2d(input, p, training)


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zeroes whole channels of [N, C, D, H, W] or [C, D, H, W]."""
    return _native.dropout3d(input, p, training)
