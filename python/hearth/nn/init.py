"""PyTorch's initialisers. They fill a tensor in place, unseen by autograd, and return it.

They draw from the shared random stream, so all ranks get the same values.
"""

from __future__ import annotations

from hearth import _core
from hearth._tensor import Tensor

__all__ = [
    "calculate_gain",
    "constant_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

_native = _core.functional
_CONVOLUTIONS = [f"conv{kind}{axes}d" for kind in ("", "_transpose") for axes in (1, 2, 3)]


def _linear_if_convolution(nonlinearity: str) -> str:
    return "linear" if nonlinearity in _CONVOLUTIONS else nonlinearity


def _kaiming(a: float, mode: str, nonlinearity: str) -> dict[str, object]:
    return {"a": a, "mode": mode, "nonlinearity": _linear_if_convolution(nonlinearity)}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that suits an activation. `param` is the slope of "leaky_relu"."""
    slope = 0.01 if param is None else param
    return _native.calculate_gain(_linear_if_convolution(nonlinearity), slope)


def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0) -> Tensor:
    """Uniform from `a` to `b`."""
    return _native.uniform_(tensor, a, b)


def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0) -> Tensor:
    """Normal."""
    return _native.normal_(tensor, mean, std)


def trunc_normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, a: float = -2.0, b: float = 2.0
) -> Tensor:
    """Normal, between the values `a` and `b`."""
    return _native.trunc_normal_(tensor, {"mean": mean, "std": std, "a": a, "b": b})


def constant_(tensor: Tensor, val: float) -> Tensor:
    """One value."""
    return _native.constant_(tensor, val)


def zeros_(tensor: Tensor) -> Tensor:
    """Zeros."""
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Ones."""
    return constant_(tensor, 1)


def xavier_uniform_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    """Uniform, with the variance 2 gain^2 / (fan in + fan out)."""
    return _native.xavier_uniform_(tensor, gain)


def xavier_normal_(tensor: Tensor, gain: float = 1.0) -> Tensor:
    """Normal, with the variance 2 gain^2 / (fan in + fan out)."""
    return _native.xavier_normal_(tensor, gain)


def kaiming_uniform_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """Uniform, with the variance gain^2 / fan. `a` is the slope of "leaky_relu"."""
    return _native.kaiming_uniform_(tensor, _kaiming(a, mode, nonlinearity))


def kaiming_normal_(
    tensor: Tensor, a: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
) -> Tensor:
    """Normal, with the variance gain^2 / fan. `a` is the slope of "leaky_relu"."""
    return _native.kaiming_normal_(tensor, _kaiming(a, mode, nonlinearity))
