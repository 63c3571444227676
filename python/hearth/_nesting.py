"""Arrays within tuples, lists and dicts."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

from hearth._array import Array


def rebuilt(like: Any, entries: Iterable[Any]) -> Any:
    """A tuple or list of the type of `like`, which may be a named tuple."""
    return like._make(entries) if hasattr(like, "_make") else type(like)(entries)


def map_arrays(function: Callable[[Any], Any], value: Any) -> Any:
    """`value`, with what `function` gives in the place of each array."""
    if isinstance(value, Array):
        return function(value)
    if isinstance(value, (tuple, list)):
        return rebuilt(value, [map_arrays(function, entry) for entry in value])
    if isinstance(value, dict):
        mapped = copy.copy(value)
        for key, entry in value.items():
            mapped[key] = map_arrays(function, entry)
        return mapped
    return value
