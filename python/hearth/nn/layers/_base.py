"""What the layers share."""

from __future__ import annotations

import math
from typing import Any

import hearth as ht
from hearth._tensor import Tensor
from hearth.nn import init
from hearth.nn.module import Module
from hearth.nn.parameter import Parameter


def new_tensor(shape: tuple[int, ...], device: Any, dtype: Any) -> Tensor:
    """Without values yet."""
    return ht.empty(shape, dtype=ht.float32 if dtype is None else dtype, device=device).larray


def new_parameter(shape: tuple[int, ...], device: Any, dtype: Any) -> Parameter:
    return Parameter(new_tensor(shape, device, dtype))


def draw_by_fan_in(weight: Tensor, bias: Tensor | None) -> None:
    """PyTorch's default: uniform within 1 / sqrt(inputs of one output)."""
    fan_in = math.prod(weight.shape[1:])
    bound = 1 / math.sqrt(fan_in) if fan_in > 0 else 0
    init.uniform_(weight, -bound, bound)
    if bias is not None:
        init.uniform_(bias, -bound, bound)


class Layer(Module):
    """A module whose settings are its public attributes, which `forward` reads at each call."""

    def _add_parameter(
        self, name: str, wanted: bool, shape: tuple[int, ...], device: Any, dtype: Any
    ) -> None:
        self.register_parameter(name, new_parameter(shape, device, dtype) if wanted else None)

    def extra_repr(self) -> str:
        return ", ".join(
            f"{name}={value!r}"
            for name, value in vars(self).items()
            if name[0] != "_"
            and name != "training"
            and not (callable(value) or self._table_of(name))
        )
