"""The distributed array."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import hearth as ht
from hearth import _core, _exchange
from hearth._array import Array, extents
from hearth._operators import named
from hearth._tensor import Tensor
from hearth.communication import Communicator


def _function(name: str) -> Callable[..., Any]:
    def method(self: DNDarray, /, *args: Any, **kwargs: Any) -> Any:
        # NumPy's `mean` and its like call the method, and pass both even when they are not set.
        given = {k: v for k, v in kwargs.items() if v is not None or k not in ("dtype", "out")}
        return getattr(ht, name)(self, *args, **given)

    method.__name__ = name
    method.__doc__ = f"`hearth.{name}` of this array."
    return method


def _in_place(name: str) -> Callable[..., Any]:
    def method(self: DNDarray, /, *args: Any, **kwargs: Any) -> DNDarray:
        self[...] = getattr(ht, name)(self, *args, **kwargs)
        return self

    method.__doc__ = f"Overwrites this array with `hearth.{name}` of it."
    return method


class DNDarray(Array):
    """An array spread over ranks: split along one axis, or replicated.

    Every rank makes the same calls, with the same arguments. Make one with `array`, `zeros` and
    their like, or `load`.
    """

    __slots__ = ("_halo",)
    _halo: tuple[Tensor, Tensor]

    def __deepcopy__(self, memo: Any) -> DNDarray:
        return self.detach().copy().requires_grad_(self.requires_grad)

    def __reduce__(self) -> tuple[Any, ...]:
        if self.split is not None:
            raise TypeError("a split array cannot be pickled; save it, or pickle its larray")
        return ht.asarray, (self.larray,)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        """A plain call of one of NumPy's ufuncs runs ours. Any other gets gathered operands."""
        name = ufunc.__name__
        is_ours = name == "matmul" or name in ht._elementwise.__all__
        if is_ours and method == "__call__" and not kwargs:
            return getattr(ht, name)(*inputs)
        # NumPy would write to a copy.
        written = inputs[:1] if method == "at" else kwargs.get("out", ())
        if any(isinstance(each, DNDarray) for each in written):
            return NotImplemented

        def gathered(value: Any) -> Any:
            return _exchange.to_numpy(value) if isinstance(value, DNDarray) else value

        options = {key: gathered(value) for key, value in kwargs.items()}
        return getattr(ufunc, method)(*map(gathered, inputs), **options)

    @property
    def larray(self) -> Tensor:
        """This rank's shard, which shares its memory. One that is assigned has the same shape."""
        return _core.local(self)

    @larray.setter
    def larray(self, shard: Any) -> None:
        _core.rebind(self, _core.with_shard(self, ht.as_tensor(shard)))

    lloc = larray

    @property
    def split(self) -> int | None:
        """The axis that is cut over the ranks."""
        return _core.split(self)

    @property
    def comm(self) -> Communicator:
        return _core.comm(self)

    @property
    def size(self) -> int:
        """The number of elements on all ranks together."""
        return math.prod(self.shape)

    gnumel = size

    @property
    def gshape(self) -> tuple[int, ...]:
        return self.shape

    @property
    def lshape(self) -> tuple[int, ...]:
        """The shape of this rank's shard."""
        return self.larray.shape

    @property
    def lnumel(self) -> int:
        return math.prod(self.lshape)

    @property
    def gnbytes(self) -> int:
        return self.nbytes

    @property
    def lnbytes(self) -> int:
        return self.larray.nbytes

    @property
    def lshape_map(self) -> Tensor:
        """A row for each rank, with the shape of its shard. Not collective."""
        return ht.tensor(_core.lshape_map(self), ht.int64, ht.cpu)

    def create_lshape_map(self, force_check: bool = False) -> Tensor:
        """`lshape_map`, which is always up to date."""
        return self.lshape_map

    def stride(self) -> tuple[int, ...]:
        """The elements from one entry of each axis of the shard to the next."""
        return self.larray.stride()

    @property
    def strides(self) -> tuple[int, ...]:
        """`stride`, in bytes."""
        return tuple(step * self.dtype.itemsize for step in self.stride())

    def counts_displs(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """How many entries of the split axis each rank has, and where they start."""
        if (axis := self.split) is None:
            raise ValueError("counts_displs: the array is not split")
        counts = tuple(shape[axis] for shape in _core.lshape_map(self))
        return counts, tuple(accumulate(counts[:-1], initial=0))

    def is_distributed(self) -> bool:
        """Whether it is split over more than one rank."""
        return self.split is not None and self.comm.size > 1

    def is_balanced(self, force_check: bool = False) -> bool:
        """Whether it has the default cut. Every rank knows, so nothing is checked."""
        return _core.is_balanced(self)

    @property
    def balanced(self) -> bool:
        return self.is_balanced()

    def resplit_(self, axis: int | None = None) -> DNDarray:
        """Gives this object the default cut along `axis`. Views keep the old elements."""
        return self._become(_core.resplit_if_needed(self, axis))

    def balance_(self) -> DNDarray:
        """Gives this object the default cut."""
        return self.resplit_(self.split)

    def redistribute_(self, lshape_map: Any = None, target_map: Any = None) -> DNDarray:
        """Gives this object the cut that `hearth.redistribute` would."""
        return self._become(ht.redistribute(self, lshape_map, target_map))

    def collect_(self, target_rank: int = 0) -> DNDarray:
        """Moves all of this object to one rank."""
        return self._become(_core.collect(self, target_rank))

    def _become(self, other: DNDarray) -> DNDarray:
        keeps_cut = self.split == other.split and _core.lshape_map(self) == _core.lshape_map(other)
        if hasattr(self, "_halo") and not keeps_cut:
            del self._halo
        _core.rebind(self, other)
        return self

    def get_halo(
        self, halo_size: int, prev: bool = True, next: bool = True, *, periodic: bool = False
    ) -> None:
        """Fetches the entries before and after the shard. Collective."""
        before, after = _core.halo(self, halo_size, periodic, None)
        nothing = (slice(None),) * (self.split or 0) + (slice(0),)
        self._halo = before if prev else before[nothing], after if next else after[nothing]

    def _halo_side(self, side: int) -> Tensor | None:
        entries = self._halo[side] if hasattr(self, "_halo") else None
        return entries if entries is not None and entries.shape[self.split or 0] > 0 else None

    @property
    def halo_prev(self) -> Tensor | None:
        """The entries before the shard, as of the last `get_halo`."""
        return self._halo_side(0)

    @property
    def halo_next(self) -> Tensor | None:
        """The entries after the shard, as of the last `get_halo`."""
        return self._halo_side(1)

    @property
    def array_with_halos(self) -> Tensor:
        """A copy of the shard between its halos."""
        if not hasattr(self, "_halo"):
            return self.larray.copy()
        return ht.concat([self._halo[0], self.larray, self._halo[1]], self.split or 0)

    def reshape(self, *shape: Any, new_split: int | None = None) -> DNDarray:
        """`hearth.reshape` of this array."""
        return _core.reshape(self, extents(shape), new_split, None)

    def transpose(self, *axes: int | Sequence[int] | None) -> DNDarray:
        """A view with the axes in this order, by default reversed."""
        return self.T if axes in ((), (None,)) else _core.permute_dims(self, extents(axes))

    def fill_diagonal(self, value: complex) -> DNDarray:
        """Sets the main diagonal of a matrix."""
        ht.diagonal(self).fill_(value)
        return self

    bitwise_and_ = named("bitwise_and", in_place=True)
    bitwise_or_ = named("bitwise_or", in_place=True)
    bitwise_xor_ = named("bitwise_xor", in_place=True)
    copysign_ = named("copysign", in_place=True)
    divide_ = named("divide", in_place=True)
    floor_divide_ = floordiv_ = named("floor_divide", in_place=True)
    fmod_ = named("fmod", in_place=True)
    gcd_ = named("gcd", in_place=True)
    hypot_ = named("hypot", in_place=True)
    lcm_ = named("lcm", in_place=True)
    left_shift_ = named("bitwise_left_shift", in_place=True)
    mod_ = remainder_ = named("remainder", in_place=True)
    multiply_ = named("multiply", in_place=True)
    power_ = named("pow", in_place=True)
    right_shift_ = named("bitwise_right_shift", in_place=True)
    subtract_ = named("subtract", in_place=True)
    bitwise_not_ = invert_ = _in_place("invert")
    cumprod_ = cumproduct_ = _in_place("cumprod")
    cumsum_ = _in_place("cumsum")
    nan_to_num_ = _in_place("nan_to_num")
    neg_ = negative_ = _in_place("negative")

    absolute = _function("absolute")
    all = _function("all")
    allclose = _function("allclose")
    any = _function("any")
    argmax = _function("argmax")
    argmin = _function("argmin")
    atan2 = _function("atan2")
    average = _function("average")
    balance = _function("balance")
    collect = _function("collect")
    cumprod = _function("cumprod")
    cumsum = _function("cumsum")
    expand_dims = _function("expand_dims")
    fabs = _function("fabs")
    flatten = _function("flatten")
    isclose = _function("isclose")
    kurtosis = _function("kurtosis")
    max = _function("max")
    mean = _function("mean")
    median = _function("median")
    min = _function("min")
    modf = _function("modf")
    nonzero = _function("nonzero")
    norm = _function("norm")
    prod = _function("prod")
    ptp = _function("ptp")
    ravel = _function("ravel")
    redistribute = _function("redistribute")
    resplit = _function("resplit")
    rot90 = _function("rot90")
    save = _function("save")
    save_hdf5 = _function("save_hdf5")
    skew = _function("skew")
    squeeze = _function("squeeze")
    std = _function("std")
    sum = _function("sum")
    swapaxes = _function("swapaxes")
    trace = _function("trace")
    tril = _function("tril")
    triu = _function("triu")
    unique = _function("unique")
    var = _function("var")


class Replicas(NamedTuple):
    """An entry of a state that differs by rank: row r is that of rank r of those that saved it."""

    stacked: DNDarray
