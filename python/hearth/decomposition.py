"""Principal components. All attributes are replicated."""

from __future__ import annotations

from typing import Any

from hearth._estimator import IncrementalTransformer, InvertibleTransformer, Learnt
from hearth._state import is_number

__all__ = ["PCA", "IncrementalPCA"]


class _PrincipalComponents(InvertibleTransformer):
    components_ = Learnt[Any]("A row for each component, whose largest entry is positive.")
    explained_variance_ = Learnt[Any]("The variance along each component.")
    explained_variance_ratio_ = Learnt[Any]("Each component's share of all variance.")
    singular_values_ = Learnt[Any]("Those of the centred samples.")
    mean_ = Learnt[Any]("The mean of each feature.")
    noise_variance_ = Learnt[float]("The mean variance of the components that were left out.")

    @property
    def n_components_(self) -> int:
        """The number of components that were kept."""
        return self.components_.shape[0]

    @property
    def total_explained_variance_ratio_(self) -> float:
        """The share of all variance that the components explain together."""
        return float(self.explained_variance_ratio_.sum())


class PCA(_PrincipalComponents):
    """Principal component analysis.

    `n_components` is a count, or the share of the variance to explain, which needs an exact solver.
    `svd_solver` is "auto", "full", "covariance_eigh", "randomized" or "hierarchical". `copy`, `tol`
    and `power_iteration_normalizer` have no effect.
    """

    _kind = "PCA"
    _without_effect = ("copy", "tol", "power_iteration_normalizer")

    n_samples_ = Learnt[int]("The number of samples.")

    def __init__(
        self,
        n_components: float | None = None,
        copy: bool = True,
        whiten: bool = False,
        svd_solver: str = "auto",
        tol: float | None = None,
        iterated_power: int | str = "auto",
        n_oversamples: int = 10,
        power_iteration_normalizer: str = "qr",
        random_state: int | None = None,
    ) -> None:
        self._start(
            n_components=n_components,
            copy=copy,
            whiten=whiten,
            svd_solver=svd_solver,
            tol=tol,
            iterated_power=iterated_power,
            n_oversamples=n_oversamples,
            power_iteration_normalizer=power_iteration_normalizer,
            random_state=random_state,
        )

    def _options(self, parameters: dict[str, Any]) -> dict[str, Any]:
        if parameters["iterated_power"] == "auto":
            parameters["iterated_power"] = None
        wanted = parameters["n_components"]
        if is_number(wanted) and not hasattr(wanted, "__index__"):
            if not 0 < wanted < 1:
                raise ValueError(f"n_components is {wanted}; give a count, or a share below 1")
            if parameters["svd_solver"] in ("randomized", "hierarchical"):
                raise ValueError('a share as n_components needs an exact svd_solver, as "full" is')
            parameters["variance_share"] = parameters.pop("n_components")
        return parameters


class IncrementalPCA(_PrincipalComponents, IncrementalTransformer):
    """PCA of data that comes in batches, each of which may be split.

    `fit` takes `batch_size` rows at a time, over all ranks. `copy` has no effect.
    """

    _kind = "IncrementalPCA"

    var_ = Learnt[Any]("The variance of each feature.")
    n_samples_seen_ = Learnt[int]("The number of samples so far.")

    def __init__(
        self,
        n_components: int | None = None,
        copy: bool = True,
        whiten: bool = False,
        batch_size: int | None = None,
    ) -> None:
        self._start(n_components=n_components, copy=copy, whiten=whiten, batch_size=batch_size)
