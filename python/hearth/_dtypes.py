"""Data types, and the functions on them."""

from __future__ import annotations

import builtins
from functools import reduce
from importlib import import_module
from typing import Any, NamedTuple

import hearth as ht
from hearth import _core

__all__ = [
    "DType",
    "bfloat16",
    "bool_",
    "can_cast",
    "canonical_heat_type",
    "complex64",
    "complex128",
    "finfo",
    "float16",
    "float32",
    "float64",
    "iinfo",
    "int8",
    "int16",
    "int32",
    "int64",
    "isdtype",
    "promote_types",
    "result_type",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
]


class DType:
    """The type of an array's elements. There is one object for each."""

    __slots__ = ("itemsize", "name")

    def __init__(self, name: str, itemsize: int) -> None:
        self.name = name
        self.itemsize = itemsize

    def __repr__(self) -> str:
        return f"hearth.{self.name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return canonical_heat_type, (self.name,)

    def __call__(self, values: Any = 0, **layout: Any) -> ht.DNDarray:
        """A new array of this type."""
        return ht.array(values, self, **layout)

    def torch_type(self) -> Any:
        """PyTorch's dtype of this name."""
        return getattr(import_module("torch"), self.name)


bool_ = DType("bool", 1)
int8 = DType("int8", 1)
int16 = DType("int16", 2)
int32 = DType("int32", 4)
int64 = DType("int64", 8)
uint8 = DType("uint8", 1)
uint16 = DType("uint16", 2)
uint32 = DType("uint32", 4)
uint64 = DType("uint64", 8)
float16 = DType("float16", 2)
bfloat16 = DType("bfloat16", 2)
float32 = DType("float32", 4)
float64 = DType("float64", 8)
complex64 = DType("complex64", 8)
complex128 = DType("complex128", 16)

# In the order of the C++ enum.
ALL = (
    bool_,
    int8,
    int16,
    int32,
    int64,
    uint8,
    uint16,
    uint32,
    uint64,
    float16,
    bfloat16,
    float32,
    float64,
    complex64,
    complex128,
)
_BY_NAME = {dtype.name: dtype for dtype in ALL}
# NumPy's codes.
_BY_NAME |= {f"{d.name[0]}{d.itemsize}": d for d in ALL if not d.name.startswith("b")}
_BY_NAME |= {"?": bool_, "b": int8, "B": uint8, "h": int16, "i": int32, "f": float32, "d": float64}
_OF_PYTHON_TYPE = {bool: bool_, int: int64, float: float32, complex: complex64}


def canonical_heat_type(kind: Any) -> DType:
    """The dtype for one of ours, NumPy's or PyTorch's, a name, or a Python number type."""
    if isinstance(kind, DType):
        return kind
    if isinstance(kind, type) and kind in _OF_PYTHON_TYPE:
        return _OF_PYTHON_TYPE[kind]
    if isinstance(kind, str) or type(kind).__module__ == "torch":
        name = str(kind).removeprefix("torch.")
    else:
        name = getattr(kind, "name", None) or str(getattr(kind, "__name__", ""))
    found = _BY_NAME.get(name.rstrip("_"))
    if found is None:
        raise TypeError(f"{kind!r} is not a data type of Hearth")
    return found


def optional_dtype(kind: Any) -> DType | None:
    return None if kind is None else canonical_heat_type(kind)


def _dtype_of(value: Any) -> DType:
    return canonical_heat_type(value if isinstance(value, type) else getattr(value, "dtype", value))


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType

    @property
    def tiny(self) -> float:
        return self.smallest_normal


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a floating dtype or array, or of the parts of a complex one."""
    return FloatInfo(**_core.finfo(_dtype_of(type)))


def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer dtype or array."""
    return IntegerInfo(**_core.iinfo(_dtype_of(type)))


def can_cast(from_: Any, to: DType, /) -> bool:
    """Whether `to` holds every value of a dtype, or of an array's."""
    return _core.can_cast(_dtype_of(from_), canonical_heat_type(to))


def isdtype(dtype: DType, kind: DType | str | tuple[DType | str, ...]) -> bool:
    """Whether it is of a kind such as "integral" or "real floating", or of any of several."""
    if not isinstance(dtype, DType):
        raise TypeError(f"isdtype: {dtype!r} is not a data type of Hearth")
    if isinstance(kind, tuple):
        return builtins.any(isdtype(dtype, each) for each in kind)
    return (
        _core.is_of_kind(dtype, kind)
        if isinstance(kind, str)
        else dtype is canonical_heat_type(kind)
    )


def promote_types(type1: Any, type2: Any) -> DType:
    """The dtype that two promote to."""
    return _core.promote(canonical_heat_type(type1), canonical_heat_type(type2))


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype that arrays, dtypes and Python numbers promote to."""
    numbers = [each for each in arrays_and_dtypes if type(each) in _OF_PYTHON_TYPE]
    dtypes = [_dtype_of(each) for each in arrays_and_dtypes if type(each) not in _OF_PYTHON_TYPE]
    if not dtypes:
        raise ValueError("result_type: it needs at least one array or dtype")
    return reduce(_core.promote_with_number, numbers, reduce(_core.promote, dtypes))
