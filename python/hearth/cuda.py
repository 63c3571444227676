"""PyTorch's names for what scripts ask of the GPUs."""

from __future__ import annotations

from typing import Any

from hearth import _devices
from hearth._devices import gpu_count as device_count

__all__ = ["device_count", "is_available", "synchronize"]


def is_available() -> bool:
    """Whether this rank can use a GPU."""
    return device_count() > 0


def synchronize(device: Any = None) -> None:
    """Waits for the work that is queued on a GPU, by default this rank's."""
    _devices.synchronize(_devices.which_gpu(device))
