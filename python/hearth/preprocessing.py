"""Scalers. Attributes are replicated float64 vectors, with an entry for each feature.

A transform keeps the cut of its operand and leaves it as it is, so `copy` has no effect.
"""

from __future__ import annotations

from typing import Any

from hearth._estimator import IncrementalTransformer, InvertibleTransformer, Learnt, Transformer

__all__ = ["MaxAbsScaler", "MinMaxScaler", "Normalizer", "RobustScaler", "StandardScaler"]


class StandardScaler(IncrementalTransformer):
    """Gives each feature mean 0 and variance 1. `copy` has no effect."""

    _kind = "StandardScaler"

    mean_ = Learnt[Any]("The means. It needs `with_mean` or `with_std`.")
    var_ = Learnt[Any]("The variances. It needs `with_std`.")
    scale_ = Learnt[Any]("The standard deviations, with 1 for 0. It needs `with_std`.")
    n_samples_seen_ = Learnt[float]("The sum of the samples' weights.")

    def __init__(self, *, copy: bool = True, with_mean: bool = True, with_std: bool = True) -> None:
        self._start(copy=copy, with_mean=with_mean, with_std=with_std)

    def fit(self, x: Any, y: Any = None, sample_weight: Any = None) -> StandardScaler:
        """Learns from the samples. `y` has no effect."""
        return self._fit(x, sample_weight)

    def partial_fit(self, x: Any, y: Any = None, sample_weight: Any = None) -> StandardScaler:
        """Adds samples to those seen so far. `y` has no effect."""
        return self._partial_fit(x, sample_weight)


class MinMaxScaler(IncrementalTransformer):
    """Maps each feature's least and greatest value to the ends of a range.

    `clip` keeps the results of `transform` within it. `copy` has no effect.
    """

    _kind = "MinMaxScaler"

    scale_ = Learnt[Any]("The transform is `x * scale_ + min_`.")
    min_ = Learnt[Any]("What the transform makes of 0.")
    data_min_ = Learnt[Any]("The least values.")
    data_max_ = Learnt[Any]("The greatest values.")
    data_range_ = Learnt[Any]("The distances between both.")
    n_samples_seen_ = Learnt[int]("The number of samples so far.")

    def __init__(
        self, feature_range: tuple[float, float] = (0, 1), *, copy: bool = True, clip: bool = False
    ) -> None:
        self._start(feature_range=feature_range, copy=copy, clip=clip)


class MaxAbsScaler(IncrementalTransformer):
    """Divides each feature by its greatest magnitude.

    `clip` keeps the results of `transform` within [-1, 1]. `copy` has no effect.
    """

    _kind = "MaxAbsScaler"

    max_abs_ = Learnt[Any]("The greatest magnitudes.")
    scale_ = Learnt[Any]("The same, with 1 for 0.")
    n_samples_seen_ = Learnt[int]("The number of samples so far.")

    def __init__(self, *, copy: bool = True, clip: bool = False) -> None:
        self._start(copy=copy, clip=clip)


class RobustScaler(InvertibleTransformer):
    """Subtracts each feature's median, and divides by the distance between two percentiles.

    With `unit_variance`, a normal feature gets variance 1. `copy` has no effect, nor have Heat's
    `sketched` and `sketch_size`, since the percentiles are exact.
    """

    _kind = "RobustScaler"
    _without_effect = ("copy", "sketched", "sketch_size")

    center_ = Learnt[Any]("The medians. It needs `with_centering`.")
    scale_ = Learnt[Any]("The divisors. It needs `with_scaling`.")

    def __init__(
        self,
        *,
        with_centering: bool = True,
        with_scaling: bool = True,
        quantile_range: tuple[float, float] = (25.0, 75.0),
        copy: bool = True,
        unit_variance: bool = False,
        sketched: bool = False,
        sketch_size: float | None = None,
    ) -> None:
        self._start(
            with_centering=with_centering,
            with_scaling=with_scaling,
            quantile_range=quantile_range,
            copy=copy,
            unit_variance=unit_variance,
            sketched=sketched,
            sketch_size=sketch_size,
        )


class Normalizer(Transformer):
    """Divides each sample by its "l1", "l2" or "max" norm, even unfitted. `copy` has no effect."""

    _kind = "Normalizer"

    def __init__(self, norm: str = "l2", *, copy: bool = True) -> None:
        self._start(norm=norm, copy=copy)
