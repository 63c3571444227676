"""Distributed arrays and data-parallel training on MPI and CUDA.

    import hearth as ht

    x = ht.arange(10, split=0)
    ht.print0(x.sum())

This module is a namespace of the array API standard, with Heat's names beside the standard's.
Importing it starts MPI, or adopts that of mpi4py, and is collective.
"""

import typing as _typing
from importlib import import_module as _import_module

from hearth import (
    _core,
    _creation,
    _devices,
    _elementwise,
    _native,
    communication as communication,
    constants as constants,
    devices as devices,
    fft as fft,
    io as io,
    linalg as linalg,
    random as random,
    types as types,
)
from hearth._capture import *
from hearth._creation import *
from hearth._devices import *
from hearth._dndarray import DNDarray as DNDarray, Replicas as Replicas
from hearth._dtypes import *
from hearth._elementwise import *
from hearth._errors import (
    CommError as CommError,
    DeviceError as DeviceError,
    NotFittedError as NotFittedError,
)
from hearth._info import __array_namespace_info__ as __array_namespace_info__
from hearth._layout import *
from hearth._manipulation import *
from hearth._modes import *
from hearth._products import *
from hearth._reductions import *
from hearth._sorting import *
from hearth._statistics import *
from hearth._tensor import Tensor as Tensor
from hearth.communication import (
    MPI as MPI,
    Communicator as Communicator,
    MPICommunication as MPICommunication,
    communication_stats as communication_stats,
    get_comm as get_comm,
    sanitize_comm as sanitize_comm,
    use_comm as use_comm,
)
from hearth.constants import *
from hearth.io import (
    Checkpoint as Checkpoint,
    StopSignal as StopSignal,
    load as load,
    load_checkpoint as load_checkpoint,
    load_csv as load_csv,
    load_hdf5 as load_hdf5,
    load_netcdf as load_netcdf,
    load_npy_from_path as load_npy_from_path,
    save as save,
    save_checkpoint as save_checkpoint,
    save_csv as save_csv,
    save_hdf5 as save_hdf5,
    supports_hdf5 as supports_hdf5,
    supports_netcdf as supports_netcdf,
)
from hearth.linalg import (
    cg as cg,
    det as det,
    eigh as eigh,
    hsvd_rank as hsvd_rank,
    hsvd_rtol as hsvd_rtol,
    inv as inv,
    lanczos as lanczos,
    matrix_norm as matrix_norm,
    norm as norm,
    projection as projection,
    qr as qr,
    rsvd as rsvd,
    solve as solve,
    solve_triangular as solve_triangular,
    svd as svd,
    vector_norm as vector_norm,
)
from hearth.types import *

__version__: str = _core.version
__array_api_version__ = "2024.12"

newaxis = None

# PyTorch's names.
clamp = _elementwise.clip
device = _devices.sanitize_device
from_numpy = _creation.as_tensor
manual_seed = random.seed

_native.start()

MPI_WORLD: Communicator = _core.world()
MPI_SELF: Communicator = _core.alone()
comm = MPI_WORLD

# These load at their first use, which keeps the import short.
_SUBMODULES = (
    "autograd",
    "classification",
    "cluster",
    "cuda",
    "decomposition",
    "naive_bayes",
    "nn",
    "optim",
    "preprocessing",
    "regression",
    "spatial",
    "utils",
)
if _typing.TYPE_CHECKING:
    from hearth import (
        autograd as autograd,
        classification as classification,
        cluster as cluster,
        cuda as cuda,
        decomposition as decomposition,
        naive_bayes as naive_bayes,
        nn as nn,
        optim as optim,
        preprocessing as preprocessing,
        regression as regression,
        spatial as spatial,
        utils as utils,
    )


def __getattr__(name: str) -> _typing.Any:
    if name in _SUBMODULES:
        return _import_module(f"hearth.{name}")
    raise AttributeError(f"module 'hearth' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *_SUBMODULES})
