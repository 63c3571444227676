"""What the extension module needs from the package, and the start and end of the job."""

from __future__ import annotations

import atexit
import os
import sys
import warnings
from types import TracebackType
from typing import Any

from hearth import _core
from hearth._creation import array_beside
from hearth._devices import Device, cpu, gpu, numbered_gpu
from hearth._dndarray import DNDarray, Replicas
from hearth._dtypes import ALL as dtypes
from hearth._errors import CommError, DeviceError, LinAlgError, NotFittedError
from hearth._tensor import Tensor
from hearth.communication import Communicator

__all__ = [
    "CommError",
    "Communicator",
    "DNDarray",
    "Device",
    "DeviceError",
    "LinAlgError",
    "NotFittedError",
    "Replicas",
    "Tensor",
    "array_beside",
    "cpu",
    "dtypes",
    "gpu",
    "numbered_gpu",
    "start",
    "warn",
]

_PACKAGE = os.path.dirname(__file__) + os.sep
_previous_hook = sys.excepthook


def warn(message: str) -> None:
    """A RuntimeWarning, from the line that called into the package."""
    frame: Any = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)


def _is_interactive() -> bool:
    return hasattr(sys, "ps1") or bool(sys.flags.inspect)


def _report(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
    import traceback

    if not _is_interactive():
        _core.end_job_soon()
    if _previous_hook is not sys.__excepthook__:
        _previous_hook(kind, error, trace)
        return
    sys.stdout.flush()
    # In one write, since the launcher interleaves the ranks' output.
    text = "".join(traceback.format_exception(kind, error, trace))
    sys.stderr.write(f"hearth: rank {_core.world().rank}: {text}")
    sys.stderr.flush()


def start() -> None:
    _core.start(sys.modules[__name__])
    atexit.register(_core.finish)
    if _core.world().size > 1:
        sys.excepthook = _report
