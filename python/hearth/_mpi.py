"""`hearth.MPI`: the constants and requests of a Communicator's methods, named as in mpi4py."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any

from hearth import _core, _mpi4py
from hearth._errors import CommError

_OF_OBJECTS: dict[str, Callable[[Any, Any], Any]] = {
    "SUM": operator.add,
    "PROD": operator.mul,
    "MIN": min,
    "MAX": max,
    "BAND": operator.and_,
    "BOR": operator.or_,
    "LAND": lambda a, b: a and b,
    "LOR": lambda a, b: a or b,
}


class Op(Enum):
    """How a reduction combines values. Calling it combines two Python objects."""

    SUM = "sum"
    PROD = "prod"
    MIN = "min"
    MAX = "max"
    BAND = "and"
    BOR = "or"
    LAND = "logical and"
    LOR = "logical or"

    def __call__(self, a: Any, b: Any) -> Any:
        return _OF_OBJECTS[self.name](a, b)


class _Marker(Enum):
    IN_PLACE = "in place"


SUM, PROD, MIN, MAX, BAND, BOR, LAND, LOR = Op
IN_PLACE = _Marker.IN_PLACE


def _checked_op(op: Any) -> Op:
    if isinstance(op, Op):
        return op
    if (mpi := _mpi4py.loaded()) is None or not isinstance(op, mpi.Op):
        raise TypeError(f"op must be an operation such as MPI.SUM, not a {type(op).__name__}")
    for own in Op:
        if op == getattr(mpi, own.name):
            return own
    raise ValueError(f"op is not supported; choose from {', '.join(Op.__members__)}")


def _is_in_place(buffer: Any) -> bool:
    return buffer is IN_PLACE or buffer is getattr(_mpi4py.loaded(), "IN_PLACE", IN_PLACE)


class Request:
    """Communication in flight. Leave its buffers alone until `Wait` returns or `Test` is true.

    If it is dropped, the communication still goes on, but what it receives may never show.
    """

    __slots__ = ("_failed", "_native")

    def __init__(self, native: Any = None) -> None:
        self._native = native
        self._failed = False

    def _advance(self, waits: bool) -> bool:
        if self._failed:
            raise CommError("the request has failed or been interrupted, and has no result")
        try:
            return self._native is None or self._native.advance(waits)
        except BaseException:
            self._failed = True
            raise

    def Wait(self) -> bool:
        """Returns once it is done."""
        return self._advance(True)

    def Test(self) -> bool:
        """Whether it is done. Never blocks."""
        return self._advance(False)

    wait = Wait

    @staticmethod
    def Waitall(requests: Iterable[Request]) -> bool:
        """Returns once all are done."""
        for request in requests:
            request.Wait()
        return True

    @staticmethod
    def Testall(requests: Iterable[Request]) -> bool:
        """Whether all are done."""
        return all(request.Test() for request in requests)


def __getattr__(name: str) -> Any:
    # The package's classes do not exist yet when this module loads.
    if name in ("COMM_WORLD", "COMM_SELF"):
        return _core.world() if name == "COMM_WORLD" else _core.alone()
    raise AttributeError(f"hearth.MPI has no {name}; the rest of MPI is in mpi4py")
