"""Checks of what users pass."""

from __future__ import annotations

from typing import Any


def expect(name: str, value: Any, *kinds: type) -> None:
    if not isinstance(value, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise TypeError(f"{name} must be of type {wanted}, not {type(value).__name__}")


def number(name: str, value: Any) -> float:
    """A number, or the only element of an array."""
    if not hasattr(value, "__float__"):
        raise TypeError(f"{name} must be a number, not a {type(value).__name__}")
    return float(value)


def arguments(scope: dict[str, Any], *left_out: str) -> dict[str, Any]:
    """A method's `locals()` as the C++ options of the same names."""
    return {k: v for k, v in scope.items() if k not in ("self", "__class__", *left_out)}
