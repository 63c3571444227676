"""Loading and saving in any format."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from typing import Any

from hearth import _core
from hearth._array import Array
from hearth._devices import optional_device
from hearth._dndarray import DNDarray
from hearth._state import checked_state
from hearth.communication import sanitize_comm
from hearth.io._arguments import (
    Path,
    Slices,
    checked_array,
    checked_name,
    checked_path,
    reading,
    save_mode,
    writing,
)
from hearth.io._csv import load_csv, save_csv

__all__ = [
    "array_names",
    "load",
    "load_idx",
    "load_joined",
    "load_npy_from_path",
    "load_state",
    "save",
    "save_state",
]


def _extension(path: Path) -> str:
    return os.path.splitext(checked_path(path))[1].lower()


def _load_array(
    path: str,
    dataset: str | None = None,
    dtype: Any = None,
    *,
    variable: str | None = None,
    slices: Slices = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    if dataset is not None and variable is not None:
        raise TypeError("load: dataset and variable are the same argument; give one")
    name = variable if dataset is None else dataset
    how = reading(dtype, split, device, comm, slices)
    if name is None:
        return _core.io.load(path, how)
    return _core.io.load_named(path, checked_name("dataset", name), how)


def load(path: Path, *args: Any, **kwargs: Any) -> DNDarray:
    """An array from HDF5, netCDF-4, NPY, safetensors, IDX or CSV, or from a folder of files.

        load("points.h5", "x", split=0)

    A .csv or .tsv file takes the arguments of `load_csv`. Any other takes a `dataset` (or
    `variable`) if it holds several, a `dtype`, and `slices`, `split`, `device` and `comm` by name.
    """
    reader: Any = load_csv if _extension(path) in (".csv", ".tsv") else _load_array
    return reader(checked_path(path), *args, **kwargs)


def load_idx(
    path: Path,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    *,
    slices: Slices = None,
) -> DNDarray:
    """An array in MNIST's IDX format, plain or gzipped."""
    return _core.io.load_idx(checked_path(path), reading(dtype, split, device, comm, slices))


def load_joined(
    paths: Path | Iterable[Path],
    dataset: str = "",
    dtype: Any = None,
    *,
    axis: int = 0,
    stack: bool = False,
    slices: Slices = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Binary files as one array, joined along `axis`, which with `stack` is a new one.

    A folder stands for its files. A rank reads only those that hold its part.
    """
    is_one = isinstance(paths, (str, bytes, os.PathLike)) or not isinstance(paths, Iterable)
    listed: Any = [paths] if is_one else paths
    return _core.io.load_joined(
        [checked_path(path) for path in listed],
        reading(dtype, split, device, comm, slices),
        {"name": checked_name("dataset", dataset), "axis": axis, "stack": stack},
    )


def load_npy_from_path(
    path: Path, dtype: Any = None, split: int | None = 0, device: Any = None, comm: Any = None
) -> DNDarray:
    """The NPY files of a folder, joined along `split`, or without one along axis 0."""
    return load_joined(path, dtype=dtype, axis=split or 0, split=split, device=device, comm=comm)


def load_state(path: Path, device: Any = None, comm: Any = None) -> dict[str, Any]:
    """Every array of an HDF5 or safetensors file.

    What was saved as a number or a DNDarray comes back as one, and all else as a Tensor.
    """
    how = {"device": optional_device(device), "comm": sanitize_comm(comm)}
    return _core.io.load_state(checked_path(path), how)


def array_names(path: Path, comm: Any = None) -> list[str]:
    """The names in an HDF5, netCDF-4 or safetensors file, with their groups before slashes."""
    return _core.io.array_names(checked_path(path), sanitize_comm(comm))


def save_state(state: Mapping[str, Any], path: Path, mode: str = "w", comm: Any = None) -> None:
    """Writes each entry under its name, to HDF5 or safetensors. Mode "a" adds to an HDF5 file.

    Tensors and numbers are taken from rank 0. A dict within it becomes names with dots.
    """
    how = {"mode": save_mode(mode), "comm": sanitize_comm(comm)}
    _core.io.save_state(checked_state("save", state), checked_path(path), how)


def _save_array(
    data: Array,
    path: Path,
    dataset: str | None = None,
    mode: str = "w",
    dtype: Any = None,
    **options: Any,
) -> None:
    data, path = checked_array(data, dtype), checked_path(path)
    if dataset is None and mode == "w" and not options:
        _core.io.save(data, path)
    else:
        name = "data" if dataset is None else checked_name("dataset", dataset)
        _core.io.save_named(data, path, name, writing(mode, **options))


def save(data: Array | Mapping[str, Any], path: Path, *args: Any, **kwargs: Any) -> None:
    """Writes the format that the extension names: .h5, .hdf5, .npy, .safetensors, .csv or .tsv.

    The further arguments are those of `save_state` for a dict, of `save_csv` for a table, and
    otherwise of `save_hdf5`. Where arrays have names, the default is "data".
    """
    extension = _extension(path)
    if isinstance(data, Mapping):
        save_state(data, path, *args, **kwargs)
    elif extension in (".csv", ".tsv"):
        tabs: dict[str, Any] = {"sep": "\t"} if extension == ".tsv" and len(args) < 2 else {}
        save_csv(data, path, *args, **tabs | kwargs)
    else:
        _save_array(data, path, *args, **kwargs)
