"""Groups of ranks, spelled as in Heat and mpi4py."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce, wraps
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec

import hearth as ht
from hearth import _core, _messages, _mpi as MPI, _mpi4py
from hearth._devices import cpu
from hearth._mpi import Request

if TYPE_CHECKING:
    from hearth._tensor import Tensor

__all__ = [
    "MPI",
    "Communicator",
    "MPICommunication",
    "Request",
    "communication_stats",
    "get_comm",
    "sanitize_comm",
    "use_comm",
]

P = ParamSpec("P")


def _blocking(
    plan: Callable[Concatenate[Communicator, P], _messages.Call],
) -> Callable[Concatenate[Communicator, P], None]:
    @wraps(plan, assigned=("__name__", "__doc__"))
    def method(comm: Communicator, /, *args: P.args, **kwargs: P.kwargs) -> None:
        name, *arguments = plan(comm, *args, **kwargs)
        getattr(_core.group, name)(comm, *arguments)

    return method


def _immediate(
    plan: Callable[Concatenate[Communicator, P], _messages.Call],
) -> Callable[Concatenate[Communicator, P], Request]:
    @wraps(plan, assigned=("__name__", "__doc__"))
    def method(comm: Communicator, /, *args: P.args, **kwargs: P.kwargs) -> Request:
        name, *arguments = plan(comm, *args, **kwargs)
        return Request(getattr(_core.group, "i" + name)(comm, *arguments))

    return method


def _pickled(obj: Any) -> Tensor:
    import pickle

    return _core.imported(memoryview(bytearray(pickle.dumps(obj, pickle.HIGHEST_PROTOCOL))))[0]


def _unpickled(data: Any, counts: Sequence[int]) -> list[Any]:
    import pickle

    view = memoryview(data)
    ends = accumulate(counts)
    return [pickle.loads(view[end - n : end]) for n, end in zip(counts, ends, strict=True)]


class Communicator(_core.Communicator):
    """A group of ranks, all of which call its collectives in the same order.

    Methods with a capital take buffers: Tensors, the shards of DNDarrays, or NumPy arrays, alone
    or as `(array, counts, displacements)`. Their I forms return a Request at once. Those in lower
    case take any objects, which travel pickled. Autograd follows none.
    """

    __slots__ = ()

    def __init__(self, handle: Any = None) -> None:
        """The same group as `sanitize_comm(handle)`."""
        super().__init__(sanitize_comm(handle))

    def __eq__(self, other: object) -> bool:
        """Whether both are the same group, which a duplicate is not."""
        if not isinstance(other, Communicator):
            return NotImplemented
        return _core.group.identity(self) == _core.group.identity(other)

    def __hash__(self) -> int:
        return hash(_core.group.identity(self))

    def __repr__(self) -> str:
        return f"<Communicator: rank {self.rank} of {self.size}>"

    def __copy__(self) -> Communicator:
        return self

    def __deepcopy__(self, memo: Any) -> Communicator:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        raise TypeError("a communicator cannot be pickled")

    def Get_rank(self) -> int:
        return self.rank

    def Get_size(self) -> int:
        return self.size

    def is_distributed(self) -> bool:
        """Whether it has more than one rank."""
        return self.size > 1

    def same_ranks(self, other: Any) -> bool:
        """Whether both hold the same ranks in the same order, as a duplicate does."""
        return _core.group.same_ranks(self, sanitize_comm(other))

    @property
    def node(self) -> int:
        """This rank's node. Nodes are numbered in the order of their first ranks."""
        return self.node_of(self.rank)

    def node_of(self, rank: int) -> int:
        return _core.group.node_of(self, rank)

    @property
    def node_count(self) -> int:
        return _core.group.node_count(self)

    @property
    def local_rank(self) -> int:
        """This rank's place among the group's ranks on its node."""
        return _core.group.local_rank(self)

    @property
    def local_size(self) -> int:
        """The number of the group's ranks on this node."""
        return _core.group.local_size(self)

    def Split(self, color: int = 0, key: int = 0) -> Communicator:
        """Groups the ranks by `color`, ordered by `key` and then by rank. Collective."""
        return _core.group.split(self, color, key)

    def Dup(self) -> Communicator:
        """The same ranks, with an order of collectives of their own. Collective."""
        return _core.group.duplicate(self)

    def with_ranks_per_node(self, count: int) -> Communicator:
        """A duplicate that takes each run of `count` ranks for a node. Collective."""
        return _core.group.with_ranks_per_node(self, count)

    @property
    def handle(self) -> Any:
        """mpi4py's communicator of these ranks.

        Except for MPI_WORLD and MPI_SELF, the first use makes it, and is collective.
        """
        return _mpi4py.handle_of(self)

    def Free(self) -> None:
        """Frees `handle`, if that was made. The group itself ends with its last user."""
        _mpi4py.free_handle(self)

    def _cut(self, shape: Sequence[int], axis: int, ranks: int) -> tuple[int, list[int], list[int]]:
        if not -len(shape) <= operator.index(axis) < len(shape):
            raise ValueError(f"the shape {tuple(shape)} has no axis {axis}")
        counts = _core.group.even_counts(shape[axis], ranks)
        return axis % len(shape), counts, list(accumulate(counts[:-1], initial=0))

    def chunk(
        self,
        shape: Sequence[int],
        split: int | None,
        rank: int | None = None,
        w_size: int | None = None,
    ) -> tuple[int, tuple[int, ...], tuple[slice, ...]]:
        """The offset, shape and slices of a rank's shard, in the default cut for `w_size` ranks."""
        start, slices = 0, [slice(0, extent) for extent in shape]
        if split is not None:
            axis, counts, starts = self._cut(shape, split, self.size if w_size is None else w_size)
            rank = self.rank if rank is None else rank
            if not 0 <= rank < len(counts):
                raise ValueError(f"rank {rank} is not among the ranks 0 to {len(counts) - 1}")
            start = starts[rank]
            slices[axis] = slice(start, start + counts[rank])
        return start, tuple(part.stop - part.start for part in slices), tuple(slices)

    def counts_displs_shape(
        self, shape: Sequence[int], axis: int
    ) -> tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]:
        """The default cut's counts and starts, and the shape of `size` shards like this rank's."""
        axis, counts, starts = self._cut(shape, axis, self.size)
        joined = (*shape[:axis], self.size * counts[self.rank], *shape[axis + 1 :])
        return tuple(counts), tuple(starts), joined

    Send = _blocking(_messages.send)
    Isend = _immediate(_messages.send)
    Recv = _blocking(_messages.recv)
    Irecv = _immediate(_messages.recv)
    Barrier = barrier = _blocking(_messages.barrier)
    Ibarrier = _immediate(_messages.barrier)
    Bcast = _blocking(_messages.bcast)
    Ibcast = _immediate(_messages.bcast)
    Allreduce = _blocking(_messages.allreduce)
    Iallreduce = _immediate(_messages.allreduce)
    Reduce = _blocking(_messages.reduce)
    Ireduce = _immediate(_messages.reduce)
    Scan = _blocking(_messages.scan)
    Iscan = _immediate(_messages.scan)
    Exscan = _blocking(_messages.exscan)
    Iexscan = _immediate(_messages.exscan)
    Allgather = Allgatherv = _blocking(_messages.allgather)
    Iallgather = Iallgatherv = _immediate(_messages.allgather)
    Gather = Gatherv = _blocking(_messages.gather)
    Igather = Igatherv = _immediate(_messages.gather)
    Scatter = Scatterv = _blocking(_messages.scatter)
    Iscatter = Iscatterv = _immediate(_messages.scatter)
    Alltoall = Alltoallv = _blocking(_messages.alltoall)
    Ialltoall = Ialltoallv = _immediate(_messages.alltoall)

    def _lengths(self, data: Tensor | None) -> list[int]:
        own = ht.tensor(0 if data is None else len(data), ht.int64, cpu)
        return _core.group.allgather(self, own).tolist()

    def bcast(self, obj: Any = None, root: int = 0) -> Any:
        """A copy of the root's object, on every rank."""
        data = _pickled(obj) if _messages.is_root(self, root) else None
        length = self._lengths(data)[root]
        if data is None:
            data = _core.local(ht.empty(length, ht.uint8, device=cpu, comm=self))
        _core.group.broadcast(self, data, root)
        return _unpickled(data, [length])[0]

    def allgather(self, sendobj: Any) -> list[Any]:
        """Every rank's object, on every rank."""
        counts = self._lengths(data := _pickled(sendobj))
        return _unpickled(_core.group.allgatherv(self, data, counts), counts)

    def gather(self, sendobj: Any, root: int = 0) -> list[Any] | None:
        """Every rank's object on the root, and None on the others."""
        counts = self._lengths(data := _pickled(sendobj))
        joined = _core.group.gatherv(self, data, counts, root)
        return None if joined is None else _unpickled(joined, counts)

    def allreduce(self, sendobj: Any, op: Callable[[Any, Any], Any] = MPI.SUM) -> Any:
        """The ranks' objects combined in order, by an operation or any function of two."""
        if not callable(op):
            raise TypeError(f"op must be MPI.SUM or its like, not a {type(op).__name__}")
        return reduce(op, self.allgather(sendobj))


MPICommunication = Communicator

_default: Communicator | None = None


def get_comm() -> Communicator:
    """The communicator of new arrays that name none."""
    return _core.world() if _default is None else _default


def use_comm(comm: Any = None) -> None:
    """Sets the communicator of new arrays. Without one, it stays as it is."""
    global _default
    _default = sanitize_comm(comm)


def sanitize_comm(comm: Any) -> Communicator:
    """`comm` as one of ours, by default `get_comm()`.

    The first call with one of mpi4py's, other than COMM_WORLD and COMM_SELF, is collective on it.
    """
    if comm is None:
        return get_comm()
    if isinstance(comm, Communicator):
        return comm
    if _mpi4py.is_communicator(comm):
        return _mpi4py.converted(comm)
    raise TypeError(f"comm must be a communicator, not a {type(comm).__name__}")


class CommunicationStats(NamedTuple):
    """`nccl_bytes` is the part of the other two that went from GPU to GPU."""

    intranode_bytes: int
    internode_bytes: int
    nccl_bytes: int
    wait_seconds: float
    messages: int

    def __sub__(self, earlier: CommunicationStats) -> CommunicationStats:
        return CommunicationStats(*map(operator.sub, self, earlier))


def communication_stats() -> CommunicationStats:
    """What this rank has sent, and how long it has waited, since the start. Not collective."""
    return CommunicationStats(**_core.group.stats())


def __getattr__(name: str) -> Any:
    if name in ("MPI_WORLD", "MPI_SELF"):
        return _core.world() if name == "MPI_WORLD" else _core.alone()
    raise AttributeError(f"module 'hearth.communication' has no attribute {name!r}")
