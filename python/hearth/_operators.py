"""Python's operators, for arrays and for the expressions inside `fuse`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import hearth as ht
from hearth import _core

T = TypeVar("T")


def _with_converted(apply: Any, x: Any, other: Any, reflected: bool = False) -> Any:
    """For an operand that is no number or array of the same kind, such as NumPy's."""
    convertible = isinstance(other, (_core.Array, list, tuple)) or hasattr(other, "__array__")
    if not convertible or not isinstance(x, (ht.DNDarray, ht.Tensor)):
        return NotImplemented
    other = ht._creation.array_beside(other, x)
    return apply(other, x) if reflected else apply(x, other)


def unary(name: str) -> Callable[[T], T]:
    apply = _core.operations[name].apply

    def method(self: T, /) -> T:
        return apply(self)

    method.__name__ = name
    method.__doc__ = f"`hearth.{name}` of this array."
    return method


def binary(name: str, in_place: bool = False) -> Callable[[T, Any], T]:
    operation = _core.operations[name]
    apply = operation.apply_in_place if in_place else operation.apply

    def method(self: T, other: Any, /) -> T:
        result = apply(self, other)
        return _with_converted(apply, self, other) if result is NotImplemented else result

    return method


def named(name: str, in_place: bool = False) -> Callable[[T, Any], T]:
    """`binary` for a method such as `add_`, whose NotImplemented Python would not act on."""
    operator: Callable[[T, Any], T] = binary(name, in_place)

    def method(self: T, other: Any, /) -> T:
        result = operator(self, other)
        if result is NotImplemented:
            raise TypeError(f"{name}: expected an array or a number, not {type(other).__name__}")
        return result

    return method


def reflected(name: str) -> Callable[[T, Any], T]:
    apply = _core.operations[name].apply

    def method(self: T, other: Any, /) -> T:
        result = apply(other, self)
        return _with_converted(apply, self, other, True) if result is NotImplemented else result

    return method


def lend_operators(source: type, target: type) -> None:
    """Gives `target` the operators of `source` that compute elementwise, and not in place."""
    for name, method in vars(source).items():
        is_operator = name.startswith("__") and getattr(method, "__module__", "") == __name__
        if is_operator and (not name.startswith("__i") or name == "__invert__"):
            setattr(target, name, method)
