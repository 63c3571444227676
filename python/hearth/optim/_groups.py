"""An optimizer's groups and state, as dicts that write through to the C++ ones."""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, MutableMapping
from numbers import Real
from typing import Any

from hearth._arguments import expect, number
from hearth._tensor import Tensor

Params = Iterable[Tensor] | Iterable[Mapping[str, Any]]

_FLAGS = (
    "adagrad_w_mode",
    "adam_w_mode",
    "amsgrad",
    "bias_correction",
    "nesterov",
    "wd_after_momentum",
)
_BETAS = ("beta1", "beta2")
_NOT_FOR_GROUPS = ("decoupled_weight_decay", "master_weights", "maximize", "state_dtype")


def numbers_of(options: Mapping[str, Any], known: Iterable[str] = ()) -> dict[str, float]:
    """The options that C++ keeps. Those that it knows must be numbers."""
    found: dict[str, float] = {}
    for name, value in options.items():
        if name == "betas":
            expect(name, value, tuple, list)
            if len(value) != len(_BETAS):
                raise ValueError(f"betas must be two numbers, not {len(value)}")
            found |= {key: number(name, beta) for key, beta in zip(_BETAS, value, strict=True)}
        elif isinstance(value, Real) or name in known:
            found[name] = number(name, value)
    return found


def checked_group(group: Mapping[str, Any]) -> dict[str, Any]:
    """A copy, whose "params" are a list of tensors."""
    expect("a parameter group", group, Mapping)
    if "params" not in group:
        raise ValueError('a parameter group needs "params"')
    params = group["params"]
    if isinstance(params, set):
        raise TypeError("params must be in the same order on all ranks, which a set is not")
    listed = [params] if isinstance(params, Tensor) else list(params)
    # As from named_parameters().
    listed = [x[1] if isinstance(x, tuple) and len(x) == 2 else x for x in listed]
    for x in listed:
        expect("each of params", x, Tensor)
    return {**group, "params": listed}


def checked_groups(params: Params) -> list[dict[str, Any]]:
    if isinstance(params, (Tensor, set)) or not isinstance(params, Iterable):
        raise TypeError(f"params must list tensors or dicts, and is a {type(params).__name__}")
    listed: list[Any] = list(params)
    are_groups = listed and isinstance(listed[0], Mapping)
    return [checked_group(group) for group in (listed if are_groups else [{"params": listed}])]


def native_group(group: Mapping[str, Any], known: Iterable[str] = ()) -> dict[str, Any]:
    return {"params": group["params"], "options": numbers_of(group, ("lr", *known))}


def refuse_unheeded(group: Mapping[str, Any], in_force: Container[str] = ()) -> None:
    """`in_force` are the options that the optimizer has on, and a group cannot turn off."""
    for name in _NOT_FOR_GROUPS:
        if group.get(name) or (name in in_force and group.get(name) is False):
            raise ValueError(f"{name} is not an option of a parameter group")


class ParamGroup(MutableMapping[str, Any]):
    """Parameters that share options. Keys that the optimizer does not know are kept."""

    def __init__(
        self, native: Any, position: int, given: Mapping[str, Any], in_force: Container[str] | None
    ) -> None:
        self._native, self._position, self._in_force = native, position, in_force
        # It holds what is no number, tells which numbers are integers, and keeps the Parameters.
        self._given = dict(given)

    def _entries(self) -> dict[str, Any]:
        entries = self._given | {"params": tuple(self._native.params(self._position))}
        for name, value in self._native.options(self._position).items():
            kind = bool if name in _FLAGS else type(self._given.get(name))
            entries[name] = kind(value) if kind in (bool, int) and value.is_integer() else value
        if all(name in entries for name in _BETAS):
            entries["betas"] = tuple(entries.pop(name) for name in _BETAS)
        return entries

    def __getitem__(self, name: str) -> Any:
        return self._entries()[name]

    def __setitem__(self, name: str, value: Any) -> None:
        if name == "params":
            raise TypeError("a group's params cannot be replaced; use add_param_group")
        if self._in_force is not None:
            refuse_unheeded({name: value}, self._in_force)
        for key, x in numbers_of({name: value}, self._native.options(self._position)).items():
            self._native.set_option(self._position, key, x)
        self._given[name] = value

    def __delitem__(self, name: str) -> None:
        if name in ("params", "betas", *self._native.options(self._position)):
            raise TypeError(f"{name!r} cannot be taken out of a group")
        del self._given[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries())

    def __len__(self) -> int:
        return len(self._entries())

    def __repr__(self) -> str:
        entries = self._entries()
        return repr(entries | {"params": f"{len(entries['params'])} tensors"})


class ParameterState(MutableMapping[str, Any]):
    """Empty at first. Then "step", an integer, and tensors of the parameter's shape."""

    def __init__(self, native: Any, parameter: Tensor) -> None:
        self._native, self._parameter = native, parameter

    def __getitem__(self, name: str) -> Any:
        return self._native.state_of(self._parameter)[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self._native.set_state(self._parameter, name, value)

    def __delitem__(self, name: str) -> None:
        if name == "step":
            raise TypeError('"step" cannot be taken out of a state; set it to 0')
        self[name]
        self[name] = None

    def __iter__(self) -> Iterator[str]:
        return iter(self._native.state_of(self._parameter))

    def __len__(self) -> int:
        return len(self._native.state_of(self._parameter))

    def __repr__(self) -> str:
        return repr(dict(self))


class States(Mapping[Tensor, ParameterState]):
    """By parameter. It lists those that have state."""

    def __init__(self, native: Any) -> None:
        self._native = native

    def __getitem__(self, parameter: Tensor) -> ParameterState:
        expect("parameter", parameter, Tensor)
        return ParameterState(self._native, parameter)

    def __contains__(self, parameter: object) -> bool:
        return isinstance(parameter, Tensor) and len(self[parameter]) > 0

    def __iter__(self) -> Iterator[Tensor]:
        return (x for x in self._native.parameters() if x in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)
