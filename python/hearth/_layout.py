"""Which rank holds what."""

from __future__ import annotations

from typing import Any

from hearth import _core
from hearth._dndarray import DNDarray
from hearth._tensor import Tensor
from hearth.communication import get_comm

__all__ = ["balance", "beside_shards", "collect", "gather", "print0", "redistribute", "resplit"]


def resplit(arr: DNDarray, axis: int | None = None) -> DNDarray:
    """A copy with the default cut along `axis`, or replicated. Collective if split."""
    return _core.resplit(arr, axis)


def balance(array: DNDarray, copy: bool = False) -> DNDarray:
    """The array with the default cut: itself, changed, or a copy."""
    return resplit(array, array.split) if copy else array.balance_()


def redistribute(arr: DNDarray, lshape_map: Any = None, target_map: Any = None) -> DNDarray:
    """A copy in which each rank has a count, or a local shape, of `target_map`.

    Without that it has the default cut. `lshape_map` is not needed, since every rank knows it.
    """
    if target_map is None or arr.split is None:
        return resplit(arr, arr.split)
    rows = target_map.tolist() if hasattr(target_map, "tolist") else target_map
    counts = [row[arr.split] if isinstance(row, (list, tuple)) else row for row in rows]
    return _core.redistribute(arr, counts, None)


def collect(arr: DNDarray, target_rank: int = 0) -> DNDarray:
    """A copy with the same split, all of which lies on one rank."""
    return _core.collect(arr, target_rank)


def gather(x: DNDarray, /) -> Tensor:
    """The whole array on every rank. Its gradient is taken to be the same on all."""
    return _core.gather(x)


def beside_shards(x: DNDarray, /) -> Tensor:
    """The whole array, for work with each rank's shard. Its gradient is summed over the ranks."""
    return _core.beside_shards(x)


def print0(*values: Any, **options: Any) -> None:
    """Prints on rank 0 only. All ranks call it, since showing a split array is collective."""
    texts = [str(value) for value in values]
    if get_comm().rank == 0:
        print(*texts, **options)
