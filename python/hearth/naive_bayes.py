"""Classifiers that take the features of a class to be independent."""

from __future__ import annotations

from typing import Any

from hearth._estimator import Classifier, Learnt, operands

__all__ = ["GaussianNB"]


class GaussianNB(Classifier):
    """Naive Bayes for normal features. Labels are whole numbers.

    `priors` has a probability for each class, by default its frequency. `var_smoothing` is the
    share of the largest variance of a feature that is added to all variances.
    """

    _kind = "GaussianNB"

    class_count_ = Learnt[Any]("The sum of the weights of each class's samples.")
    class_prior_ = Learnt[Any]("The probability of each class.")
    theta_ = Learnt[Any]("The means, with a row for each class.")
    var_ = Learnt[Any]("The variances, with `epsilon_` added.")
    epsilon_ = Learnt[float]("What was added to the variances.")

    def __init__(self, priors: Any = None, var_smoothing: float = 1e-9) -> None:
        self._start(priors=priors, var_smoothing=var_smoothing)

    def _options(self, parameters: dict[str, Any]) -> dict[str, Any]:
        priors = parameters["priors"]
        return parameters | {"priors": priors.tolist() if hasattr(priors, "tolist") else priors}

    @property
    def sigma_(self) -> Any:
        """Heat's name for `var_`."""
        return self.var_

    def fit(self, x: Any, y: Any, sample_weight: Any = None) -> GaussianNB:
        """Learns from samples and their labels."""
        return self._fit(x, self._targets(y), sample_weight)

    def partial_fit(
        self, x: Any, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> GaussianNB:
        """Adds samples. The first call needs `classes`: all labels that will come."""
        return self._partial_fit(x, self._targets(y), classes, sample_weight)

    def predict_log_proba(self, x: Any) -> Any:
        """The logarithm of `predict_proba`."""
        return self._native.predict_log_proba(*operands(x))

    def score(self, x: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of labels that `predict` gets right."""
        return self._native.score(*operands(x, self._targets(y), sample_weight))
