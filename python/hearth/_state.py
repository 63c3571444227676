"""States: dicts of arrays and numbers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hearth._array import Array
from hearth._creation import as_tensor
from hearth._dndarray import Replicas


def is_number(value: Any) -> bool:
    """Whether it is one of Python's or NumPy's."""
    is_numpy = type(value).__module__ == "numpy" and not hasattr(value, "__len__")
    return isinstance(value.item() if is_numpy else value, (int, float, complex))


def checked_state(op: str, state: Mapping[str, Any]) -> dict[str, Any]:
    """A state as C++ takes it. Other libraries' arrays become Tensors."""
    if not isinstance(state, Mapping):
        raise TypeError(f"{op}: a state is a dict, not a {type(state).__name__}")
    entries: dict[str, Any] = {}
    for name, value in state.items():
        if not isinstance(name, str):
            raise TypeError(f"{op}: the state's names are strings, unlike {name!r}")
        if isinstance(value, (Array, Replicas)) or is_number(value):
            entries[name] = value
        elif isinstance(value, Mapping):
            entries[name] = checked_state(op, value)
        elif hasattr(value, "__array__"):
            entries[name] = as_tensor(value)
        else:
            raise TypeError(
                f"{op}: the state's {name!r} is a {type(value).__name__}, not an array or a number"
            )
    return entries
