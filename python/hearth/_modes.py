"""Scopes that change how operations are recorded and rounded, on this thread."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import ContextDecorator
from functools import wraps
from typing import Any, TypeVar

from hearth import _core
from hearth._dtypes import bfloat16, canonical_heat_type

__all__ = [
    "autocast",
    "enable_grad",
    "inference_mode",
    "is_grad_enabled",
    "no_grad",
    "trace_region",
]

F = TypeVar("F", bound=Callable[..., Any])


class _Scope(ContextDecorator):
    def __init__(self, open_scope: Any) -> None:
        self._open_scope = open_scope
        # A decorator's one object serves every call, nested or on other threads.
        self._thread = threading.local()

    def __enter__(self) -> None:
        vars(self._thread).setdefault("open", []).append(self._open_scope())

    def __exit__(self, *exception: object) -> None:
        self._thread.open.pop().close()

    def __call__(self, function: F) -> F:
        from inspect import isgeneratorfunction

        if not isgeneratorfunction(function):
            return super().__call__(function)

        # A generator's body runs after the call, and takes turns with its caller's.
        @wraps(function)
        def in_turns(*args: Any, **kwargs: Any) -> Any:
            generator = function(*args, **kwargs)
            resume, received = generator.send, None
            while True:
                try:
                    with self:
                        produced = resume(received)
                except StopIteration as end:
                    return end.value
                try:
                    resume, received = generator.send, (yield produced)
                except BaseException as error:
                    resume, received = generator.throw, error

        return in_turns  # type: ignore[return-value]


class no_grad(_Scope):
    """Stops autograd's recording, in a `with` block or a decorated function."""

    def __init__(self) -> None:
        super().__init__(_core.open_no_grad)


inference_mode = no_grad


class enable_grad(_Scope):
    """Starts autograd's recording again, within `no_grad`."""

    def __init__(self) -> None:
        super().__init__(_core.open_with_grad)


class autocast(_Scope):
    """Mixed precision: products take a 16-bit float, and losses and sums give float32.

    It holds for every device, so `device_type` has no effect.
    """

    def __init__(self, device_type: str = "", dtype: Any = bfloat16, enabled: bool = True) -> None:
        if not isinstance(device_type, str):
            raise TypeError("autocast: the first argument is a device type; use dtype=")
        lowered = canonical_heat_type(dtype)
        super().__init__(lambda: _core.open_autocast(lowered, enabled))


class trace_region(_Scope):
    """Names a `with` block or a decorated function in the timeline of HEARTH_TRACE."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str):
            raise TypeError(f"trace_region: the name is a string, not {type(name).__name__}")
        super().__init__(lambda: _core.open_trace_region(name))


def is_grad_enabled() -> bool:
    """Whether this thread records operations for autograd."""
    return _core.is_grad_enabled()
