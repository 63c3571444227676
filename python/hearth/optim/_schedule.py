"""The base of the schedules."""

from __future__ import annotations

import weakref
from typing import Any

from hearth import _core
from hearth._arguments import arguments, expect
from hearth.optim._bound import Stateful
from hearth.optim.optimizer import Optimizer

_STARTS = ("last_epoch", "last_batch_iteration")


def local_optimizer(optimizer: Any) -> Optimizer:
    local = getattr(optimizer, "local_optimizer", optimizer)
    expect("optimizer", local, Optimizer)
    return local


class LRScheduler(Stateful):
    """Sets each group's rate from the number of `step` calls. A subclass implements `get_lr`.

    `last_epoch` must be -1: resume with `load_state_dict`, which also sets the optimizer's rates.
    """

    _steps_in_python = False
    _epoch_asked_for: int | None = None

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        native = self._attach(locals())
        weak = weakref.proxy(self)
        self._native = _core.training.python_schedule(native, lambda *at: weak._rate(*at))

    def _attach(self, scope: dict[str, Any]) -> Any:
        for name in _STARTS:
            if scope.get(name, -1) != -1:
                raise ValueError(f"{name} must be -1; resume with load_state_dict")
        self.optimizer = local_optimizer(scope["optimizer"])
        return self.optimizer._native

    def _start(self, name: str, scope: dict[str, Any], *given: Any) -> None:
        """Makes the C++ schedule, by default with the constructor's arguments for its options."""
        if type(self).get_lr is not LRScheduler.get_lr:
            raise TypeError(f"{name} does not call get_lr; derive from LRScheduler")
        options = given or [arguments(scope, "optimizer", *_STARTS)]
        self._native = getattr(_core.training, name)(self._attach(scope), *options)

    def _rate(self, group: int, epoch: int) -> float:
        if group == 0:
            self._epoch_asked_for = epoch
            try:
                self._rates = list(self.get_lr())
            finally:
                self._epoch_asked_for = None
        return self._rates[group]

    def get_lr(self) -> list[float]:
        """In a subclass, each group's rate for `last_epoch`."""
        if self._epoch_asked_for is not None:
            raise NotImplementedError(f"{type(self).__name__} implements no get_lr")
        return self.get_last_lr()

    def step(self) -> None:
        """Call it after the optimizer's."""
        self._native.step()

    def get_last_lr(self) -> list[float]:
        return self._native.get_last_lr()

    @property
    def last_epoch(self) -> int:
        """The number of steps so far."""
        asked = self._epoch_asked_for
        return self._native.last_epoch() if asked is None else asked

    @property
    def base_lrs(self) -> list[float]:
        """Each group's rate before any schedule."""
        return [group.get("initial_lr", group["lr"]) for group in self.optimizer.param_groups]
