"""Telling when a metric has stopped improving."""

from __future__ import annotations

from typing import SupportsFloat

from hearth import _core
from hearth._arguments import arguments, number
from hearth.optim._bound import Stateful

__all__ = ["DetectMetricPlateau"]


class DetectMetricPlateau(Stateful):
    """A value is better if it beats the best so far by more than the threshold."""

    def __init__(
        self,
        mode: str = "min",
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
    ) -> None:
        self._native = _core.training.new_plateau_detector(arguments(locals()))

    def step(self, metrics: SupportsFloat) -> bool:
        """Whether more than `patience` values in a row, up to this one, have not been better."""
        return self._native.step(number("metrics", metrics))

    def is_better(self, metric: SupportsFloat) -> bool:
        return self._native.is_better(number("metric", metric))

    @property
    def best(self) -> float:
        return self._native.best()

    def reset(self) -> None:
        self._native.reset()

    # Heat's names.
    test_if_improving = step
    get_state = Stateful.state_dict
    set_state = Stateful.load_state_dict
