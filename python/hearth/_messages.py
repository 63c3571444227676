"""How each call of a Communicator maps to C++. Each function gives an operation and arguments."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from hearth import _core
from hearth._buffers import source, target
from hearth._mpi import LAND, LOR, SUM, _checked_op, _is_in_place

if TYPE_CHECKING:
    from hearth._tensor import Tensor
    from hearth.communication import Communicator

Call = tuple[Any, ...]


def _only(comm: Communicator, rank: int, piece: Tensor | None) -> list[Tensor | None]:
    return [piece if other == rank else None for other in range(comm.size)]


def _without_own(comm: Communicator, pieces: list[Tensor]) -> list[Tensor | None]:
    return [None if rank == comm.rank else piece for rank, piece in enumerate(pieces)]


def is_root(comm: Communicator, root: int) -> bool:
    if not hasattr(root, "__index__"):
        raise TypeError(f"root must be an int, not a {type(root).__name__}")
    if not 0 <= root < comm.size:
        raise ValueError(f"root {root} is not among the ranks 0 to {comm.size - 1}")
    return comm.rank == root


def send(comm: Communicator, buf: Any, dest: int, tag: int = 0) -> Call:
    """Sends an array to one rank."""
    return "send", source(buf, "buf").whole(), dest, tag


def recv(comm: Communicator, buf: Any, source: int, tag: int = 0) -> Call:
    """Fills an array with one rank's message, which has the same size and dtype."""
    return "recv", target(buf, "buf").whole(), source, tag


def barrier(comm: Communicator) -> Call:
    """Is done when all ranks have called it."""
    return ("barrier",)


def bcast(comm: Communicator, buf: Any, root: int = 0) -> Call:
    """Gives every rank the root's elements."""
    return "broadcast", (source if is_root(comm, root) else target)(buf, "buf").whole(), root


def _term(sendbuf: Any, recvbuf: Any, op: Any) -> tuple[Tensor, str]:
    """`recvbuf` with this rank's term in it, since C++ reduces in place."""
    op = _checked_op(op)
    result = target(recvbuf).whole()
    if not _is_in_place(sendbuf):
        term = source(sendbuf).whole()
        if term.dtype is not result.dtype:
            raise TypeError(f"sendbuf holds {term.dtype}, but recvbuf {result.dtype}")
        if term.numel() != result.numel():
            raise ValueError(f"sendbuf has {term.numel()} elements, but recvbuf {result.numel()}")
        _core.overwrite(result, term.reshape(result.shape))
    if op in (LAND, LOR):
        _core.overwrite(result, result != 0)
    return result, op.value.removeprefix("logical ")


def allreduce(comm: Communicator, sendbuf: Any, recvbuf: Any, op: Any = SUM) -> Call:
    """Combines the ranks' arrays. All get the same bits."""
    return "allreduce", *_term(sendbuf, recvbuf, op)


def reduce(comm: Communicator, sendbuf: Any, recvbuf: Any, op: Any = SUM, root: int = 0) -> Call:
    """Combines the ranks' arrays in the root's `recvbuf`."""
    if not is_root(comm, root):
        term = source(recvbuf if _is_in_place(sendbuf) else sendbuf).whole()
        if _checked_op(op) not in (LAND, LOR):
            return "reduce", term, _checked_op(op).value, root
        sendbuf, recvbuf = term, term.copy()
    return "reduce", *_term(sendbuf, recvbuf, op), root


def scan(comm: Communicator, sendbuf: Any, recvbuf: Any, op: Any = SUM) -> Call:
    """Combines the arrays of ranks 0 to this one."""
    return "scan", *_term(sendbuf, recvbuf, op)


def exscan(comm: Communicator, sendbuf: Any, recvbuf: Any, op: Any = SUM) -> Call:
    """Combines the arrays of the ranks before this one. Rank 0 gets the identity of `op`."""
    return "exscan", *_term(sendbuf, recvbuf, op)


def allgather(comm: Communicator, sendbuf: Any, recvbuf: Any, recv_axis: int = 0) -> Call:
    """Joins the ranks' arrays along an axis of every rank's `recvbuf`."""
    pieces = target(recvbuf).pieces(comm.size, recv_axis)
    if _is_in_place(sendbuf):
        own = [pieces[comm.rank]] * comm.size
        return "exchange", _without_own(comm, own), _without_own(comm, pieces)
    return "exchange", [source(sendbuf).whole()] * comm.size, pieces


def _turned(piece: Tensor, axis: int, other: int | None) -> Tensor:
    return piece if other in (None, axis) else _core.swapaxes(piece, axis, other)


def gather(
    comm: Communicator,
    sendbuf: Any,
    recvbuf: Any,
    root: int = 0,
    axis: int = 0,
    recv_axis: int | None = None,
) -> Call:
    """Joins the ranks' arrays along `axis`, which is `recv_axis` of the root's `recvbuf`."""
    incoming: list[Any] = [None] * comm.size
    if is_root(comm, root):
        incoming = target(recvbuf).pieces(comm.size, axis if recv_axis is None else recv_axis)
        if _is_in_place(sendbuf):
            return "exchange", [None] * comm.size, _without_own(comm, incoming)
    own = _turned(source(sendbuf).whole(), axis, recv_axis)
    return "exchange", _only(comm, root, own), incoming


def scatter(
    comm: Communicator,
    sendbuf: Any,
    recvbuf: Any,
    root: int = 0,
    axis: int = 0,
    recv_axis: int | None = None,
) -> Call:
    """Cuts the root's array along `axis`, which is `recv_axis` of each rank's `recvbuf`."""
    outgoing: list[Any] = [None] * comm.size
    if is_root(comm, root):
        outgoing = source(sendbuf).pieces(comm.size, axis)
        if _is_in_place(recvbuf):
            return "exchange", _without_own(comm, outgoing), [None] * comm.size
    own = _turned(target(recvbuf).whole(), axis, recv_axis)
    return "exchange", outgoing, _only(comm, root, own)


def alltoall(
    comm: Communicator, sendbuf: Any, recvbuf: Any, send_axis: int = 0, recv_axis: int | None = None
) -> Call:
    """Sends piece r along `send_axis` to rank r, and joins those received along `recv_axis`."""
    incoming = target(recvbuf).pieces(comm.size, send_axis if recv_axis is None else recv_axis)
    if _is_in_place(sendbuf):
        return "exchange", [piece.copy() for piece in incoming], incoming
    return "exchange", source(sendbuf).pieces(comm.size, send_axis), incoming
