"""Groups of ranks."""

from __future__ import annotations

from typing import Any

from hearth import _core


class Communicator(_core.Communicator):
    """A group of ranks, all of which call its collectives in the same order."""

    __slots__ = ()


def get_comm() -> Communicator:
    """The communicator of new arrays that name none."""
    return _core.world()


def sanitize_comm(comm: Any) -> Communicator:
    """`comm` as one of ours, by default `get_comm()`."""
    if comm is None:
        return get_comm()
    if isinstance(comm, Communicator):
        return comm
    raise TypeError(f"expected a communicator, got a {type(comm).__name__}")
