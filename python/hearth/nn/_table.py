"""A module's parameters, buffers or children."""

from __future__ import annotations

import weakref
from collections.abc import ItemsView, Iterator, MutableMapping, ValuesView
from typing import Any, TypeVar

T = TypeVar("T")


class Table(MutableMapping[str, T]):
    """Its entries are also plain attributes of the module, so that `forward` reads them fast."""

    def __init__(self, module: Any) -> None:
        self._module = weakref.ref(module)
        self._entries: dict[str, T] = {}

    def __getitem__(self, name: str) -> T:
        return self._entries[name]

    def __setitem__(self, name: str, value: T) -> None:
        self._entries[name] = value
        if (module := self._module()) is not None:
            vars(module)[name] = value
            module._changed()

    def __delitem__(self, name: str) -> None:
        del self._entries[name]
        if (module := self._module()) is not None:
            del vars(module)[name]
            module._changed()

    def __contains__(self, name: object) -> bool:
        return name in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def values(self) -> ValuesView[T]:
        return self._entries.values()

    def items(self) -> ItemsView[str, T]:
        return self._entries.items()
