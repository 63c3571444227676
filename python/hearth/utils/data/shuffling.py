"""Heat's shuffles of a dataset's attributes across the ranks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import hearth as ht
from hearth import _core

__all__ = ["dataset_irecv", "dataset_ishuffle", "dataset_shuffle"]

Attributes = Sequence[Sequence[Any]]


def _samples(dataset: Any, local: str, whole: str | None) -> ht.DNDarray:
    comm = ht.sanitize_comm(getattr(dataset, "comm", None))
    own = ht.as_tensor(getattr(dataset, local))
    array = getattr(dataset, whole or "htdata", None)
    if isinstance(array, ht.DNDarray) and array.split is None:
        comm = ht.MPI_SELF
    return ht.asarray(own, is_split=0, comm=comm)


def dataset_ishuffle(dataset: Any, attrs: Attributes) -> None:
    """Starts `dataset_shuffle`, which `dataset_irecv` finishes. Collective."""
    if not attrs or any(isinstance(pair, str) or len(pair) != 2 for pair in attrs):
        raise ValueError(f'attrs must be like [["data", "htdata"], ["targets", None]], not {attrs}')
    dataset_irecv(dataset)
    arrays = [_samples(dataset, local, whole) for local, whole in attrs]
    seed = getattr(dataset, "_shuffle_seed", ht.random.get_state()["seed"])
    done = getattr(dataset, "_shuffle_count", 0)
    dataset._under_way = (attrs, _core.data.start_shuffle(arrays, seed, done))
    dataset._shuffle_count = done + 1


def dataset_irecv(dataset: Any) -> None:
    """Waits for the samples of `dataset_ishuffle`, if any, and sets the attributes."""
    if getattr(dataset, "_under_way", None) is None:
        return
    (attrs, shuffle), dataset._under_way = dataset._under_way, None
    for (local, whole), rows in zip(attrs, shuffle.finish(), strict=True):
        if whole is not None:
            old = getattr(dataset, whole)
            new = ht.asarray(rows, is_split=None if old.split is None else 0, comm=old.comm)
            setattr(dataset, whole, new)
        setattr(dataset, local, rows if whole is None else new.larray)


def dataset_shuffle(dataset: Any, attrs: Attributes) -> None:
    """Gives the samples a new order across all ranks, each of which keeps its number. Collective.

    Each entry of `attrs` names a Tensor of this rank's samples, and the DNDarray that it is the
    shard of, or None. The attributes get new arrays, and the old ones stay as they are.
    """
    dataset_ishuffle(dataset, attrs)
    dataset_irecv(dataset)
