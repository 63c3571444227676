"""Devices, where Heat's scripts look for them."""

from hearth._devices import Device, cpu, get_device, gpu, sanitize_device, use_device

__all__ = ["Device", "cpu", "get_device", "gpu", "sanitize_device", "use_device"]
