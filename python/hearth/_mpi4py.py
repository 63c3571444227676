"""mpi4py's objects as ours, and back. It is imported only to give a `handle`."""

from __future__ import annotations

import sys
from functools import cache
from typing import TYPE_CHECKING, Any

from hearth import _core
from hearth._errors import CommError

if TYPE_CHECKING:
    from hearth._dtypes import DType
    from hearth.communication import Communicator

_handles: dict[Communicator, Any] = {}


def loaded() -> Any:
    """`mpi4py.MPI` if the program has imported it, and otherwise None."""
    return sys.modules.get("mpi4py.MPI")


def is_communicator(value: Any) -> bool:
    return loaded() is not None and isinstance(value, loaded().Comm)


def is_datatype(value: Any) -> bool:
    return loaded() is not None and isinstance(value, loaded().Datatype)


def check_datatype(name: str, datatype: Any, dtype: DType) -> None:
    if not datatype.is_predefined or datatype.size != dtype.itemsize:
        raise TypeError(f"{name} holds {dtype}, which its MPI datatype does not match; omit that")


def _address_of_mpi(module: Any) -> int | None:
    import ctypes

    entry = getattr(ctypes.CDLL(module.__file__), "PMPI_Init", None)
    return None if entry is None else ctypes.cast(entry, ctypes.c_void_p).value


def check_library(mpi: Any) -> None:
    """Another library's handles would mean nothing to ours, or something else."""
    texts = mpi.Get_library_version(), _core.group.mpi_library()
    theirs, ours = (" ".join(text.strip("\0").split()) for text in texts)
    if theirs != ours or len({_address_of_mpi(mpi), _address_of_mpi(_core)} - {None}) > 1:
        raise CommError(
            f"mpi4py uses another MPI library ({theirs[:40]}) than Hearth ({ours[:40]}); build it "
            "against Hearth's, with `pip install --no-binary mpi4py mpi4py`"
        )


@cache
def _key() -> int:
    """Of the attribute that holds our twin of a communicator, until MPI frees that."""
    check_library(loaded())
    return loaded().Comm.Create_keyval()


def converted(comm: Any) -> Communicator:
    mpi, key = loaded(), _key()
    if comm == mpi.COMM_NULL:
        raise ValueError("comm is MPI.COMM_NULL")
    if comm in (mpi.COMM_WORLD, mpi.COMM_SELF):
        return _core.world() if comm == mpi.COMM_WORLD else _core.alone()
    if (twin := comm.Get_attr(key)) is None:
        twin = _core.group.from_fortran(comm.py2f())
        comm.Set_attr(key, twin)
    return twin


def handle_of(comm: Communicator) -> Any:
    from mpi4py import MPI

    key = _key()
    if comm in (_core.world(), _core.alone()):
        return MPI.COMM_WORLD if comm == _core.world() else MPI.COMM_SELF
    if not _handles.get(comm):
        # A duplicate, since the program's messages must not meet ours.
        _handles[comm] = MPI.Intracomm.f2py(_core.group.to_fortran(comm)).Dup()
        _handles[comm].Set_attr(key, comm)
    return _handles[comm]


def free_handle(comm: Communicator) -> None:
    if handle := _handles.pop(comm, None):
        handle.Free()
