"""Modules that hold other modules, or parameters."""

from __future__ import annotations

from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from itertools import count
from typing import Any, TypeVar

from hearth._tensor import Tensor
from hearth.nn._table import Table
from hearth.nn.module import Module
from hearth.nn.parameter import Parameter

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]

L = TypeVar("L", bound="_List")


def _as_parameter(value: Any) -> Any:
    is_plain = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if is_plain else value


class _Container(Module):
    _table = "_modules"

    @property
    def _entries(self) -> Table[Any]:
        return vars(self)[self._table]

    def _put(self, name: str, value: Any) -> None:
        self._register(self._table, name, _as_parameter(value))

    def __len__(self) -> int:
        return len(self._entries)

    def extra_repr(self) -> str:
        listed = self.named_parameters(recurse=False) if self._table == "_parameters" else ()
        return "\n".join(f"({name}): {x.dtype} of shape {x.shape}" for name, x in listed)


class _List(_Container):
    def _refill(self, values: list[Any]) -> None:
        self._entries.clear()
        self.extend(values)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._entries.values())

    def __getitem__(self, index: int | slice) -> Any:
        chosen = list(self)[index]
        if not isinstance(index, slice):
            return chosen
        return (ModuleList if self._table == "_modules" else ParameterList)(chosen)

    def __setitem__(self, index: int, value: Any) -> None:
        self._put(list(self._entries)[index], value)

    def __delitem__(self, index: int | slice) -> None:
        values = list(self)
        del values[index]
        self._refill(values)

    def __iadd__(self: L, values: Iterable[Any]) -> L:
        return self.extend(values)

    def append(self: L, value: Any) -> L:
        # A slice of a Sequential keeps its names, so the length may be one of them.
        self._put(next(str(n) for n in count(len(self)) if str(n) not in self._entries), value)
        return self

    def extend(self: L, values: Iterable[Any]) -> L:
        for value in list(values):
            self.append(value)
        return self

    def insert(self: L, index: int, value: Any) -> L:
        order = list(range(len(self)))
        order.insert(index, len(self))
        values = list(self.append(value))
        self._refill([values[position] for position in order])
        return self

    def pop(self, index: int | slice = -1) -> Any:
        value = self[index]
        del self[index]
        return value


class _Dict(_Container):
    def __getitem__(self, key: str) -> Any:
        return self._entries[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self._put(key, value)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def keys(self) -> KeysView[str]:
        return self._entries.keys()

    def values(self) -> ValuesView[Any]:
        return self._entries.values()

    def items(self) -> ItemsView[str, Any]:
        return self._entries.items()

    def pop(self, key: str) -> Any:
        return self._entries.pop(key)

    def clear(self) -> None:
        self._entries.clear()

    def update(self, entries: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> None:
        for key, value in dict(entries).items():
            self[key] = value


class ModuleList(_List):
    """A list of modules, which are named "0", "1" and so on. It has no forward pass."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])


class Sequential(_List):
    """Applies its modules in turn. One dict in their place gives them names."""

    def __init__(self, *modules: Module | Mapping[str, Module]) -> None:
        super().__init__()
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            for name, module in modules[0].items():
                self.add_module(name, module)
        else:
            self.extend(modules)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return Sequential(dict(list(self._entries.items())[index]))
        return super().__getitem__(index)

    def __add__(self, other: Iterable[Module]) -> Sequential:
        return Sequential(*self, *other)

    def forward(self, input: Any) -> Any:
        for module in self._modules.values():
            if module is not None:
                input = module(input)
        return input


class ModuleDict(_Dict):
    """Modules by name. It has no forward pass."""

    def __init__(self, modules: Mapping[str, Module] | None = None) -> None:
        super().__init__()
        self.update(modules or {})


class ParameterList(_List):
    """A list of parameters. Tensors that are put in become Parameters."""

    _table = "_parameters"

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)


class ParameterDict(_Dict):
    """Parameters by name. Tensors that are put in become Parameters."""

    _table = "_parameters"

    def __init__(self, parameters: Mapping[str, Tensor] | None = None) -> None:
        super().__init__()
        self.update(parameters or {})
