"""Parameters that are spread over the ranks, as they are at ZeRO stage 3."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from typing import Any

from hearth import _core
from hearth._tensor import Tensor
from hearth.communication import sanitize_comm
from hearth.nn._arguments import tensors_of

__all__ = ["GatheredParameters", "ShardedInit"]


class _ThisThread(threading.local):
    shards = False


_thread = _ThisThread()


def _shard_if_asked(parameters: Iterable[tuple[str, Tensor]]) -> None:
    if _thread.shards:
        _core.training.shard_if_asked(list(parameters))


@contextmanager
def ShardedInit(comm: Any = None) -> Iterator[None]:
    """Builds a model that no rank could hold.

    In the block, a module's parameters are cut over the ranks when its constructor ends, with the
    values of rank 0. So constructing is collective, and later writes need GatheredParameters.
    """
    with closing(_core.training.open_sharded_init(sanitize_comm(comm))):
        before, _thread.shards = _thread.shards, True
        try:
            yield
        finally:
            _thread.shards = before


@contextmanager
def GatheredParameters(parameters: Tensor | Iterable[Tensor]) -> Iterator[None]:
    """In the block, these parameters have all their values on every rank. Collective.

    What is written to them is kept, and all ranks must write the same. Those that are not sharded
    are passed over.
    """
    with closing(_core.training.open_gathered(tensors_of(parameters))):
        yield
