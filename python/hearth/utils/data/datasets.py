"""Samples that are spread over the ranks."""

from __future__ import annotations

from collections.abc import Callable, Sequence, Sized
from typing import Any, Generic, TypeVar

import hearth as ht
from hearth._dndarray import DNDarray
from hearth._tensor import Tensor
from hearth.utils.data.shuffling import dataset_ishuffle, dataset_shuffle

__all__ = ["Dataset", "TensorDataset"]

Sample = TypeVar("Sample")
Transform = Callable[[Any], Any]
Transforms = Transform | Sequence[Transform | None] | None

_OWN_ATTRIBUTES = (
    "data",
    "htdata",
    "targets",
    "httargets",
    "transforms",
    "_cut_slice",
    "_under_way",
)


def _by_samples(array: Any) -> DNDarray:
    """Split along axis 0, or replicated. A Tensor is this rank's part."""
    if not isinstance(array, (DNDarray, Tensor)):
        raise TypeError(f"Dataset: array must be a DNDarray, not a {type(array).__name__}")
    if array.ndim == 0:
        raise ValueError("Dataset: the array has no axis of samples")
    if isinstance(array, Tensor):
        return ht.asarray(array, is_split=0)
    return array if array.split in (0, None) else array.resplit(0)


def _listed(transforms: Any) -> list[Transform | None] | None:
    if transforms is None:
        return None
    listed = list(transforms) if isinstance(transforms, (list, tuple)) else [transforms]
    if not all(entry is None or callable(entry) for entry in listed):
        raise TypeError(f"Dataset: transforms must be functions, not {transforms!r}")
    return listed


class Dataset(Generic[Sample]):
    """The entries of axis 0 of `array`, which is `htdata`. `data` is this rank's shard of it.

    `len` and indices are this rank's, also in a subclass. But given a number for `array`, a
    subclass's `__getitem__` makes that many samples, and each rank is asked for its part of them.
    `transforms[0]` is applied to each sample. A `test_set` is not shuffled, and with `ishuffle` the
    next epoch's samples travel during this one.
    """

    transforms: list[Transform | None] | None = None
    ishuffle = False
    test_set = False
    _size: int | None = None

    def __init__(
        self,
        array: DNDarray | Tensor | int | None = None,
        transforms: Transforms = None,
        ishuffle: bool = False,
        test_set: bool = False,
    ) -> None:
        for name, flag in (("ishuffle", ishuffle), ("test_set", test_set)):
            if not isinstance(flag, bool):
                raise TypeError(f"Dataset: {name} must be a bool, not a {type(flag).__name__}")
        self.transforms, self.ishuffle, self.test_set = _listed(transforms), ishuffle, test_set
        if isinstance(array, int):
            if array < 0:
                raise ValueError(f"Dataset: the size must not be negative, got {array}")
            self._size = array
        elif array is not None:
            self.htdata = _by_samples(array)
            self.comm = self.htdata.comm
            self.data = self.htdata.larray
            # Heat's subclasses cut their targets with these. Here no sample is cut off.
            self._cut_slice, self.lcl_half = (slice(None),), len(self.data) // 2

    def __getitem__(self, index: Any) -> Any:
        return self._transformed([self.data[index]])[0]

    def __len__(self) -> int:
        return len(self.data) if self._size is None else self._size

    def Shuffle(self) -> None:
        """Shuffles `data`, and `targets` if there are any, across the ranks. Collective.

        If there are other arrays or lists among the attributes, samples stay on their ranks.
        """
        if not self.test_set and (attrs := self._attributes()):
            dataset_shuffle(self, attrs)

    def Ishuffle(self) -> None:
        """Starts the same, for `dataset_irecv` to finish."""
        if not self.test_set and (attrs := self._attributes()):
            dataset_ishuffle(self, attrs)

    def _attributes(self) -> list[list[str | None]]:
        # Another attribute, such as a list of labels, may have an entry for each sample.
        others = (value for name, value in vars(self).items() if name not in _OWN_ATTRIBUTES)
        if not hasattr(self, "htdata") or any(
            isinstance(value, Sized) and not isinstance(value, str) for value in others
        ):
            return []
        return [
            [name, f"ht{name}" if hasattr(self, f"ht{name}") else None]
            for name in ("data", "targets")
            if hasattr(self, name)
        ]

    def _transformed(self, fields: Sequence[Any]) -> list[Any]:
        results = list(fields)
        for k, transform in enumerate((self.transforms or [])[: len(results)]):
            if transform is not None:
                results[k] = transform(results[k])
        return results

    def _arrays(self) -> list[DNDarray] | None:
        """What the samples are the entries of, unless `data` was replaced."""
        whole = getattr(self, "htdata", None)
        if not isinstance(whole, DNDarray) or whole.split not in (0, None):
            return None
        return [whole] if self.data is whole.larray else None

    def _sample(self, fields: list[Any]) -> Any:
        return fields[0]


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Sample i is the tuple of entry i of each array. `transforms` has a function for each.

    `tensors` are this rank's shards, cut alike. Making one is collective.
    """

    def __init__(
        self,
        *arrays: DNDarray | Tensor,
        transforms: Transforms = None,
        ishuffle: bool = False,
        test_set: bool = False,
    ) -> None:
        super().__init__(None, transforms, ishuffle, test_set)
        whole = [_by_samples(array) for array in arrays]
        if len({len(array) for array in whole}) != 1:
            shapes = [array.shape for array in whole]
            raise ValueError(f"TensorDataset: expected arrays of one length, got shapes {shapes}")
        self.comm = whole[0].comm
        if split := [array for array in whole if array.split == 0]:
            counts = max(split, key=lambda array: array.nbytes).counts_displs()[0]
            whole = [
                x
                if x.split == 0 and x.counts_displs()[0] == counts
                else ht._core.redistribute(x, counts, 0)
                for x in whole
            ]
        for k, array in enumerate(whole):
            vars(self).update({f"_whole{k}": array, f"_own{k}": array.larray})
        self._fields = range(len(whole))

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return tuple(getattr(self, f"_own{k}") for k in self._fields)

    def __getitem__(self, index: Any) -> Any:
        return tuple(self._transformed([x[index] for x in self.tensors]))

    def __len__(self) -> int:
        return len(self.tensors[0])

    def _attributes(self) -> list[list[str | None]]:
        return [[f"_own{k}", f"_whole{k}"] for k in self._fields]

    def _arrays(self) -> list[DNDarray] | None:
        return [getattr(self, f"_whole{k}") for k in self._fields]

    def _sample(self, fields: list[Any]) -> Any:
        return fields
