"""What DNDarray and Tensor share."""

from __future__ import annotations

import math
from collections.abc import Iterator
from types import ModuleType
from typing import Any, TypeVar

import hearth as ht
from hearth import _core, _exchange
from hearth._devices import Device, cpu, sanitize_device
from hearth._dtypes import DType, canonical_heat_type, isdtype
from hearth._operators import binary, lend_operators, named, reflected, unary

A = TypeVar("A", bound="Array")
Axes = int | tuple[int, ...] | list[int] | None
ShapeLike = int | tuple[int, ...] | list[int]

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12")


def extents(given: tuple[Any, ...]) -> Any:
    """The one shape in `f(2, 3)` or `f((2, 3))`."""
    return given[0] if len(given) == 1 and isinstance(given[0], (tuple, list)) else given


class Array(_core.Array):
    """The base of DNDarray and Tensor. Functions of `hearth` take either, and return the same."""

    __slots__ = ("__weakref__",)
    # NumPy then leaves `ndarray + array` to us.
    __array_priority__ = 1000

    dtype: DType
    device: Device

    __neg__ = unary("negative")
    __pos__ = unary("positive")
    __abs__ = unary("abs")
    __invert__ = unary("bitwise_invert")
    __eq__ = binary("equal")  # type: ignore[assignment]
    __ne__ = binary("not_equal")  # type: ignore[assignment]
    __lt__ = binary("less")
    __le__ = binary("less_equal")
    __gt__ = binary("greater")
    __ge__ = binary("greater_equal")
    __add__ = binary("add")
    __radd__ = reflected("add")
    __iadd__ = binary("add", in_place=True)
    __sub__ = binary("subtract")
    __rsub__ = reflected("subtract")
    __isub__ = binary("subtract", in_place=True)
    __mul__ = binary("multiply")
    __rmul__ = reflected("multiply")
    __imul__ = binary("multiply", in_place=True)
    __truediv__ = binary("divide")
    __rtruediv__ = reflected("divide")
    __itruediv__ = binary("divide", in_place=True)
    __floordiv__ = binary("floor_divide")
    __rfloordiv__ = reflected("floor_divide")
    __ifloordiv__ = binary("floor_divide", in_place=True)
    __mod__ = binary("remainder")
    __rmod__ = reflected("remainder")
    __imod__ = binary("remainder", in_place=True)
    __pow__ = binary("pow")
    __rpow__ = reflected("pow")
    __ipow__ = binary("pow", in_place=True)
    __and__ = binary("bitwise_and")
    __rand__ = reflected("bitwise_and")
    __iand__ = binary("bitwise_and", in_place=True)
    __or__ = binary("bitwise_or")
    __ror__ = reflected("bitwise_or")
    __ior__ = binary("bitwise_or", in_place=True)
    __xor__ = binary("bitwise_xor")
    __rxor__ = reflected("bitwise_xor")
    __ixor__ = binary("bitwise_xor", in_place=True)
    __lshift__ = binary("bitwise_left_shift")
    __rlshift__ = reflected("bitwise_left_shift")
    __ilshift__ = binary("bitwise_left_shift", in_place=True)
    __rshift__ = binary("bitwise_right_shift")
    __rrshift__ = reflected("bitwise_right_shift")
    __irshift__ = binary("bitwise_right_shift", in_place=True)

    abs = unary("abs")
    acos = unary("acos")
    asin = unary("asin")
    atan = unary("atan")
    ceil = unary("ceil")
    conj = unary("conj")
    cos = unary("cos")
    cosh = unary("cosh")
    exp = unary("exp")
    exp2 = unary("exp2")
    expm1 = unary("expm1")
    floor = unary("floor")
    log = unary("log")
    log10 = unary("log10")
    log1p = unary("log1p")
    log2 = unary("log2")
    sigmoid = unary("sigmoid")
    sin = unary("sin")
    sinh = unary("sinh")
    sqrt = unary("sqrt")
    square = unary("square")
    tan = unary("tan")
    tanh = unary("tanh")
    trunc = unary("trunc")
    add_ = named("add", in_place=True)
    sub_ = named("subtract", in_place=True)
    mul_ = named("multiply", in_place=True)
    div_ = named("divide", in_place=True)
    pow_ = named("pow", in_place=True)

    def __matmul__(self: A, other: Any, /) -> A:
        return ht.matmul(self, other)

    def __rmatmul__(self: A, other: Any, /) -> A:
        return ht.matmul(ht._creation.array_beside(other, self), self)

    def __imatmul__(self: A, other: Any, /) -> A:
        product = ht.matmul(self, other)
        if product.shape != self.shape:
            raise ValueError(f"@=: the product has shape {product.shape}, not {self.shape}")
        return ht._elementwise.stored(product, self)

    def __divmod__(self: A, other: Any, /) -> tuple[A, A]:
        return self // other, self % other

    def __rdivmod__(self: A, other: Any, /) -> tuple[A, A]:
        return other // self, other % self

    def item(self) -> Any:
        """The only element, as a Python number. Collective if split."""
        return _core.item(self)

    def __bool__(self) -> bool:
        return bool(_core.item(self))

    def __int__(self) -> int:
        return int(_core.item(self))

    def __float__(self) -> float:
        return float(_core.item(self))

    def __complex__(self) -> complex:
        return complex(_core.item(self))

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(_core.item(self), ndigits)

    def __index__(self) -> int:
        if self.ndim > 0 or not isdtype(self.dtype, "integral"):
            raise TypeError(f"an array of {self.dtype} and shape {self.shape} is not an index")
        return _core.item(self)

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("an array without axes has no length")
        return self.shape[0]

    def __iter__(self: A) -> Iterator[A]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(ht.any(self == value))

    def __repr__(self) -> str:
        return _core.to_string(self)

    def __format__(self, spec: str) -> str:
        return format(self.item(), spec) if spec or self.ndim == 0 else str(self)

    def __copy__(self: A) -> A:
        return self.copy()

    def __array_namespace__(self, /, *, api_version: str | None = None) -> ModuleType:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"version {api_version} of the array API standard is not supported")
        return ht

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return _exchange.to_numpy(self, dtype, copy)

    def __dlpack__(
        self,
        /,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return _exchange.to_dlpack(self, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _exchange.dlpack_device(self)

    def numpy(self) -> Any:
        """The whole array as NumPy's. It shares memory unless split, bfloat16 or on a GPU."""
        return _exchange.to_numpy(self)

    def tolist(self, keepsplit: bool = False) -> Any:
        """Nested lists of all elements, which is collective, or with `keepsplit` of this rank's."""
        return _core.to_lists(_core.local(self) if keepsplit else _core.gather(self))

    @property
    def T(self: A) -> A:
        """A view with the axes reversed."""
        return _core.permute_dims(self, tuple(reversed(range(self.ndim))))

    @property
    def mT(self: A) -> A:
        """A view with the last two axes swapped."""
        return _core.matrix_transpose(self)

    @property
    def real(self: A) -> A:
        return ht.real(self)

    @property
    def imag(self: A) -> A:
        return ht.imag(self)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def copy(self: A) -> A:
        """A copy with the same cut."""
        return _core.copy(self)

    def astype(self: A, dtype: Any, copy: bool = True) -> A:
        """In another dtype. Without `copy`, the array itself if it has that already."""
        dtype = canonical_heat_type(dtype)
        if dtype is self.dtype:
            return self.copy() if copy else self
        return _core.astype(self, dtype)

    def to_device(self: A, device: Device | str, /, *, stream: Any = None) -> A:
        """On a device, which is the array itself if it is there already."""
        if stream is not None:
            raise ValueError("to_device: it takes no stream")
        device = sanitize_device(device)
        return self if device is self.device else _core.to(self, device)

    def cpu(self: A) -> A:
        """In host memory."""
        return self.to_device(cpu)

    def gpu(self: A) -> A:
        """On this rank's GPU."""
        return self.to_device("gpu")

    def fill_(self: A, value: complex) -> A:
        """Sets every element."""
        self[...] = value
        return self

    def clip(self: A, min: Any = None, max: Any = None) -> A:
        """`hearth.clip` of this array."""
        return ht.clip(self, min, max)

    def round(self: A, decimals: int = 0) -> A:
        """`hearth.round` of this array."""
        return ht.round(self, decimals)

    @property
    def requires_grad(self) -> bool:
        """Whether autograd follows it."""
        return _core.requires_grad(self)

    @requires_grad.setter
    def requires_grad(self, required: bool) -> None:
        _core.set_requires_grad(self, required)

    def requires_grad_(self: A, requires_grad: bool = True) -> A:
        """Makes it a leaf that collects a gradient, or freezes it."""
        _core.set_requires_grad(self, requires_grad)
        return self

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded operation made it."""
        return _core.is_leaf(self)

    @property
    def grad(self: A) -> A | None:
        """A leaf's gradient, cut as it is. None until a backward pass reaches it."""
        return _core.grad(self)

    @grad.setter
    def grad(self: A, gradient: A | None) -> None:
        _core.set_grad(_core.local(self), None if gradient is None else _core.local(gradient))

    def detach(self: A) -> A:
        """A view that autograd does not follow."""
        return _core.detach(self)

    def backward(self: A, gradient: A | None = None, retain_graph: bool | None = False) -> None:
        """Adds to the gradients of the leaves behind it. Collective if any array there is split."""
        _core.backward(self, gradient, bool(retain_graph))


lend_operators(Array, _core.Expr)
