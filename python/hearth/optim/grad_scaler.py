"""Loss scaling for float16."""

from __future__ import annotations

from typing import Any

from hearth import _core
from hearth._arguments import arguments, expect
from hearth._tensor import Tensor
from hearth.communication import sanitize_comm
from hearth.optim._bound import Stateful, stepped_by_library
from hearth.optim.dp_optimizer import DASO, DataParallelOptimizer
from hearth.optim.optimizer import Optimizer

__all__ = ["GradScaler"]

Stepped = Optimizer | DataParallelOptimizer | DASO
_STEPPED = (Optimizer, DataParallelOptimizer, DASO)


class GradScaler(Stateful):
    """Keeps small gradients from rounding to 0. The ranks of `comm` skip a bad step together.

    Without `dynamic` the scale stays as it is. It serves every device, so `device` has no effect.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 65536.0,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
        *,
        dynamic: bool = True,
        min_scale: float = 2.0**-14,
        comm: Any = None,
    ) -> None:
        expect("device", device, str)
        comm = sanitize_comm(comm)
        self._native = _core.training.new_scaler(arguments(locals(), "device"))
        self._enabled = enabled

    def scale(self, outputs: Tensor) -> Tensor:
        """The loss times the scale. A 16-bit loss becomes float32."""
        expect("outputs", outputs, Tensor)
        return self._native.scale(outputs)

    def unscale_(self, optimizer: Stepped) -> None:
        """Divides the gradients by the scale, as is needed before clipping them. Collective."""
        expect("optimizer", optimizer, *_STEPPED)
        self._native.unscale(optimizer._native)

    def step(self, optimizer: Stepped) -> bool:
        """Unscales and steps, or returns False if any rank's gradient is not finite. Collective."""
        return self._native.step(stepped_by_library("optimizer", optimizer, *_STEPPED))

    def update(self) -> None:
        """Adapts the scale, once all optimizers have stepped."""
        self._native.update()

    def get_scale(self) -> float:
        return self._native.get_scale()

    def is_enabled(self) -> bool:
        return self._enabled
