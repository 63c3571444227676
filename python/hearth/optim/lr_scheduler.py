"""PyTorch's schedules and DeepSpeed's, with their names, defaults and values."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import SupportsFloat

from hearth import _core
from hearth._arguments import arguments, expect, number
from hearth.optim._bound import Stateful, stepped_by_library
from hearth.optim._schedule import LRScheduler, local_optimizer
from hearth.optim.optimizer import Optimizer

__all__ = [
    "CosineAnnealingLR",
    "CosineAnnealingWarmRestarts",
    "CyclicLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "LinearLR",
    "MultiStepLR",
    "OneCycle",
    "OneCycleLR",
    "PolynomialLR",
    "ReduceLROnPlateau",
    "SequentialLR",
    "StepLR",
    "WarmupCosineLR",
    "WarmupDecayLR",
    "WarmupLR",
]

PerGroup = float | Sequence[float]
Factor = Callable[[int], float]


class StepLR(LRScheduler):
    """Multiplies the rate by `gamma` every `step_size` steps."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self._start("StepLR", locals())


class MultiStepLR(LRScheduler):
    """Multiplies the rate by `gamma` at each milestone."""

    def __init__(
        self,
        optimizer: Optimizer,
        milestones: Iterable[int],
        gamma: float = 0.1,
        last_epoch: int = -1,
    ) -> None:
        milestones = list(milestones)
        self._start("MultiStepLR", locals())


class ExponentialLR(LRScheduler):
    """Multiplies the rate by `gamma` at every step."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self._start("ExponentialLR", locals())


class LinearLR(LRScheduler):
    """Moves a factor of the rate along a line, for `total_iters` steps."""

    def __init__(
        self,
        optimizer: Optimizer,
        start_factor: float = 1 / 3,
        end_factor: float = 1.0,
        total_iters: int = 5,
        last_epoch: int = -1,
    ) -> None:
        self._start("LinearLR", locals())


class PolynomialLR(LRScheduler):
    """Lowers the rate to 0 in `total_iters` steps."""

    def __init__(
        self, optimizer: Optimizer, total_iters: int = 5, power: float = 1.0, last_epoch: int = -1
    ) -> None:
        self._start("PolynomialLR", locals())


class CosineAnnealingLR(LRScheduler):
    """Lowers the rate to `eta_min` along half a cosine of `T_max` steps."""

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self._start("CosineAnnealingLR", locals())


class CosineAnnealingWarmRestarts(LRScheduler):
    """Half cosines of `T_0` steps at first, each `T_mult` times as long as the last."""

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        self._start("CosineAnnealingWarmRestarts", locals())


class CyclicLR(LRScheduler):
    """Moves the rate up and down, and the momentum or the first beta against it."""

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: PerGroup,
        max_lr: PerGroup,
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        *,
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.8,
        max_momentum: PerGroup = 0.9,
        last_epoch: int = -1,
    ) -> None:
        self._start("CyclicLR", locals())


class OneCycleLR(LRScheduler):
    """One rise and fall over `total_steps`, or `epochs` times `steps_per_epoch`."""

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: PerGroup,
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: str = "cos",
        cycle_momentum: bool = True,
        base_momentum: PerGroup = 0.85,
        max_momentum: PerGroup = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR: give total_steps, or epochs and steps_per_epoch")
            total_steps = epochs * steps_per_epoch
        self._start("OneCycleLR", arguments(locals(), "epochs", "steps_per_epoch"))


class LambdaLR(LRScheduler):
    """The initial rate times a function of the epoch: one for all groups, or one for each."""

    def __init__(
        self, optimizer: Optimizer, lr_lambda: Factor | Sequence[Factor], last_epoch: int = -1
    ) -> None:
        each = lr_lambda if isinstance(lr_lambda, Sequence) else [lr_lambda]
        if not all(map(callable, each)):
            raise TypeError("lr_lambda must be a function, or a list of them")
        # They are owned here, where the collector can see what they refer to.
        self._factors = [partial(function) for function in each]
        weak = [weakref.proxy(factor) for factor in self._factors]
        self._start("LambdaLR", locals(), weak if each is lr_lambda else weak[0])


class SequentialLR(LRScheduler):
    """Runs each schedule from its epoch 0, and the next from each milestone on."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        expect("schedulers", schedulers, list, tuple)
        self._schedulers = list(schedulers)
        parts = [stepped_by_library("each scheduler", part, LRScheduler) for part in schedulers]
        self._start("SequentialLR", locals(), parts, milestones)


class OneCycle(LRScheduler):
    """DeepSpeed's cycle, and then a decay. While it cycles it sets `beta2`, unless that is None."""

    def __init__(
        self,
        optimizer: Optimizer,
        cycle_min_lr: PerGroup,
        cycle_max_lr: PerGroup,
        decay_lr_rate: float = 0.0,
        cycle_first_step_size: int = 2000,
        cycle_second_step_size: int | None = None,
        cycle_first_stair_count: int = 0,
        cycle_second_stair_count: int | None = None,
        decay_step_size: int = 0,
        cycle_momentum: bool = True,
        cycle_min_mom: float = 0.8,
        cycle_max_mom: float = 0.9,
        decay_mom_rate: float = 0.0,
        last_batch_iteration: int = -1,
        *,
        beta2: float | None = 0.99,
    ) -> None:
        self._start("OneCycle", locals())


class WarmupLR(LRScheduler):
    """DeepSpeed's: rises, by default to the group's rate, and then stays."""

    def __init__(
        self,
        optimizer: Optimizer,
        warmup_min_lr: PerGroup = 0.0,
        warmup_max_lr: PerGroup | None = None,
        warmup_num_steps: int = 1000,
        warmup_type: str = "log",
        last_batch_iteration: int = -1,
    ) -> None:
        self._start("WarmupLR", locals())


class WarmupDecayLR(LRScheduler):
    """DeepSpeed's: rises, by default to the group's rate, and then falls back in a line."""

    def __init__(
        self,
        optimizer: Optimizer,
        total_num_steps: int,
        warmup_min_lr: PerGroup = 0.0,
        warmup_max_lr: PerGroup | None = None,
        warmup_num_steps: int = 1000,
        warmup_type: str = "log",
        last_batch_iteration: int = -1,
    ) -> None:
        self._start("WarmupDecayLR", locals())


class WarmupCosineLR(LRScheduler):
    """DeepSpeed's: rises to the group's rate, and then falls along a cosine."""

    def __init__(
        self,
        optimizer: Optimizer,
        total_num_steps: int,
        warmup_min_ratio: float = 0.0,
        warmup_num_steps: int = 1000,
        cos_min_ratio: float = 1e-4,
        warmup_type: str = "log",
        last_batch_iteration: int = -1,
    ) -> None:
        self._start("WarmupCosineLR", locals())


class ReduceLROnPlateau(Stateful):
    """Lowers the rates when a metric has stopped improving. Give every rank the same metric."""

    def __init__(
        self,
        optimizer: Optimizer,
        mode: str = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: str = "rel",
        cooldown: int = 0,
        min_lr: PerGroup = 0.0,
        eps: float = 1e-8,
    ) -> None:
        options = arguments(locals(), "optimizer")
        self.optimizer = local_optimizer(optimizer)
        self._native = _core.training.ReduceLROnPlateau(self.optimizer._native, options)

    def step(self, metrics: SupportsFloat) -> None:
        self._native.step(number("metrics", metrics))

    def get_last_lr(self) -> list[float]:
        return self._native.get_last_lr()
