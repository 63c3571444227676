"""New arrays. Those of the standard take Heat's `split`, `is_split` and `comm` too.

Heat's `order` has no effect: the library chooses the layout in memory.
"""

from __future__ import annotations

import operator
import sys
from typing import Any

import hearth as ht
from hearth import _core
from hearth._array import A, Array, ShapeLike
from hearth._devices import cpu, get_device, optional_device, sanitize_device
from hearth._dndarray import DNDarray
from hearth._dtypes import DType, complex64, complex128, float32, float64, optional_dtype
from hearth._exchange import foreign_memory
from hearth._tensor import Tensor
from hearth.communication import sanitize_comm

__all__ = [
    "arange",
    "array",
    "as_tensor",
    "asarray",
    "astype",
    "copy",
    "empty",
    "empty_like",
    "eye",
    "from_dlpack",
    "full",
    "full_like",
    "linspace",
    "logspace",
    "ones",
    "ones_like",
    "tensor",
    "zeros",
    "zeros_like",
]

_WIDENED = {float32: float64, complex64: complex128}


def layout(
    dtype: Any, split: int | None, device: Any, comm: Any, is_split: int | None = None
) -> dict[str, Any]:
    """The C++ ArrayOptions of a new array."""
    return {
        "dtype": optional_dtype(dtype),
        "split": split,
        "is_split": is_split,
        "device": optional_device(device),
        "comm": sanitize_comm(comm),
    }


def _agreed(options: dict[str, Any], error: Exception | None = None) -> dict[str, Any]:
    """Where each rank gives its own piece, an error on one is raised on all."""
    if options["is_split"] is not None:
        _core.refuse_together(options["comm"], None if error is None else str(error))
    return options


def _layout_like(dtype: Any, split: int | None, device: Any, comm: Any) -> dict[str, Any]:
    options = layout(dtype, split, device, comm)
    return options | {"comm": None} if comm is None else options


def _is_double(x: Array) -> bool:
    return x.dtype in (float64, complex128)


def _is_plain(obj: Any) -> bool:
    """Whether it is Python's own, and so has no dtype."""
    return isinstance(obj, (list, tuple, range)) or type(obj) in (bool, int, float, complex)


def _elements(obj: Any, dtype: DType | None, copy: bool | None) -> tuple[Tensor, bool]:
    """Anything but a DNDarray as a tensor, and whether that is a copy."""
    if isinstance(obj, Tensor):
        return obj, False
    if not _is_plain(obj):
        found, copied = foreign_memory(obj, copy)
        if found is not None:
            return found, copied
    if copy is False:
        raise ValueError(f"copy is False, but a {type(obj).__name__} must be copied")
    values = list(obj) if isinstance(obj, range) else obj
    if (numbers := _core.from_lists(values, dtype)) is not None:
        return numbers, True
    if not isinstance(values, (list, tuple)):
        raise TypeError(f"cannot make an array of a {type(obj).__name__}")
    if "numpy" in sys.modules and all(isinstance(v, sys.modules["numpy"].generic) for v in values):
        return _elements(sys.modules["numpy"].array(values), dtype, None)[0], True
    parts = [
        _core.gather(v) if isinstance(v, DNDarray) else _elements(v, dtype, None)[0] for v in values
    ]
    device = next((part.device for part in parts if part.device is not cpu), cpu)
    stacked = _core.stack([part.to_device(device) for part in parts], 0)
    if dtype is None and _is_double(stacked) and any(part.dtype in _WIDENED for part in parts):
        # Python's floats among them were rounded to float32.
        return _elements(values, stacked.dtype, None)
    return stacked, True


def asarray(
    obj: Any,
    /,
    dtype: Any = None,
    *,
    device: Any = None,
    copy: bool | None = None,
    split: int | None = None,
    is_split: int | None = None,
    comm: Any = None,
    order: str = "C",
) -> DNDarray:
    """`obj` as a DNDarray, which shares its memory where it can.

    `split` cuts the whole, which every rank gives alike. `is_split` joins each rank's own piece
    along that axis, and is collective. `copy=True` always copies, and False never does.
    """
    return _array_of(obj, 0, dtype, device, copy, split, is_split, comm)


def _with_axes(x: Any, ndmin: int) -> Any:
    added = (None,) * (abs(ndmin) - x.ndim)
    return x[(..., *added) if ndmin > 0 else added] if added else x


def _array_of(
    obj: Any,
    ndmin: int,
    dtype: Any,
    device: Any,
    copy: bool | None,
    split: int | None,
    is_split: int | None,
    comm: Any,
) -> DNDarray:
    options = layout(dtype, split, device, comm, is_split)
    options["copy"] = copy
    if isinstance(obj, DNDarray):
        obj = _with_axes(obj, ndmin)
        same = split in (None, obj.split) and is_split is None and comm in (None, obj.comm)
        if (
            same
            and not copy
            and options["dtype"] in (None, obj.dtype)
            and options["device"] in (None, obj.device)
        ):
            return obj
        if comm is None:
            options["comm"] = obj.comm
        return _core.asarray(obj, _agreed(options))
    try:
        source, copied = _elements(obj, options["dtype"], copy)
    except Exception as error:
        _agreed(options, error)
        raise
    if device is None and source.device is cpu and not isinstance(obj, Tensor):
        options["device"] = get_device()
    if copied:
        # A view of one shard would keep the whole alive.
        options["copy"] = None if split is None else True
    return _core.spread(_with_axes(source, ndmin), _agreed(options))


def array(
    obj: Any,
    dtype: Any = None,
    copy: bool | None = True,
    ndmin: int = 0,
    order: str = "C",
    split: int | None = None,
    is_split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """`asarray` that copies by default, with at least abs(`ndmin`) axes. `order` has no effect.

    As in Heat, the new axes come last, or first if `ndmin` is negative.
    """
    return _array_of(obj, ndmin, dtype, device, copy, split, is_split, comm)


def from_dlpack(x: Any, /, *, device: Any = None, copy: bool | None = None) -> DNDarray:
    """A replicated array that shares the memory of another library's, on its device."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: a {type(x).__name__} has no __dlpack__")
    if isinstance(x, DNDarray):
        return asarray(x, device=device, copy=copy)
    source, copied = _elements(x, None, copy)
    return asarray(source, device=device, copy=None if copied else copy)


def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` as a Tensor, which shares its memory where it can. A split array is gathered."""
    if isinstance(data, DNDarray):
        data = _core.gather(data)
    source = _elements(data, optional_dtype(dtype), None)[0]
    is_plain = isinstance(data, (list, tuple, range, int, float, complex))
    return source.to(device=get_device() if device is None and is_plain else device, dtype=dtype)


def tensor(data: Any, dtype: Any = None, device: Any = None, requires_grad: bool = False) -> Tensor:
    """A new Tensor with a copy of `data`, by default on the current device."""
    if device is None and not isinstance(data, Array):
        device = get_device()
    return as_tensor(data, dtype, device).detach().copy().requires_grad_(requires_grad)


def array_beside(obj: Any, x: A, dtype: DType | None = None) -> A:
    """`obj` as an operand to go with `x`. What is not ours is taken to be the same on all ranks.

    Python's floats keep their precision if `x` has it.
    """
    if not isinstance(obj, Array):
        source = _elements(obj, dtype, None)[0]
        if dtype is None and _is_double(x) and _is_plain(obj) and source.dtype in _WIDENED:
            source = _elements(obj, _WIDENED[source.dtype], None)[0]
        return _core.spread(source, {"device": x.device, "comm": _core.comm(x)})
    if isinstance(obj, Tensor) != isinstance(x, Tensor):
        raise TypeError(
            "a Tensor and a DNDarray do not mix, since the Tensor may differ by rank; "
            "use the array's larray, or asarray(tensor) if it is the same on all"
        )
    return obj  # type: ignore[return-value]


def arrays_alike(*operands: Any) -> list[Any]:
    """All as arrays of one kind, by the rules of `array_beside`."""
    if not operands:
        return []
    like = next((each for each in operands if isinstance(each, Array)), None)
    if like is None:
        like = empty(())
    typed = [each if _is_plain(each) else array_beside(each, like) for each in operands]
    widest = next((each for each in typed if not _is_plain(each) and _is_double(each)), like)
    return [array_beside(each, widest) for each in typed]


def copy(x: A, /) -> A:
    """A copy with the same cut."""
    return _core.copy(x)


def astype(x: A, dtype: Any, /, *, copy: bool = True, device: Any = None) -> A:
    """`x` in another dtype. Without `copy`, `x` itself if nothing changes."""
    if device is None or sanitize_device(device) is x.device:
        return x.astype(dtype, copy)
    return x.astype(dtype, copy=False).to_device(device)


def empty(
    shape: ShapeLike,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    order: str = "C",
    *,
    is_split: int | None = None,
) -> DNDarray:
    """An array whose elements are not set, of float32 by default."""
    return _core.empty(shape, _agreed(layout(dtype, split, device, comm, is_split)))


def full(
    shape: ShapeLike,
    fill_value: complex,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    order: str = "C",
    *,
    is_split: int | None = None,
) -> DNDarray:
    """An array of one value, whose kind gives the default dtype."""
    value = fill_value.item() if isinstance(fill_value, Array) else fill_value
    return _core.full(shape, value, _agreed(layout(dtype, split, device, comm, is_split)))


def zeros(
    shape: ShapeLike,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    order: str = "C",
    *,
    is_split: int | None = None,
) -> DNDarray:
    """An array of zeros, of float32 by default."""
    return full(shape, False, dtype or float32, split, device, comm, is_split=is_split)


def ones(
    shape: ShapeLike,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    order: str = "C",
    *,
    is_split: int | None = None,
) -> DNDarray:
    """An array of ones, of float32 by default."""
    return full(shape, True, dtype or float32, split, device, comm, is_split=is_split)


def empty_like(
    x: A,
    /,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    order: str = "C",
) -> A:
    """An array whose elements are not set, by default with the very cut of `x`."""
    return _core.empty_like(x, _layout_like(dtype, split, device, comm))


def full_like(
    x: A,
    /,
    fill_value: complex,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    order: str = "C",
) -> A:
    """An array of one value, by default with the dtype and the very cut of `x`."""
    value = fill_value.item() if isinstance(fill_value, Array) else fill_value
    return _core.full_like(x, value, _layout_like(dtype, split, device, comm))


def zeros_like(
    x: A,
    /,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    order: str = "C",
) -> A:
    """Zeros, by default with the dtype and the very cut of `x`."""
    return full_like(x, False, dtype, split, device, comm)


def ones_like(
    x: A,
    /,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    order: str = "C",
) -> A:
    """Ones, by default with the dtype and the very cut of `x`."""
    return full_like(x, True, dtype, split, device, comm)


def _numbers(*values: Any) -> list[Any]:
    return [value.item() if isinstance(value, Array) else value for value in values]


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """Values from `start` in steps, short of `stop`: int64 from integers, and otherwise float32."""
    bounds = _numbers(0, start, step) if stop is None else _numbers(start, stop, step)
    return _core.arange(*bounds, layout(dtype, split, device, comm))


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> Any:
    """`num` evenly spaced values, and with `retstep` their distance too."""
    start, stop = _numbers(start, stop)
    values = _core.linspace(
        start, stop, operator.index(num), endpoint, layout(dtype, split, device, comm)
    )
    if not retstep:
        return values
    steps = num - 1 if endpoint else num
    return values, (stop - start) / steps if steps > 0 else float("nan")


def logspace(
    start: float,
    stop: float,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
) -> DNDarray:
    """`base` to the power of evenly spaced values."""
    exponents = linspace(start, stop, num, endpoint, False, ht.float64, split, device, comm)
    return (base**exponents).astype(dtype or float32, copy=False)


def eye(
    n_rows: ShapeLike,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Any = None,
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    order: str = "C",
) -> DNDarray:
    """Ones on the diagonal that is `k` above the main one. The first argument may be a shape."""
    shape = n_rows if isinstance(n_rows, (tuple, list)) else (n_rows,)
    far = 2**62  # Past every diagonal.
    k = min(max(k, -far), far)
    return _core.eye(
        shape[0], shape[-1] if n_cols is None else n_cols, k, layout(dtype, split, device, comm)
    )
