"""Scopes that change how operations are recorded and rounded, on this thread."""

from __future__ import annotations

import threading
from contextlib import ContextDecorator
from typing import Any

from hearth import _core
from hearth._dtypes import bfloat16, canonical_heat_type

__all__ = ["autocast", "is_grad_enabled", "no_grad"]


class _Scope(ContextDecorator):
    def __init__(self, open_scope: Any) -> None:
        self._open_scope = open_scope
        # A decorator's one object serves every call, nested or on other threads.
        self._thread = threading.local()

    def __enter__(self) -> None:
        vars(self._thread).setdefault("open", []).append(self._open_scope())

    def __exit__(self, *exception: object) -> None:
        self._thread.open.pop().close()


class no_grad(_Scope):
    """Stops autograd's recording, in a `with` block or a decorated function."""

    def __init__(self) -> None:
        super().__init__(_core.open_no_grad)


class autocast(_Scope):
    """Mixed precision: products take a 16-bit float, and losses and sums give float32.

    It holds for every device, so `device_type` has no effect.
    """

    def __init__(self, device_type: str = "", dtype: Any = bfloat16, enabled: bool = True) -> None:
        if not isinstance(device_type, str):
            raise TypeError("autocast: the first argument is a device type; use dtype=")
        lowered = canonical_heat_type(dtype)
        super().__init__(lambda: _core.open_autocast(lowered, enabled))


def is_grad_enabled() -> bool:
    """Whether this thread records operations for autograd."""
    return _core.is_grad_enabled()
