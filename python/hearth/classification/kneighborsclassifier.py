"""Predicting from the nearest samples, by an exact search."""

from __future__ import annotations

from typing import Any

from hearth._estimator import Classifier, Predictor, operands

__all__ = ["KNeighborsClassifier", "KNeighborsRegressor"]


class _KNeighbors(Predictor):
    def __init__(
        self, n_neighbors: int = 5, *, weights: str = "uniform", metric: str = "euclidean"
    ) -> None:
        """`weights` is "uniform" or "distance"; `metric` "euclidean", "sqeuclidean" or "manhattan".

        `fit` keeps a copy of the training set, split if that is.
        """
        self._start(n_neighbors=n_neighbors, weights=weights, metric=metric)

    @property
    def n_samples_fit_(self) -> int:
        """The size of the training set."""
        return self._learnt("samples_").shape[0]

    def kneighbors(
        self, x: Any, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and the rows in the training set of each sample's nearest, in order."""
        distances, indices = self._native.kneighbors(*operands(x), n_neighbors)
        return (distances, indices) if return_distance else indices


class KNeighborsClassifier(_KNeighbors, Classifier):
    """Predicts the class with the most votes, and of those with equally many the smallest."""

    _kind = "KNeighborsClassifier"


class KNeighborsRegressor(_KNeighbors):
    """Predicts the weighted mean of the neighbors' targets, of which each may have a row."""

    _kind = "KNeighborsRegressor"
    _estimator_type = "regressor"
