"""Joining samples into a batch."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import hearth as ht
from hearth._nesting import rebuilt

__all__ = ["default_collate"]


def default_collate(batch: Sequence[Any]) -> Any:
    """Stacks arrays and numbers into Tensors, field by field. Tuples become lists.

    Numbers, and other libraries' arrays in host memory, go to the current device.
    """
    first = batch[0]
    if isinstance(first, (str, bytes)):
        return list(batch)
    if isinstance(first, Mapping):
        return {key: default_collate([sample[key] for sample in batch]) for key in first}
    if isinstance(first, (tuple, list)):
        fields = [default_collate(field) for field in zip(*batch, strict=True)]
        return rebuilt(first, fields) if hasattr(first, "_make") else fields
    if isinstance(first, (int, float)):
        return ht.as_tensor(list(batch), ht.float64 if isinstance(first, float) else None)
    stacked = ht.stack([x if isinstance(x, ht.Tensor) else ht.as_tensor(x) for x in batch])
    stays = isinstance(first, ht.Tensor) or stacked.device is not ht.cpu
    return stacked if stays else stacked.to(ht.get_device())


def emptied(batch: Any) -> Any:
    """A batch like this one, of no samples."""
    if isinstance(batch, Mapping):
        return {key: emptied(field) for key, field in batch.items()}
    if isinstance(batch, (tuple, list)):
        if batch and isinstance(batch[0], (str, bytes, int, float)):
            return []
        return rebuilt(batch, [emptied(field) for field in batch])
    return batch[:0] if getattr(batch, "ndim", 0) > 0 else batch
