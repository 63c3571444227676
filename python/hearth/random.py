"""Random arrays. A seed gives the same values for every rank count and split; at first it is 0."""

from __future__ import annotations

import os
from typing import Any

from hearth import _core
from hearth._array import Array, ShapeLike, extents
from hearth._creation import asarray, layout
from hearth._dndarray import DNDarray

__all__ = [
    "get_state",
    "normal",
    "permutation",
    "rand",
    "randint",
    "randn",
    "random",
    "random_integer",
    "random_sample",
    "randperm",
    "ranf",
    "sample",
    "seed",
    "set_state",
    "standard_normal",
    "uniform",
]


def seed(seed: int | None = None) -> None:
    """Restarts the streams. Without a seed it is collective, and rank 0 draws one."""
    if seed is None:
        drawn = asarray([int.from_bytes(os.urandom(7), "little")], device="cpu", is_split=0)
        seed = drawn[0].item()
    _core.seed(seed % 2**64 if isinstance(seed, int) else seed)


def get_state() -> dict[str, int]:
    """This rank's state, for `set_state`."""
    return _core.get_random_state()


def set_state(state: dict[str, int]) -> None:
    """Goes on from what `get_state` gave."""
    _core.set_random_state(state)


def _shape(size: ShapeLike | None) -> ShapeLike:
    return () if size is None else size


def uniform(
    low: float = 0.0,
    high: float = 1.0,
    size: ShapeLike | None = None,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Uniform from `low` to below `high`."""
    return _core.uniform(low, high, _shape(size), layout(dtype, split, device, comm))


def random(
    shape: ShapeLike | None = None,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Uniform from 0 to below 1."""
    return uniform(0, 1, shape, dtype, split, device, comm)


def rand(
    *d: Any, dtype: Any = None, split: int | None = None, device: Any = None, comm: Any = None
) -> DNDarray:
    """`random`, with the extents as arguments."""
    return random(extents(d), dtype, split, device, comm)


def normal(
    mean: Any = 0.0,
    std: Any = 1.0,
    shape: ShapeLike | None = None,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Normal, with a mean and a deviation that are numbers or arrays."""
    if isinstance(mean, Array) or isinstance(std, Array):
        if shape is None:
            shape = _core.broadcast_shapes([getattr(each, "shape", ()) for each in (mean, std)])
        like = mean if isinstance(mean, Array) else std
        for each in (std, mean):
            if isinstance(each, DNDarray) and each.split is not None:
                like = each
        if isinstance(like, DNDarray):
            comm = like.comm if comm is None else comm
            if split is None and like.split is not None:
                split = like.split - like.ndim
        device = like.device if device is None else device
        return standard_normal(shape, dtype, split, device, comm) * std + mean
    return _core.normal(mean, std, _shape(shape), layout(dtype, split, device, comm))


def standard_normal(
    shape: ShapeLike | None = None,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Normal, with mean 0 and deviation 1."""
    return normal(0, 1, shape, dtype, split, device, comm)


def randn(
    *d: Any, dtype: Any = None, split: int | None = None, device: Any = None, comm: Any = None
) -> DNDarray:
    """`standard_normal`, with the extents as arguments."""
    return standard_normal(extents(d), dtype, split, device, comm)


def randint(
    low: int,
    high: int | None = None,
    size: ShapeLike | None = None,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Integers from `low` to below `high`, or with one bound from 0. int64 by default."""
    bounds = (0, low) if high is None else (low, high)
    return _core.randint(*bounds, _shape(size), layout(dtype, split, device, comm))


def randperm(
    n: int, dtype: Any = None, split: int | None = None, device: Any = None, comm: Any = None
) -> DNDarray:
    """The integers below `n` in a random order."""
    return _core.randperm(n, layout(dtype, split, device, comm))


def permutation(x: int | DNDarray, **options: Any) -> DNDarray:
    """The rows in a random order, or of an integer `randperm`, whose options it takes."""
    if isinstance(x, DNDarray):
        return asarray(_core.permuted(x), **options)
    return randperm(x, **options)


random_integer = randint
random_sample = random
ranf = random
sample = random
