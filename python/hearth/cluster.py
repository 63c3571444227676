"""Clustering around centers."""

from __future__ import annotations

from typing import Any

from hearth._estimator import Learnt, Transformer, operands

__all__ = ["KMeans", "KMedians", "KMedoids"]

_SPREAD_OUT = ("k-means++", "kmeans++", "kmedians++", "kmedoids++", "probability_based")


class _CenterClustering(Transformer):
    _estimator_type = "clusterer"

    cluster_centers_ = Learnt[Any]("Replicated, with a center in each row.")
    labels_ = Learnt[Any]("The cluster of each sample: an int64 vector, cut like the rows.")
    inertia_ = Learnt[float]("The samples' summed distances from their centers; KMeans squares.")
    n_iter_ = Learnt[int]("The iterations of the run that was kept.")
    converged_ = Learnt[bool]("False if that run ended at `max_iter`, which is also a warning.")

    def __init__(
        self,
        n_clusters: int = 8,
        init: Any = "k-means++",
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: int | None = None,
        *,
        n_init: int | str = "auto",
    ) -> None:
        """`init` is "k-means++" (or one of Heat's names for it), "random", or the first centers.

        The best of `n_init` runs is kept: by default 10 for "random", and otherwise 1. A
        `random_state` gives the same start on any number of ranks.
        """
        self._start(
            n_clusters=n_clusters,
            init=init,
            max_iter=max_iter,
            tol=tol,
            random_state=random_state,
            n_init=n_init,
        )

    def _options(self, parameters: dict[str, Any]) -> dict[str, Any]:
        init = parameters.pop("init")
        if parameters["n_init"] == "auto":
            parameters["n_init"] = None
        if not isinstance(init, str):
            if not hasattr(init, "__len__"):
                raise TypeError(f"init must be a str or an array, not a {type(init).__name__}")
            return parameters | {"centers": operands(init)[0]}
        if init != "random" and init not in _SPREAD_OUT:
            raise ValueError(f'init is "{init}"; choose "k-means++", "random" or the centers')
        return parameters | {"method": "random" if init == "random" else "k-means++"}

    def predict(self, x: Any) -> Any:
        """The nearest center of each sample, and of equally near ones the first."""
        return self._native.predict(*operands(x))

    def fit_predict(self, x: Any, y: Any = None) -> Any:
        """`labels_`, after `fit`."""
        return self.fit(x).labels_

    def score(self, x: Any, y: Any = None) -> float:
        """The negated inertia of `x`. `y` has no effect."""
        return self._native.score(*operands(x))


class KMeans(_CenterClustering):
    """Lloyd's algorithm: Euclidean distances, and a center is the mean of its cluster."""

    _kind = "KMeans"


class KMedians(_CenterClustering):
    """Manhattan distances, and a center has its cluster's median of each feature."""

    _kind = "KMedians"


class KMedoids(_CenterClustering):
    """Manhattan distances, and a center is the member that is nearest to its cluster's medians."""

    _kind = "KMedoids"

    def __init__(
        self,
        n_clusters: int = 8,
        init: Any = "k-means++",
        max_iter: int = 300,
        random_state: int | None = None,
        *,
        tol: float = 1e-4,
        n_init: int | str = "auto",
    ) -> None:
        """As KMeans, in Heat's order."""
        super().__init__(n_clusters, init, max_iter, tol, random_state, n_init=n_init)
