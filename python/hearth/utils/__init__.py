"""Data loading, and activation checkpoints."""

from hearth.utils import checkpoint, data
