"""The buffer arguments of a Communicator's methods, as views that C++ sends from and fills."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from hearth import _core, _mpi4py
from hearth._exchange import foreign_memory

if TYPE_CHECKING:
    from hearth._tensor import Tensor


def _view_of(name: str, data: Any, is_written: bool) -> Tensor:
    if isinstance(data, _core.Array):
        return _core.detach(_core.local(data))
    view, is_copy = foreign_memory(data, None)
    if view is None:
        raise TypeError(f"{name} must be an array, not a {type(data).__name__}")
    if is_written and (
        is_copy or (type(data).__module__ == "numpy" and not hasattr(data, "__len__"))
    ):
        raise ValueError(f"{name} cannot be written: it is read-only, unaligned or byte-swapped")
    return view


def _numbers(name: str, given: Any, ranks: int) -> list[int]:
    given = given.tolist() if hasattr(given, "tolist") else given
    each = given if isinstance(given, Sequence) else [given] * ranks
    numbers = [operator.index(number) for number in each]
    if len(numbers) != ranks or min(numbers) < 0:
        raise ValueError(f"{name} are {numbers}; give {ranks} numbers, none of them negative")
    return numbers


class Buffer:
    """An array, or `(array, counts)` or `(array, counts, displacements)`.

    As in Heat, counts are entries of an axis for our arrays, and elements for all others. mpi4py's
    `(array, (counts, displacements), datatype)` and its like are understood too.
    """

    def __init__(self, name: str, given: Any, is_written: bool) -> None:
        data, *layout = given if isinstance(given, (tuple, list)) and given else (given,)
        self.name = name
        self.view = _view_of(name, data, is_written)
        self._is_ours = isinstance(data, _core.Array)
        self._is_written = is_written
        if layout and _mpi4py.is_datatype(layout[-1]):
            _mpi4py.check_datatype(name, layout.pop(), self.view.dtype)
        if len(layout) == 1 and isinstance(pair := layout[0], tuple) and len(pair) == 2:
            is_nested = pair[1] is None or hasattr(pair[0], "__len__")
            layout = list(pair) if is_nested else layout
        if len(layout) > 2:
            raise ValueError(f"{name} has more than an array, counts and displacements")
        self._counts, self._starts = [*layout, None, None][:2]

    def _flat(self) -> Tensor:
        if self._is_written and self.view.ndim > 1 and not self.view.is_contiguous():
            raise ValueError(f"{self.name} must be contiguous, to be cut by elements")
        return self.view.reshape(-1)

    def whole(self) -> Tensor:
        """What one message holds."""
        return self.view if self._counts is None and self._starts is None else self.pieces(1, 0)[0]

    def pieces(self, ranks: int, axis: int) -> list[Tensor]:
        """What belongs to each rank. Without counts, all get equally much."""
        view = self.view if self.view.ndim > 0 else self._flat()
        if not -view.ndim <= axis < view.ndim:
            raise IndexError(f"{self.name} has {view.ndim} axes, so no axis {axis}")
        axis %= view.ndim
        by_entries = view.shape[0] % ranks == 0 if self._counts is None else self._is_ours
        if axis == 0 and not by_entries:
            view = self._flat()
        length = view.shape[axis]
        if self._counts is None and length % ranks != 0:
            raise ValueError(f"{self.name} has {length} entries for {ranks} ranks; give counts")
        given = length // ranks if self._counts is None else self._counts
        counts = _numbers(f"{self.name}'s counts", given, ranks)
        starts = list(accumulate(counts[:-1], initial=0))
        if self._starts is not None:
            starts = _numbers(f"{self.name}'s displacements", self._starts, ranks)
        spans = [slice(start, start + count) for start, count in zip(starts, counts, strict=True)]
        self._check_spans(spans, length)
        return [view[(*[slice(None)] * axis, span)] for span in spans]

    def _check_spans(self, spans: list[slice], length: int) -> None:
        end = 0
        for span in sorted((s for s in spans if s.stop > s.start), key=lambda s: s.start):
            if span.stop > length:
                raise ValueError(f"{self.name} has {length} entries, but counts reach {span.stop}")
            if self._is_written and span.start < end:
                raise ValueError(f"{self.name}'s pieces overlap at entry {span.start}")
            end = span.stop


def source(given: Any, name: str = "sendbuf") -> Buffer:
    return Buffer(name, given, is_written=False)


def target(given: Any, name: str = "recvbuf") -> Buffer:
    return Buffer(name, given, is_written=True)
