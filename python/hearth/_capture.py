"""A training step as CUDA graphs."""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from functools import partial, update_wrapper
from typing import Any

from hearth import _core
from hearth._tensor import Tensor

__all__ = ["capture", "outside_capture"]

_thread = threading.local()


class capture:
    """Wraps a step that takes tensors, and returns None, a tensor, or a tuple or list of them.

    On a GPU the first call runs it, the second records it, and later ones replay its kernels
    without running Python, so whatever changes must be a tensor. Optimizers, schedules, random
    numbers and DataParallel go on as usual. Results are detached. On the CPU every call runs it.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"capture: function must be callable, not a {type(function).__name__}")
        update_wrapper(self, function, updated=())
        self._function = function
        self._native = _core.training.new_capturer()
        self._result_type: type = type(None)
        self._recorded_work: list[Callable[[], object]] = []

    def _step(self, inputs: list[Tensor]) -> Any:
        if _core.training.is_being_recorded():
            self._recorded_work = []
            _thread.recording = weakref.ref(self)
        result = self._function(*inputs)
        self._result_type = type(result)
        return [] if result is None else [result] if isinstance(result, Tensor) else result

    def __call__(self, *inputs: Tensor) -> Any:
        if not all(isinstance(x, Tensor) for x in inputs):
            raise TypeError("a captured step takes only Tensors")
        outputs = self._native.call(self._step, inputs)
        if issubclass(self._result_type, (tuple, list)):
            return outputs if self._result_type is list else tuple(outputs)
        return outputs[0] if outputs else None

    @property
    def replays(self) -> int:
        """How many calls have been replayed, without running the function."""
        return self._native.replays()


def outside_capture(work: Callable[[], object]) -> None:
    """Runs `work` now, and within a captured step also at this point of every replay."""
    # It is owned here, where the collector can see what it refers to.
    kept = partial(work)
    if _core.training.is_being_recorded():
        _thread.recording()._recorded_work.append(kept)
    _core.training.outside_capture(weakref.proxy(kept))
