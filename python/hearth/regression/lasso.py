"""Linear regression with an L1 penalty."""

from __future__ import annotations

from typing import Any

from hearth._estimator import Learnt, Predictor

__all__ = ["Lasso"]


class Lasso(Predictor):
    """Minimises |y - x w - b|^2 / (2 samples) + alpha |w|_1, by coordinate descent.

    `lam` is Heat's name for `alpha`. The fit ends when `dual_gap_` is at most `tol` times the mean
    square of the centred targets. `positive` allows no negative coefficient.
    """

    _kind = "Lasso"
    _estimator_type = "regressor"
    alpha: float

    coef_ = Learnt[Any]("A replicated vector, with an entry for each feature.")
    intercept_ = Learnt[float]("The constant term.")
    n_iter_ = Learnt[int]("Sweeps over the features, or for many, rounds with a working set.")
    dual_gap_ = Learnt[float]("How far the objective can be above its minimum.")
    converged_ = Learnt[bool]("False if it ended at `max_iter`, which is also a warning.")

    def __init__(
        self,
        alpha: float = 1.0,
        max_iter: int = 1000,
        tol: float = 1e-4,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        lam: float | None = None,
    ) -> None:
        if lam is not None and alpha != 1:
            raise TypeError("Lasso: alpha and lam are the same parameter; give one")
        self._start(
            alpha=alpha if lam is None else lam,
            max_iter=max_iter,
            tol=tol,
            fit_intercept=fit_intercept,
            positive=positive,
        )

    @property
    def lam(self) -> float:
        """Heat's name for `alpha`."""
        return self.alpha

    @lam.setter
    def lam(self, value: float) -> None:
        self.set_params(alpha=value)

    def set_params(self, **parameters: Any) -> Lasso:
        """Changes parameters, or none if any is wrong."""
        return super().set_params(
            **{"alpha" if k == "lam" else k: v for k, v in parameters.items()}
        )
