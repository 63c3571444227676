"""The ways in which a loader comes by its batches."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any

import hearth as ht
from hearth import _core
from hearth._native import warn
from hearth._tensor import Tensor
from hearth.utils.data._collation import default_collate, emptied
from hearth.utils.data.datasets import Dataset, TensorDataset
from hearth.utils.data.shuffling import dataset_irecv

Collate = Callable[[list[Any]], Any]


def batches_of(loader: Any) -> Iterator[list[Tensor]]:
    """Starts a pass of one of the library's loaders, now and not at the first batch."""
    return iter(loader.begin().next, None)


def plain_arrays(dataset: Any) -> list[ht.DNDarray] | None:
    """The dataset's arrays, if nothing of its own stands between them and its samples."""
    if not isinstance(dataset, Dataset):
        return None
    base = TensorDataset if isinstance(dataset, TensorDataset) else Dataset
    for name in ("__getitem__", "__len__", "Shuffle", "Ishuffle"):
        if name in vars(dataset) or getattr(type(dataset), name) is not getattr(base, name):
            return None
    arrays = dataset._arrays()
    # A program may have replaced the samples of some ranks only.
    owner = dataset if hasattr(dataset, "comm") else getattr(dataset, "htdata", None)
    comm = ht.sanitize_comm(getattr(owner, "comm", None))
    return arrays if comm.allreduce(arrays is not None, ht.MPI.LAND) else None


def _stand_in(x: Tensor) -> Tensor:
    return ht.zeros((1, *x.shape[1:]), dtype=x.dtype, device=x.device).larray


def from_fields(dataset: Dataset[Any], collate: Collate | None, fields: list[Tensor]) -> Any:
    """The batch of a plain dataset, from the stored one."""
    if collate is None and not any(dataset.transforms or ()):
        return dataset._sample(fields)
    if len(fields[0]) == 0:
        return emptied(from_fields(dataset, collate, [_stand_in(x) for x in fields]))
    if collate is not None:
        rows = zip(*fields, strict=True)
        return collate([dataset._sample(dataset._transformed(row)) for row in rows])
    for k, transform in enumerate((dataset.transforms or [])[: len(fields)]):
        if transform is not None:
            fields[k] = default_collate([transform(x) for x in fields[k]])
    return dataset._sample(fields)


def from_indices(dataset: Any, collate: Collate | None, indices: list[int]) -> Any:
    """The batch of these samples. Only the dataset knows the shapes of one without any."""
    if indices:
        return (collate or default_collate)([dataset[index] for index in indices])
    if len(dataset) == 0:
        dataset = copy.copy(dataset)
        for name, x in list(vars(dataset).items()):
            if isinstance(x, Tensor) and x.shape[:1] == (0,):
                setattr(dataset, name, _stand_in(x))
    return emptied(from_indices(dataset, collate, [0]))


class OwnSamples:
    """Draws the indices of a dataset that holds this rank's samples, and shuffles them itself.

    Its methods are those of the library's loader.
    """

    def __init__(self, dataset: Any, options: dict[str, Any]) -> None:
        if options["shuffle_within_nodes"]:
            raise ValueError("DataLoader: shuffle_within_nodes needs a plain dataset")
        self.dataset = dataset
        self.comm = ht.sanitize_comm(getattr(dataset, "comm", None))
        self.shuffles, self.drop_last = options["shuffle"], options["drop_last"]
        self.in_background = options["ishuffle"]
        self.last_epoch = False
        # The library checks the options on all ranks together, and agrees on the seed.
        nothing = ht.zeros(0, device=ht.cpu, comm=self.comm)
        agreed = _core.data.loader([nothing], options | {"ishuffle": False}).state_dict()
        self.seed = agreed.get("seed", 0)
        share, odd = divmod(agreed["global_batch_size"], self.comm.size)
        if share == 0:
            raise ValueError("DataLoader: this dataset needs a global_batch_size of one a rank")
        self.batch_size = options["batch_size"] or share + (self.comm.rank < odd)
        self.next_epoch = self.first_step = self.passes_shuffled = 0
        self.place: list[int] | None = None
        self._count_steps()

    def _count_steps(self) -> None:
        full, rest = divmod(len(self.dataset), self.batch_size)
        own = full if self.drop_last else full + (rest > 0)
        counts = ht.asarray([own], is_split=0, device=ht.cpu, comm=self.comm).tolist()
        self.step_count: int = min(counts) if self.drop_last else max(counts)

    def steps(self) -> int:
        return self.step_count

    def epoch(self) -> int:
        return self.next_epoch

    def set_epoch(self, epoch: int) -> None:
        if epoch != self.next_epoch:
            self.first_step = 0
        self.next_epoch, self.place = epoch, None

    def state_dict(self) -> dict[str, int]:
        epoch, step = self.place or (self.next_epoch, self.first_step)
        return {"epoch": epoch, "step": step, "seed": self.seed, "ranks": self.comm.size}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        if missing := {"epoch", "step", "seed", "ranks"} - state.keys():
            raise ValueError(f"load_state_dict: the loader's state lacks {sorted(missing)}")
        self.next_epoch, self.first_step = int(state["epoch"]), int(state["step"])
        self.seed, self.place = int(state["seed"]), None
        was_moved = self.passes_shuffled > self.next_epoch + 1
        if self.first_step > 0 and (int(state["ranks"]) != self.comm.size or was_moved):
            self.first_step = 0
            warn(f"DataLoader: the samples lie otherwise now, so epoch {self.next_epoch} restarts")

    def _shuffle_up_to(self, epoch: int) -> None:
        """Each shuffle builds on the last, so a resumed run repeats those that it has missed."""
        if not self.shuffles or not hasattr(self.dataset, "Shuffle"):
            return
        self.dataset._shuffle_seed = self.seed
        while self.passes_shuffled <= epoch:
            if self.in_background:
                dataset_irecv(self.dataset)
                if not self.last_epoch:
                    self.dataset.Ishuffle()
            elif self.passes_shuffled > 0:
                self.dataset.Shuffle()
            self.passes_shuffled += 1

    def begin(self) -> Iterator[list[int]]:
        epoch = self.next_epoch
        self._shuffle_up_to(epoch)
        self._count_steps()
        order = list(range(len(self.dataset)))
        if self.shuffles and order:
            own = ht.arange(len(order), device=ht.cpu, comm=ht.MPI_SELF)
            seed = (self.seed + 1 + self.comm.rank) % 2**64
            mixer = _core.data.loader(
                [own], {"batch_size": len(order), "shuffle": True, "seed": seed}
            )
            mixer.set_epoch(epoch)
            order = mixer.begin().next()[0].tolist()
        self.place = [epoch, self.first_step]
        self.next_epoch, self.first_step = epoch + 1, 0
        return self._runs(order, self.place)

    def _runs(self, order: list[int], place: list[int]) -> Iterator[list[int]]:
        for step in range(place[1], self.step_count):
            place[1] = step + 1
            yield order[step * self.batch_size : (step + 1) * self.batch_size]
        if self.place is place:
            self.place = None
