"""What the recording scripts share.

Inputs are `wave`s, which both sides can compute, so only results are stored: at most 24 evenly
spaced values of each, and its sum.
"""

import math
from collections.abc import Callable

import torch

LINES: list[str] = []


def wave(shape: tuple[int, ...], phase: float) -> torch.Tensor:
    positions = torch.arange(math.prod(shape), dtype=torch.float64)
    return torch.sin(positions * positions * 0.01 + positions + phase).reshape(shape)


def labels(shape: tuple[int, ...], classes: int) -> torch.Tensor:
    return (torch.arange(math.prod(shape)) * 7 % classes).reshape(shape)


def store(name: str, tensor: torch.Tensor) -> None:
    flat = tensor.detach().flatten().double()
    values = [*flat[:: -(-len(flat) // 24)].tolist(), flat.sum().item()]
    LINES.append(" ".join([name, *(f"{value:.12g}" for value in values)]))


def record(name: str, function: Callable[..., torch.Tensor], *shapes: tuple[int, ...]) -> None:
    inputs = [wave(shape, k).requires_grad_() for k, shape in enumerate(shapes)]
    result = function(*inputs)
    result.backward(wave(result.shape, 9))
    store(name, result)
    for k, x in enumerate(inputs):
        store(f"{name}.grad{k}", x.grad)
