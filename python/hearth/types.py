"""Data types, with Heat's names and tests for them."""

from __future__ import annotations

import builtins
from typing import Any, NamedTuple

from hearth._array import Array
from hearth._creation import as_tensor
from hearth._dtypes import (
    ALL,
    DType,
    bfloat16,
    bool_,
    can_cast,
    canonical_heat_type,
    complex64,
    complex128,
    finfo,
    float16,
    float32,
    float64,
    iinfo,
    int8,
    int16,
    int32,
    int64,
    isdtype,
    promote_types,
    result_type,
    uint8,
    uint16,
    uint32,
    uint64,
)

__all__ = [
    "bfloat16",
    "bool",
    "bool_",
    "byte",
    "can_cast",
    "canonical_heat_type",
    "cdouble",
    "cfloat",
    "complex64",
    "complex128",
    "csingle",
    "datatype",
    "double",
    "finfo",
    "float",
    "float16",
    "float32",
    "float64",
    "float_",
    "floating",
    "half",
    "heat_type_is_complexfloating",
    "heat_type_is_exact",
    "heat_type_is_inexact",
    "heat_type_is_realfloating",
    "heat_type_of",
    "iinfo",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "integer",
    "issubdtype",
    "long",
    "number",
    "promote_types",
    "result_type",
    "short",
    "signedinteger",
    "ubyte",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "unsignedinteger",
]


class Kind(NamedTuple):
    """A family of dtypes for `issubdtype`, by its name in `isdtype`."""

    name: str


number = Kind("numeric")
integer = Kind("integral")
signedinteger = Kind("signed integer")
unsignedinteger = Kind("unsigned integer")
floating = Kind("real floating")


def _members(kind: Any) -> set[DType]:
    if isinstance(kind, Kind):
        return {dtype for dtype in ALL if isdtype(dtype, kind.name)}
    return set(ALL) if kind is DType else {canonical_heat_type(kind)}


def issubdtype(arg1: Any, arg2: Any) -> builtins.bool:
    """Whether a dtype or a family, such as `floating`, lies within another."""
    return _members(arg1) <= _members(arg2)


def heat_type_of(obj: Any) -> DType:
    """The dtype that `array(obj)` has."""
    return obj.dtype if isinstance(obj, Array) else as_tensor(obj, device="cpu").dtype


def heat_type_is_exact(ht_dtype: DType) -> builtins.bool:
    """Whether it is an integer type."""
    return isdtype(ht_dtype, "integral")


def heat_type_is_inexact(ht_dtype: DType) -> builtins.bool:
    """Whether it is a floating type, real or complex."""
    return isdtype(ht_dtype, ("real floating", "complex floating"))


def heat_type_is_realfloating(ht_dtype: DType) -> builtins.bool:
    """Whether it is a real floating type."""
    return isdtype(ht_dtype, "real floating")


def heat_type_is_complexfloating(ht_dtype: DType) -> builtins.bool:
    """Whether it is a complex type."""
    return isdtype(ht_dtype, "complex floating")


datatype = DType
bool = bool_
byte, short, int, long = int8, int16, int32, int64
ubyte = uint8
half, double = float16, float64
float = float_ = float32
cfloat = csingle = complex64
cdouble = complex128
