"""Distances between all rows of two matrices, or of one from itself.

The result is split along axis 0 if `X` is split, and along axis 1 if only `Y` is. Distances are
always summed from differences, so Heat's `quadratic_expansion` and `expand` have no effect.
"""

from __future__ import annotations

from typing import Any

from hearth import _core
from hearth._estimator import operands

__all__ = ["cdist", "manhattan", "rbf"]


def cdist(
    X: Any, Y: Any = None, quadratic_expansion: bool = False, *, metric: str = "euclidean"
) -> Any:
    """By "euclidean", "sqeuclidean" or "manhattan". `quadratic_expansion` has no effect."""
    if isinstance(quadratic_expansion, str):
        raise TypeError(f'cdist: give the metric by name, as in metric="{quadratic_expansion}"')
    return _core.ml.cdist(*operands(X, Y), {"metric": metric})


def manhattan(X: Any, Y: Any = None, expand: bool = False) -> Any:
    """The sums of absolute differences. `expand` has no effect."""
    return cdist(X, Y, metric="manhattan")


def rbf(X: Any, Y: Any = None, sigma: float = 1.0, quadratic_expansion: bool = False) -> Any:
    """The similarity exp(-|x - y|^2 / (2 sigma^2)). `quadratic_expansion` has no effect."""
    return _core.ml.cdist(*operands(X, Y), {"metric": "rbf", "sigma": sigma})
