"""Devices, threads and memory."""

from __future__ import annotations

from functools import cache
from typing import Any

from hearth import _core

__all__ = [
    "Device",
    "cpu",
    "empty_cache",
    "get_device",
    "get_num_threads",
    "gpu",
    "gpu_count",
    "is_deterministic",
    "memory_stats",
    "reset_peak_memory",
    "sanitize_device",
    "set_deterministic",
    "set_num_threads",
    "synchronize",
    "use_device",
]


class Device:
    """Where an array lies: `cpu`, this rank's `gpu`, or what `sanitize_device("gpu:1")` gives."""

    __slots__ = ("device_type", "index")

    def __init__(self, device_type: str, index: int | None = None) -> None:
        self.device_type = device_type
        self.index = index

    def __repr__(self) -> str:
        return self.device_type if self.index is None else f"{self.device_type}:{self.index}"

    def __reduce__(self) -> tuple[Any, ...]:
        return sanitize_device, (repr(self),)

    @property
    def type(self) -> str:
        """PyTorch's name for its kind."""
        return "cpu" if self.device_type == "cpu" else "cuda"

    @property
    def torch_device(self) -> str:
        """PyTorch's name for it."""
        if self is cpu:
            return "cpu"
        return f"cuda:{_core.device_index(_core.local(_core.empty((), {'device': self})))}"


cpu = Device("cpu")
gpu = Device("gpu")


@cache
def numbered_gpu(index: int) -> Device:
    return Device("gpu", index)


def sanitize_device(device: Device | str | None = None) -> Device:
    """The device of that name, by default the current one. Anything else is a ValueError."""
    if device is None:
        return get_device()
    if isinstance(device, Device) and device.device_type in ("cpu", "gpu"):
        # Devices are told apart by identity, so one that a user made becomes ours.
        if device.device_type == "cpu":
            return cpu
        return gpu if device.index is None else numbered_gpu(device.index)
    name = str(device) if type(device).__module__ == "torch" else device
    if not isinstance(name, str):
        raise ValueError(f'unknown device {device!r}; use "cpu", "gpu" or "gpu:1"')
    return _core.parse_device(name.strip().lower().replace("cuda", "gpu"))


def optional_device(device: Device | str | None) -> Device | None:
    return None if device is None else sanitize_device(device)


def which_gpu(device: Device | str | int | None) -> Device | str:
    """The GPU of that number or name, by default this rank's."""
    return f"gpu:{device}" if isinstance(device, int) else device or gpu


def get_device() -> Device:
    """The device of new arrays that name none."""
    return _core.get_device()


def use_device(device: Device | str | None = None) -> None:
    """Sets the device of new arrays."""
    _core.use_device(sanitize_device(device))


def gpu_count() -> int:
    """The number of GPUs that this rank can use."""
    return _core.gpu_count()


def synchronize(device: Device | str | None = None) -> None:
    """Waits for the work that is queued on the device."""
    _core.synchronize(optional_device(device))


def memory_stats(device: Device | str | None = None) -> dict[str, int]:
    """The bytes that are `allocated`, their `peak`, and those `cached` for reuse."""
    return _core.memory_stats(optional_device(device))


def reset_peak_memory(device: Device | str | None = None) -> None:
    """Lowers the peak to what is allocated now."""
    _core.reset_peak_memory(optional_device(device))


def empty_cache(device: Device | str | None = None) -> None:
    """Returns cached memory to the system."""
    _core.empty_cache(optional_device(device))


def get_num_threads() -> int:
    """The threads that this rank computes with."""
    return _core.get_num_threads()


def set_num_threads(count: int) -> None:
    """Sets the threads that this rank computes with."""
    _core.set_num_threads(count)


def is_deterministic() -> bool:
    """Whether 16-bit convolutions and attention on a GPU repeat bit for bit."""
    return _core.is_deterministic()


def set_deterministic(deterministic: bool) -> None:
    """Makes 16-bit convolutions and attention on a GPU repeat bit for bit, which is slower."""
    _core.set_deterministic(deterministic)
