"""Loaders, which yield this rank's part of each batch."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

import hearth as ht
from hearth import _core
from hearth._devices import optional_device
from hearth._dndarray import DNDarray
from hearth._tensor import Tensor
from hearth.utils.data import _sources
from hearth.utils.data.datasets import Dataset, TensorDataset

__all__ = ["DataLoader", "StreamingLoader"]


class _Loader:
    _source: Any

    def __len__(self) -> int:
        """The number of steps in an epoch, which is the same on all ranks."""
        return self._source.steps()

    @property
    def epoch(self) -> int:
        """The epoch that the next pass will be, from 0."""
        return self._source.epoch()

    def set_epoch(self, epoch: int) -> None:
        """All ranks set the same. It ends a pass that was left early."""
        if not isinstance(epoch, int):
            raise TypeError(f"set_epoch: epoch must be an int, not a {type(epoch).__name__}")
        if epoch < 0:
            raise ValueError(f"set_epoch: epochs count from 0, got {epoch}")
        self._source.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """The seed, and the place after the last batch that was handed out."""
        return self._source.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Makes the next pass go on from that place."""
        if not isinstance(state, dict):
            raise TypeError(f"load_state_dict: state must be a dict, not a {type(state).__name__}")
        self._source.load_state_dict(state)


def _as_dataset(given: Any) -> Any:
    if isinstance(given, DNDarray):
        return Dataset(given)
    if isinstance(given, (tuple, list)) and given and all(isinstance(x, DNDarray) for x in given):
        return TensorDataset(*given)
    # By name, so that PyTorch's count too.
    if not any(kind.__name__ == "Dataset" for kind in type(given).__mro__):
        raise TypeError(
            f"DataLoader: dataset must be a Dataset or DNDarrays, not a {type(given).__name__}"
        )
    return given


class DataLoader(_Loader):
    """Draws from a Dataset, a DNDarray, or a tuple of DNDarrays.

    Every sample comes once, and all ranks take the same number of steps, so a batch may be empty.
    `batch_size` counts this rank's samples, by default 1, and `global_batch_size` those of all.
    As in Heat, it shuffles by default, unless the dataset is a `test_set`. Making one and starting
    a pass are collective. It starts no processes, so `num_workers`, `pin_memory`, `timeout` and
    `worker_init_fn` have no effect.
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = None,
        *,
        shuffle: bool | None = None,
        global_batch_size: int | None = None,
        drop_last: bool = False,
        seed: int | None = None,
        shuffle_within_nodes: bool = False,
        collate_fn: _sources.Collate | None = None,
        num_workers: int = 0,
        pin_memory: bool = False,
        timeout: float = 0,
        worker_init_fn: Any = None,
    ) -> None:
        self.dataset = dataset = _as_dataset(dataset)
        if collate_fn is not None and not callable(collate_fn):
            raise TypeError(f"DataLoader: collate_fn cannot be a {type(collate_fn).__name__}")
        if shuffle is None:
            shuffle = not getattr(dataset, "test_set", False)
        self.batch_size, self.collate_fn = batch_size, collate_fn
        self.ishuffle = bool(getattr(dataset, "ishuffle", False))
        self.last_epoch = False
        """Set it to spare a dataset's own `Ishuffle` the exchange after the last epoch."""
        options = {
            "batch_size": batch_size,
            "global_batch_size": global_batch_size,
            "shuffle": shuffle,
            "ishuffle": shuffle and self.ishuffle,
            "drop_last": drop_last,
            "seed": seed,
            "shuffle_within_nodes": shuffle_within_nodes,
        }
        self._has_size = isinstance(dataset, Dataset) and dataset._size is not None
        if self._has_size:
            comm = getattr(dataset, "comm", None)
            indices = ht.arange(dataset._size, split=0, device=ht.cpu, comm=comm)
            self._source = _core.data.loader([indices], options)
        elif (arrays := _sources.plain_arrays(dataset)) is not None:
            self._source = _core.data.loader(arrays, options)
        else:
            self._source = _sources.OwnSamples(dataset, options)

    def __iter__(self) -> Iterator[Any]:
        dataset, collate = self.dataset, self.collate_fn
        if isinstance(self._source, _sources.OwnSamples):
            self._source.last_epoch = self.last_epoch
            return (_sources.from_indices(dataset, collate, run) for run in self._source.begin())
        batches = _sources.batches_of(self._source)
        if self._has_size:
            return (_sources.from_indices(dataset, collate, run.tolist()) for (run,) in batches)
        return (_sources.from_fields(dataset, collate, fields) for fields in batches)


class StreamingLoader(_Loader):
    """A loader for HDF5 datasets that are larger than memory. A batch has a Tensor for each.

    It shuffles the file's blocks of `block_size` samples, and then each window of `window_size`.
    `with_indices` adds the samples' positions in the file. Turn `prefetch` off if the program
    calls the HDF5 library itself. Making one, starting a pass and each step are collective.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        datasets: str | Sequence[str],
        batch_size: int | None = None,
        *,
        shuffle: bool = False,
        global_batch_size: int | None = None,
        drop_last: bool = False,
        seed: int | None = None,
        window_size: int | None = None,
        block_size: int | None = None,
        prefetch: bool = True,
        with_indices: bool = False,
        device: Any = None,
        comm: Any = None,
    ) -> None:
        options = {
            "batch_size": batch_size,
            "global_batch_size": global_batch_size,
            "shuffle": shuffle,
            "drop_last": drop_last,
            "seed": seed,
            "window_size": window_size,
            "block_size": block_size,
            "prefetch": prefetch,
            "with_indices": with_indices,
            "device": optional_device(device),
            "comm": ht.sanitize_comm(comm),
        }
        names = [datasets] if isinstance(datasets, str) else list(datasets)
        self._source = _core.data.stream(os.fspath(path), names, options)

    @property
    def sample_count(self) -> int:
        """The number of samples in the file."""
        return self._source.sample_count()

    def __iter__(self) -> Iterator[list[Tensor]]:
        return _sources.batches_of(self._source)
