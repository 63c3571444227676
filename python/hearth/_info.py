"""The inspection functions of the array API standard."""

from __future__ import annotations

from typing import Any

from hearth import _dtypes
from hearth._devices import Device, cpu, get_device, gpu_count, sanitize_device
from hearth._dtypes import DType

_MAX_DIMENSIONS = 32


class Info:
    """What this namespace supports. All devices have the same dtypes."""

    def capabilities(self) -> dict[str, Any]:
        return {
            "boolean indexing": True,
            "data-dependent shapes": True,
            "max dimensions": _MAX_DIMENSIONS,
        }

    def default_device(self) -> Device:
        return get_device()

    def devices(self) -> list[Device]:
        return [cpu, *(sanitize_device(f"gpu:{index}") for index in range(gpu_count()))]

    def default_dtypes(self, *, device: Any = None) -> dict[str, DType]:
        sanitize_device(device)
        return {
            "real floating": _dtypes.float32,
            "complex floating": _dtypes.complex64,
            "integral": _dtypes.int64,
            "indexing": _dtypes.int64,
        }

    def dtypes(self, *, device: Any = None, kind: Any = None) -> dict[str, DType]:
        """The standard's dtypes, so without the 16-bit floats."""
        sanitize_device(device)
        return {
            dtype.name: dtype
            for dtype in _dtypes.ALL
            if not dtype.name.endswith("float16") and (kind is None or _dtypes.isdtype(dtype, kind))
        }


def __array_namespace_info__() -> Info:
    """The object that describes this namespace."""
    return Info()
