"""The local array, with PyTorch's spelling."""

from __future__ import annotations

import builtins
import math
import sys
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import hearth as ht
from hearth import _core
from hearth._array import Array, Axes, extents
from hearth._devices import Device, which_gpu
from hearth._dtypes import DType, isdtype
from hearth._nesting import map_arrays
from hearth._operators import named, unary


class Extremes(NamedTuple):
    values: Tensor
    indices: Tensor


def destination(targets: Sequence[Any], device: Any, dtype: Any) -> tuple[Any, Any]:
    """The device and the dtype among the arguments of `to`."""
    for target in targets:
        if isinstance(target, Array):
            device, dtype = target.device, target.dtype
        elif isinstance(target, (Device, str)) or type(target).__name__ == "device":
            device = target
        else:
            dtype = target
    return device, dtype


def _reduction(name: str) -> Callable[..., Tensor]:
    def method(self: Tensor, dim: Axes = None, keepdim: bool = False, **options: Any) -> Tensor:
        return getattr(ht, name)(self, **{"axis": dim, "keepdims": keepdim} | options)

    method.__name__ = name
    method.__doc__ = f"`hearth.{name}` of this tensor."
    return method


def _with_alpha(apply: Callable[[Tensor, Any], Tensor]) -> Callable[..., Tensor]:
    def method(self: Tensor, other: Any, *, alpha: complex = 1) -> Tensor:
        return apply(self, other if alpha == 1 else other * alpha)

    return method


def _converted(dtype: str) -> Callable[[Tensor], Tensor]:
    def method(self: Tensor) -> Tensor:
        return self.astype(dtype, copy=False)

    method.__doc__ = f"As {dtype}."
    return method


class Tensor(Array):
    """An array on one rank: a shard, a batch or a parameter. Make one with `hearth.tensor`.

    Its methods are spelled as PyTorch's. It does not mix with DNDarrays, since it may differ
    from rank to rank.
    """

    __slots__ = ()
    __hash__ = object.__hash__

    def __init__(self, data: Any = (), *more: builtins.int) -> None:
        """A float32 copy of `data`. As in PyTorch, integers are a shape, with no values yet."""
        if more or (hasattr(data, "__index__") and not hasattr(data, "__len__")):
            self._hold(ht.empty((data, *more)).larray.detach())
        else:
            self._hold(ht.tensor(data, ht.float32))

    def __reduce__(self) -> tuple[Any, ...]:
        return ht.tensor, (self.numpy(), self.dtype, self.device, self.requires_grad)

    @classmethod
    def __torch_function__(
        cls, function: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        """PyTorch's functions take a Tensor as one of their own that shares its memory."""

        def shared(x: Array) -> Any:
            return sys.modules["torch"].from_dlpack(x) if isinstance(x, Tensor) else x

        return function(*map_arrays(shared, args), **map_arrays(shared, kwargs or {}))

    def size(self, dim: builtins.int | None = None) -> Any:
        """The shape, or one extent of it."""
        return self.shape if dim is None else self.shape[dim]

    def dim(self) -> builtins.int:
        return self.ndim

    def numel(self) -> builtins.int:
        return math.prod(self.shape)

    def stride(self) -> tuple[builtins.int, ...]:
        """The elements from one entry of each axis to the next."""
        return _core.strides(self)

    def is_contiguous(self) -> builtins.bool:
        return _core.is_contiguous(self)

    def is_floating_point(self) -> builtins.bool:
        return isdtype(self.dtype, "real floating")

    @property
    def data(self) -> Tensor:
        """The detached tensor. Assigning gives this one other memory, and keeps its identity."""
        return self.detach()

    @data.setter
    def data(self, source: Tensor) -> None:
        _core.set_data(self, source)

    def to(
        self,
        *targets: Any,
        device: Any = None,
        dtype: Any = None,
        non_blocking: builtins.bool = False,
    ) -> Tensor:
        """On a device, in a dtype, or like another tensor. The tensor itself if nothing changes.

        `non_blocking` has no effect.
        """
        device, dtype = destination(targets, device, dtype)
        moved = self if device is None else self.to_device(device)
        return moved if dtype is None else moved.astype(dtype, copy=False)

    def type(self, dtype: DType) -> Tensor:
        return self.astype(dtype, copy=False)

    def type_as(self, other: Array) -> Tensor:
        return self.to(other)

    def cuda(self, device: Any = None, non_blocking: builtins.bool = False) -> Tensor:
        """On this rank's GPU, or the one of that number or name. `non_blocking` has no effect."""
        return self.to_device(which_gpu(device))

    @property
    def is_cuda(self) -> builtins.bool:
        return self.device is not ht.cpu

    def new_full(self, size: Any, fill_value: complex, *, dtype: Any = None) -> Tensor:
        """On this one's device, and by default of its dtype."""
        return ht.full(size, fill_value, dtype or self.dtype, device=self.device).larray

    def new_zeros(self, *size: Any, dtype: Any = None) -> Tensor:
        return self.new_full(extents(size), False, dtype=dtype)

    def new_ones(self, *size: Any, dtype: Any = None) -> Tensor:
        return self.new_full(extents(size), True, dtype=dtype)

    def contiguous(self) -> Tensor:
        """In row order, which is the tensor itself if it is so already."""
        return _core.contiguous(self)

    def reshape(self, *shape: Any) -> Tensor:
        """A view where the strides allow, and otherwise a copy.

        In an empty batch, -1 stands for what it would with one sample, as in `view(len(x), -1)`.
        """
        shape = extents(shape)
        if 0 in shape and -1 in shape:
            own, rest = (math.prod(n for n in each if n > 0) for each in (self.shape, shape))
            shape = tuple(own // rest if n == -1 else n for n in shape)
        return _core.reshape(self, shape, None, None)

    # Layers choose their own layout in memory, so a strict view would often be refused.
    view = reshape

    def view_as(self, other: Array) -> Tensor:
        return self.reshape(other.shape)

    def flatten(self, start_dim: builtins.int = 0, end_dim: builtins.int = -1) -> Tensor:
        """Merges the axes from `start_dim` to `end_dim`, as `reshape` would."""
        return _core.merge_axes(self, start_dim, end_dim)

    def permute(self, *dims: Any) -> Tensor:
        return _core.permute_dims(self, extents(dims))

    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        return _core.swapaxes(self, dim0, dim1)

    def t(self) -> Tensor:
        return self.T

    def unsqueeze(self, dim: builtins.int) -> Tensor:
        return _core.expand_dims(self, dim)

    def squeeze(self, dim: builtins.int | None = None) -> Tensor:
        """Without the axes of length 1, or without that one if it has length 1."""
        return self if dim is not None and self.shape[dim] != 1 else _core.squeeze(self, dim)

    def expand(self, *sizes: Any) -> Tensor:
        """A broadcast view. An extent of -1 stays as it is."""
        shape = extents(sizes)
        own = (-1,) * (len(shape) - self.ndim) + self.shape
        return _core.broadcast_to(
            self, [a if b == -1 else b for a, b in zip(own, shape, strict=True)]
        )

    def expand_as(self, other: Array) -> Tensor:
        return self.expand(other.shape)

    def repeat(self, *counts: Any) -> Tensor:
        """`hearth.tile` of this tensor."""
        return _core.tile(self, extents(counts))

    def split(
        self, size: builtins.int | Sequence[builtins.int], dim: builtins.int = 0
    ) -> tuple[Tensor, ...]:
        """Views of these sizes, or of `size` entries each and a last one of the rest."""
        if not isinstance(size, Sequence):
            return tuple(_core.split_at(self, list(range(size, self.shape[dim], size)), dim))
        if builtins.sum(size) != self.shape[dim] or builtins.min(size) < 0:
            raise ValueError(f"split: the sizes {size} do not make up {self.shape[dim]} entries")
        return tuple(_core.split_at(self, list(accumulate(size[:-1])), dim))

    def unbind(self, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        return ht.unstack(self, axis=dim)

    def chunk(self, chunks: builtins.int, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        return self.split(builtins.max(-(-self.shape[dim] // chunks), 1), dim)

    def gather(self, dim: builtins.int, index: Tensor) -> Tensor:
        """The elements that `index` names along `dim`, in its shape. Nothing broadcasts."""
        spans = [slice(extent) for extent in index.shape]
        spans[dim] = slice(None)
        needed = list(index.shape)
        needed[dim] = self.shape[dim]
        if index.ndim != self.ndim or list((part := self[tuple(spans)]).shape) != needed:
            raise ValueError(f"gather: an index of shape {index.shape} does not fit {self.shape}")
        return _core.take_along_axis(part, index, dim)

    def masked_fill(self, mask: Tensor, value: complex | Tensor) -> Tensor:
        fill = value.type(self.dtype) if isinstance(value, Tensor) else self.new_full((), value)
        return ht.where(mask, fill, self)

    def matmul(self, other: Tensor) -> Tensor:
        return self @ other

    def softmax(self, dim: builtins.int) -> Tensor:
        return _core.functional.softmax(self, dim)

    def log_softmax(self, dim: builtins.int) -> Tensor:
        return _core.functional.log_softmax(self, dim)

    def cumsum(self, dim: builtins.int) -> Tensor:
        return ht.cumsum(self, dim)

    def argsort(self, dim: builtins.int = -1, descending: builtins.bool = False) -> Tensor:
        return ht.argsort(self, dim, descending)

    def masked_fill_(self, mask: Tensor, value: complex) -> Tensor:
        return self.copy_(self.masked_fill(mask, value))

    def clamp_(self, min: Any = None, max: Any = None) -> Tensor:
        # The backward pass keeps the operand, which must therefore not be the one written to.
        return self.copy_((self.copy() if self.requires_grad else self).clip(min, max))

    def copy_(self, source: Any) -> Tensor:
        """Overwrites the elements, from any dtype and device."""
        _core.overwrite(self, ht.as_tensor(source))
        return self

    def zero_(self) -> Tensor:
        return self.fill_(0)

    def uniform_(self, a: builtins.float = 0, b: builtins.float = 1) -> Tensor:
        return _core.uniform_(self, a, b)

    def normal_(self, mean: builtins.float = 0, std: builtins.float = 1) -> Tensor:
        return _core.normal_(self, mean, std)

    def var(
        self, dim: Axes = None, *, correction: builtins.float = 1, keepdim: builtins.bool = False
    ) -> Tensor:
        """The variance, by default unbiased, as PyTorch's is."""
        return ht.var(self, dim, correction=correction, keepdims=keepdim)

    def std(
        self, dim: Axes = None, *, correction: builtins.float = 1, keepdim: builtins.bool = False
    ) -> Tensor:
        """The standard deviation, by default unbiased, as PyTorch's is."""
        return ht.std(self, dim, correction=correction, keepdims=keepdim)

    def max(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Any:
        """The largest element, or along `dim` the values and their indices."""
        values = ht.max(self, dim, keepdims=keepdim)
        return values if dim is None else Extremes(values, self.argmax(dim, keepdim))

    def min(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Any:
        """The smallest element, or along `dim` the values and their indices."""
        values = ht.min(self, dim, keepdims=keepdim)
        return values if dim is None else Extremes(values, self.argmin(dim, keepdim))

    def topk(
        self,
        k: builtins.int,
        dim: builtins.int = -1,
        largest: builtins.bool = True,
        sorted: builtins.bool = True,
    ) -> Extremes:
        """The values and their indices. They are always in order, so `sorted` has no effect."""
        return Extremes(*_core.topk(self, k, dim, largest))

    def norm(
        self, p: builtins.float = 2, dim: Axes = None, keepdim: builtins.bool = False
    ) -> Tensor:
        return _core.linalg.vector_norm(self, dim, keepdim, p)

    all = _reduction("all")
    any = _reduction("any")
    argmax = _reduction("argmax")
    argmin = _reduction("argmin")
    mean = _reduction("mean")
    prod = _reduction("prod")
    sum = _reduction("sum")
    clone = Array.copy
    clamp = Array.clip
    mm = bmm = matmul
    neg = unary("negative")
    sign = unary("sign")
    isnan = unary("isnan")
    relu = unary("relu")
    rsqrt = unary("rsqrt")
    add = _with_alpha(named("add"))
    add_ = _with_alpha(Array.add_)
    sub = _with_alpha(named("subtract"))
    sub_ = _with_alpha(Array.sub_)
    mul = named("multiply")
    div = named("divide")
    pow = named("pow")
    eq = named("equal")
    ne = named("not_equal")
    lt = named("less")
    le = named("less_equal")
    gt = named("greater")
    ge = named("greater_equal")
    bool = _converted("bool")
    int = _converted("int32")
    long = _converted("int64")
    half = _converted("float16")
    bfloat16 = _converted("bfloat16")
    float = _converted("float32")
    double = _converted("float64")
