"""Sharing memory with NumPy, PyTorch and other libraries."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from hearth import _core
from hearth._devices import cpu, numbered_gpu
from hearth._dtypes import bfloat16, float32

if TYPE_CHECKING:
    from hearth._array import Array
    from hearth._tensor import Tensor

_DLPACK_CPU = 1
_DLPACK_CUDA = 2
_DLPACK_CUDA_MANAGED = 13


def _whole(x: Array, copy: bool | None, error: type[Exception]) -> tuple[Tensor, bool]:
    """All elements on this rank, and whether that took a copy."""
    is_split = _core.split(x) is not None
    if is_split and copy is False:
        raise error("copy is False, but a split array must be gathered; use its larray")
    whole = _core.detach(_core.gather(_core.detach(x)))
    return whole, is_split and _core.comm(x).size > 1


def to_numpy(x: Array, dtype: Any = None, copy: bool | None = None) -> Any:
    import numpy as np

    whole, copied = _whole(x, copy, ValueError)
    if whole.device is not cpu or whole.dtype is bfloat16:
        if copy is False:
            raise ValueError(f"copy is False, but the array is {x.dtype} on the {x.device}")
        whole, copied = _core.to(whole, cpu), True
        if whole.dtype is bfloat16:
            whole = _core.astype(whole, float32)
    # So that a write to it reaches the split array on no number of ranks, and not just on one.
    must_copy = not copied and (copy or _core.split(x) is not None)
    values = np.asarray(memoryview(whole))  # type: ignore[arg-type]
    if dtype is not None and np.dtype(dtype) != values.dtype:
        if copy is False:
            raise ValueError(f"copy is False, but {x.dtype} must become {dtype}")
        return values.astype(dtype)
    return values.copy() if must_copy else values


def dlpack_device(x: Array) -> tuple[int, int]:
    if x.device is cpu:
        return _DLPACK_CPU, 0
    return _DLPACK_CUDA, _core.device_index(_core.local(x))


def to_dlpack(x: Array, max_version: Any, dl_device: Any, copy: bool | None) -> Any:
    if _core.requires_grad(x):
        raise BufferError("an array that requires a gradient cannot be shared; detach it")
    whole, copied = _whole(x, copy, BufferError)
    moves = dl_device is not None and tuple(dl_device) != dlpack_device(x)
    if moves and dl_device[0] not in (_DLPACK_CPU, _DLPACK_CUDA):
        raise BufferError(f"DLPack's device type {dl_device[0]} is not supported")
    # PyTorch aborts on a negative stride, and would write through a broadcast one.
    is_awkward = min(_core.strides(whole), default=0) < 0 or _core.repeats_elements(whole)
    if copy is False and (moves or is_awkward):
        raise BufferError("copy is False, but the array is elsewhere, reversed or broadcast")
    if is_awkward or (not copied and not moves and (copy or _core.split(x) is not None)):
        whole = _core.copy(whole)
    if moves:
        whole = _core.to(whole, cpu if dl_device[0] == _DLPACK_CPU else numbered_gpu(dl_device[1]))
    # Then the consumer can use any stream.
    _core.synchronize(whole.device)
    return _core.exported(whole).__dlpack__(max_version=max_version)


def _capsule_of(source: Any) -> Any:
    kind, index = source.__dlpack_device__()
    on_gpu = kind in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED)
    stream = _core.stream_of(numbered_gpu(index)) if on_gpu else None
    try:
        return source.__dlpack__(stream=stream, max_version=(1, 0))
    except TypeError:
        return source.__dlpack__(stream=stream)


def foreign_memory(source: Any, copy: bool | None) -> tuple[Tensor | None, bool]:
    """A tensor with another library's elements if it has any, and whether that is a copy."""
    np: Any = sys.modules.get("numpy")
    if np is not None and isinstance(
        source, np.ma.MaskedArray if "numpy.ma" in sys.modules else ()
    ):
        raise TypeError("a masked array would lose its mask; use its `filled` method")
    is_numpy = np is not None and isinstance(source, (np.ndarray, np.generic))
    if not is_numpy and hasattr(source, "__dlpack__"):
        if getattr(source, "requires_grad", False):
            source = source.detach()
        tensor, is_writable = _core.imported(_capsule_of(source))
    elif is_numpy or hasattr(source, "__array__"):
        import numpy

        values = numpy.asarray(source)
        if values.dtype.kind not in "biufc" or values.dtype.char in "gG":
            raise TypeError(f"NumPy's {values.dtype} is not a data type of Hearth")
        tensor, is_writable = _core.imported(values)
        if tensor is None and copy is not False:
            plain = values.astype(values.dtype.newbyteorder("="), order="C")
            return _core.imported(plain)[0], True
    else:
        try:
            buffer = memoryview(source)
        except TypeError:
            return None, False
        tensor, is_writable = _core.imported(buffer)
    if tensor is None:
        raise ValueError("the memory has a byte order, alignment or format that cannot be shared")
    if is_writable:
        return tensor, False
    if copy is False:
        raise ValueError("copy is False, but the memory is read-only, as no array of Hearth is")
    return _core.copy(tensor), True
