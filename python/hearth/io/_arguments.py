"""The arguments that the formats share, as C++ takes them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Any

from hearth._array import Array
from hearth._creation import as_tensor
from hearth._devices import cpu, optional_device
from hearth._dtypes import optional_dtype
from hearth._state import is_number
from hearth.communication import sanitize_comm

Path = str | os.PathLike[str]
Slices = slice | Sequence[slice | None] | None


def checked_path(path: Path) -> str:
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise TypeError(f"path must be a str or os.PathLike, not a {type(path).__name__}")
    if "\0" in (text := os.fsdecode(path)):
        raise ValueError(f"path {text!r} holds a null character")
    return text


def checked_name(argument: str, name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{argument} must be a str, not a {type(name).__name__}")
    return name


def checked_array(data: Array, dtype: Any = None) -> Array:
    if not isinstance(data, Array):
        raise TypeError(f"data must be a DNDarray or Tensor, not a {type(data).__name__}")
    return data if dtype is None else data.astype(dtype, copy=False)


def reading(
    dtype: Any, split: int | None, device: Any, comm: Any, slices: Slices = None
) -> dict[str, Any]:
    given = slices if isinstance(slices, (tuple, list)) else () if slices is None else (slices,)
    ranges = []
    for entry in given:
        part = slice(None) if entry is None else entry
        if not isinstance(part, slice):
            raise TypeError(f"slices must hold slice objects or None, not {part!r}")
        ranges.append((part.start, part.stop, 1 if part.step is None else part.step))
    return {
        "dtype": optional_dtype(dtype),
        "split": split,
        "device": optional_device(device),
        "comm": sanitize_comm(comm),
        "ranges": ranges,
    }


def save_mode(mode: str) -> str:
    return "a" if mode == "r+" else mode


def _attribute(name: str, value: Any) -> Any:
    if isinstance(value, str) or is_number(value):
        return value
    if isinstance(value, (list, tuple)) and value and all(isinstance(v, str) for v in value):
        return list(value)
    try:
        # Python's floats have 64 bits, as a single one keeps.
        has_floats = isinstance(value, (list, tuple)) and as_tensor(value).is_floating_point()
        return as_tensor(value, "float64" if has_floats else None, cpu)
    except TypeError as error:
        raise TypeError(f"attribute {name!r} is neither numbers nor text: {error}") from None


def checked_attributes(attributes: Mapping[str, Any]) -> dict[str, Any]:
    if not isinstance(attributes, Mapping):
        raise TypeError(f"attributes must be a dict, not a {type(attributes).__name__}")
    return {checked_name("an attribute's name", k): _attribute(k, v) for k, v in attributes.items()}


def writing(
    mode: str,
    /,
    *,
    chunks: Sequence[int] | None = None,
    compression: str | None = None,
    compression_opts: int | None = None,
    shuffle: bool = False,
    attributes: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    if compression not in (None, "gzip"):
        raise ValueError(f'compression is {compression!r}; choose "gzip" or None')
    if compression is None and compression_opts is not None:
        raise ValueError('compression_opts needs compression="gzip"')
    level = 4 if compression_opts is None else compression_opts
    return {
        "mode": save_mode(mode),
        "chunks": () if chunks is None else chunks,
        "gzip": level if compression else 0,
        "shuffle": shuffle,
        "attributes": {} if attributes is None else checked_attributes(attributes),
    }
