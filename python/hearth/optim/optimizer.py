"""The base of all optimizers."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Container, Mapping
from typing import Any

from hearth import _core
from hearth._arguments import expect
from hearth.optim._bound import Stateful
from hearth.optim._groups import (
    ParamGroup,
    Params,
    States,
    checked_group,
    checked_groups,
    native_group,
    numbers_of,
)

__all__ = ["Optimizer"]


class Optimizer(Stateful):
    """A subclass passes on its default options, and implements `step`.

    `param_groups` are dicts of "params" and options, which may be changed between steps.
    `state[parameter]` is a dict of "step" and tensors of the parameter's shape.
    """

    _steps_in_python = True
    _in_force: Container[str] = ()

    def __init__(self, params: Params, defaults: Mapping[str, Any]) -> None:
        groups = checked_groups(params)
        weak = weakref.proxy(self)
        native = _core.training.python_optimizer(
            [native_group(group) for group in groups], numbers_of(defaults), lambda: weak.step()
        )
        self._adopt(native, groups, defaults)

    def _adopt(self, native: Any, groups: list[Any], defaults: Mapping[str, Any]) -> None:
        self._native = native
        self.defaults = dict(defaults)
        self.state = States(native)
        # A tuple, since adding to a list would not reach C++.
        self.param_groups = tuple(
            self._group(position, self.defaults | group) for position, group in enumerate(groups)
        )

    def _group(self, position: int, given: Mapping[str, Any]) -> ParamGroup:
        # A step in Python may heed any option.
        in_force = None if self._steps_in_python else self._in_force
        return ParamGroup(self._native, position, given, in_force)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates each parameter that has a gradient."""
        raise NotImplementedError(f"{type(self).__name__} implements no step")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the gradients, or fills them with zeros."""
        expect("set_to_none", set_to_none, bool)
        self._native.zero_grad(set_to_none)

    def add_param_group(self, param_group: Mapping[str, Any]) -> None:
        """Adds a dict of "params" and the options that differ from the optimizer's."""
        group = self.defaults | checked_group(param_group)
        self._native.add_param_group(native_group(group, numbers_of(self.defaults)))
        self.param_groups += (self._group(self._native.group_count() - 1, group),)

    def __repr__(self) -> str:
        return "\n  ".join([f"{type(self).__name__}(", *map(repr, self.param_groups)]) + "\n)"
