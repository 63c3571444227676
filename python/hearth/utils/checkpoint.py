"""Trading time for memory: the backward pass computes again what it would have found saved."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from hearth import _core
from hearth._array import Array
from hearth._dndarray import DNDarray
from hearth._nesting import map_arrays
from hearth._tensor import Tensor

__all__ = ["checkpoint", "is_recomputing"]


def _shards(nested: Any) -> list[Tensor]:
    shards: list[Tensor] = []
    map_arrays(lambda x: shards.append(_core.local(x)), nested)
    return shards


def _with_shards(nested: Any, shards: Iterable[Tensor]) -> Any:
    rest = iter(shards)

    def replaced(x: Array) -> Array:
        return _core.with_shard(x, next(rest)) if isinstance(x, DNDarray) else next(rest)

    return map_arrays(replaced, nested)


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Calls `function(*args, **kwargs)`, and keeps only the arguments for the backward pass.

    That calls it once more, always with the same random numbers and autocast state, so
    `use_reentrant` and `preserve_rng_state` have no effect. Arguments and results may hold Tensors
    and DNDarrays, also within tuples, lists and dicts.
    """
    if not callable(function):
        raise TypeError(f"checkpoint: function must be callable, not a {type(function).__name__}")
    arguments = map_arrays(lambda x: x.detach(), (args, kwargs))
    first_results: list[Any] | None = []

    def on_shards(shards: list[Tensor]) -> list[Tensor]:
        positional, named = _with_shards(arguments, shards)
        result = function(*positional, **named)
        if first_results is not None:
            first_results.append(result)
        return _shards(result)

    results = first_results
    try:
        shards = _core.autograd.checkpoint(on_shards, _shards((args, kwargs)))
    finally:
        # The graph holds `on_shards`, which must not hold the graph in turn.
        first_results = None
    return _with_shards(results, shards)[0]


def is_recomputing() -> bool:
    """Whether this is the second call, which should leave out side effects as batch norms do."""
    return _core.autograd.is_recomputing()
