"""HDF5, and netCDF-4, which is built on it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hearth import _core
from hearth._array import Array
from hearth._dndarray import DNDarray
from hearth._state import checked_state
from hearth.communication import sanitize_comm
from hearth.io._arguments import (
    Path,
    Slices,
    checked_array,
    checked_attributes,
    checked_name,
    checked_path,
    reading,
    save_mode,
    writing,
)

__all__ = [
    "load_hdf5",
    "load_hdf5_attributes",
    "load_netcdf",
    "save_hdf5",
    "save_hdf5_attributes",
    "save_hdf5_state",
    "supports_hdf5",
    "supports_netcdf",
]


def supports_hdf5() -> bool:
    """True: every build has it."""
    return True


def supports_netcdf() -> bool:
    """True: every build reads netCDF-4. None writes it."""
    return True


def load_hdf5(
    path: Path,
    dataset: str,
    dtype: Any = None,
    slices: Slices = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """A dataset as it is stored, or the part that `slices` of its leading axes select."""
    how = reading(dtype, split, device, comm, slices)
    return _core.io.load_hdf5(checked_path(path), checked_name("dataset", dataset), how)


def load_netcdf(
    path: Path,
    variable: str,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    *,
    slices: Slices = None,
) -> DNDarray:
    """A netCDF-4 variable, unpacked by its scale and offset, with NaN where a value is missing."""
    how = reading(dtype, split, device, comm, slices)
    return _core.io.load_named(checked_path(path), checked_name("variable", variable), how)


def save_hdf5(
    data: Array, path: Path, dataset: str, mode: str = "w", dtype: Any = None, **options: Any
) -> None:
    """Writes an array as one dataset. Mode "w" replaces the file, and "a" or "r+" add to it.

    The options are h5py's `chunks`, `compression="gzip"`, `compression_opts` and `shuffle`, and a
    dict of `attributes`.
    """
    _core.io.save_hdf5(
        checked_array(data, dtype),
        checked_path(path),
        checked_name("dataset", dataset),
        writing(mode, **options),
    )


def save_hdf5_state(
    state: Mapping[str, Any], path: Path, mode: str = "w", comm: Any = None
) -> None:
    """`save_state` as HDF5, whatever the file's extension."""
    how = {"mode": save_mode(mode), "comm": sanitize_comm(comm)}
    _core.io.save_hdf5_state(checked_state("save_hdf5_state", state), checked_path(path), how)


def load_hdf5_attributes(path: Path, name: str = "/", comm: Any = None) -> dict[str, Any]:
    """The attributes of a dataset or group: numbers, texts, host Tensors and lists of texts."""
    return _core.io.load_attributes(
        checked_path(path), checked_name("name", name), sanitize_comm(comm)
    )


def save_hdf5_attributes(
    attributes: Mapping[str, Any], path: Path, name: str = "/", comm: Any = None
) -> None:
    """Sets rank 0's attributes on a dataset or group. A group or file that is missing is made."""
    _core.io.save_attributes(
        checked_attributes(attributes),
        checked_path(path),
        checked_name("name", name),
        sanitize_comm(comm),
    )
