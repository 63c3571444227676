"""The tensors that a module learns."""

from __future__ import annotations

import copy
from typing import Any

import hearth as ht
from hearth._dndarray import DNDarray
from hearth._tensor import Tensor
from hearth.nn.sharding import GatheredParameters, _shard_if_asked

__all__ = ["Parameter"]


def _whole_on_each_rank(name: str, x: Any) -> Any:
    """The Tensor of a replicated array, such as `zeros` makes. Anything else stays as it is."""
    if not isinstance(x, DNDarray):
        return x
    if x.split is not None:
        raise ValueError(f"{name} is a split array; use its resplit(None), or its larray")
    return x.larray


class Parameter(Tensor):
    """A leaf that shares the memory of `data`. A module lists those that are its attributes."""

    def __init__(self, data: Tensor | DNDarray | None = None, requires_grad: bool = True) -> None:
        data = ht.tensor(()) if data is None else _whole_on_each_rank("Parameter: data", data)
        if not isinstance(data, Tensor):
            raise TypeError(f"Parameter: data must be a Tensor, not a {type(data).__name__}")
        self._hold(data.detach().requires_grad_(requires_grad))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.detach(), self.requires_grad), vars(self) or None

    def __deepcopy__(self, memo: dict[int, Any]) -> Parameter:
        with GatheredParameters(self):
            twin = type(self)(self.detach().copy(), self.requires_grad)
        vars(twin).update(copy.deepcopy(vars(self), memo))
        _shard_if_asked([("a copy", twin)])
        return twin
