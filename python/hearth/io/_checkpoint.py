"""Saving a run, and stopping it in time."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from hearth import _core
from hearth._array import Array
from hearth._state import checked_state
from hearth.communication import sanitize_comm
from hearth.io._arguments import Path, checked_name, checked_path

__all__ = ["Checkpoint", "StopSignal", "load_checkpoint", "save_checkpoint"]


def save_checkpoint(state: Mapping[str, Any], path: Path, comm: Any = None) -> None:
    """Writes one HDF5 file with a checksum, which replaces the last only when it is complete.

    Tensors and numbers are taken from rank 0. A dict within the state becomes names with dots.
    """
    entries = checked_state("save_checkpoint", state)
    _core.io.save_checkpoint(entries, checked_path(path), sanitize_comm(comm))


def load_checkpoint(path: Path, comm: Any = None) -> dict[str, Any]:
    """Verifies the file, and reads it into host memory, on any number of ranks."""
    return _core.io.load_checkpoint(checked_path(path), sanitize_comm(comm))


def _accessors(part: Any, raised: list[BaseException]) -> tuple[Any, Any]:
    """The functions that get and set a part's state. They note what they raise."""

    def noted(call: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            try:
                return call(*arguments)
            except BaseException as error:
                raised.append(error)
                raise

        return run

    def get() -> dict[str, Any]:
        state = checked_state("Checkpoint", part if isinstance(part, dict) else part.state_dict())
        if isinstance(part, dict) and any(isinstance(value, dict) for value in state.values()):
            raise TypeError("Checkpoint: a dict that is a part cannot hold dicts; add them apart")
        return state

    return noted(get), noted(part.update if isinstance(part, dict) else part.load_state_dict)


class Checkpoint:
    """The parts of a run, saved and restored together with every rank's random state.

        progress = {"epoch": 0}
        checkpoint = Checkpoint("run.h5").add("model", net).add("progress", progress)
        checkpoint.resume()
        # After any step: checkpoint.save()

    All ranks add the same parts in the same order, which is also the order of loading. If a part
    raises on any rank, all ranks raise.
    """

    def __init__(self, path: Path, comm: Any = None) -> None:
        self.path = checked_path(path)
        self.comm = sanitize_comm(comm)
        self._parts: dict[str, Any] = {}
        self._run(_core.io.check_parts, {})

    def add(self, name: str, part: Any) -> Checkpoint:
        """Adds an object with `state_dict` and `load_state_dict`, an array, or a dict.

        A state is a flat dict of arrays and numbers, and comes back in host memory. An array is
        loaded in place, and keeps its device and cut. A dict is updated.
        """
        if checked_name("name", name) in self._parts:
            raise ValueError(f'Checkpoint: there is a part "{name}" already')
        has_state = hasattr(part, "state_dict") and hasattr(part, "load_state_dict")
        if not has_state and not isinstance(part, (Array, dict)):
            raise TypeError(
                f"Checkpoint: part {name!r} is a {type(part).__name__}, which has no state_dict "
                "and load_state_dict; put a number in a dict"
            )
        self._run(_core.io.check_parts, {name: part})
        self._parts[name] = part
        return self

    def save(self) -> None:
        """Replaces the file, once all of the new one is on the disk."""
        self._run(_core.io.save_parts, self._parts)

    def load(self) -> None:
        """Restores all parts. If the file is damaged or does not fit, they stay as they were."""
        self._run(_core.io.load_parts, self._parts)

    def resume(self) -> bool:
        """Loads, or returns False if there is no file yet."""
        return self._run(_core.io.resume_parts, self._parts)

    def _run(self, action: Callable[..., Any], parts: dict[str, Any]) -> Any:
        raised: list[BaseException] = []
        given = {k: v if isinstance(v, Array) else _accessors(v, raised) for k, v in parts.items()}
        try:
            return action(self.path, self.comm, given)
        except Exception as error:
            if not raised:
                raise
            if not isinstance(raised[0], Exception):
                raise raised[0] from None
            raise error from raised[0]
        finally:
            raised.clear()


class StopSignal:
    """Turns SIGTERM and SIGUSR1 into a stop that all ranks make at the same step.

        with StopSignal() as stop:
            # After each step: if stop.agreed(): checkpoint.save(); break

    Making one is collective. Until it is closed, these signals do not end the process.
    """

    def __init__(self, comm: Any = None) -> None:
        self._native: Any = _core.io.StopSignal(sanitize_comm(comm))

    def _open(self) -> Any:
        if self._native is None:
            raise ValueError("StopSignal: it is closed")
        return self._native

    def request(self) -> None:
        """Acts as a signal to this rank would: for a deadline of the program's own."""
        self._open().request()

    def requested(self) -> bool:
        """Whether this rank has had a signal or a request. Not collective."""
        return self._open().requested()

    def agreed(self) -> bool:
        """Whether any rank had been asked to stop by the call before this one. Collective."""
        return self._open().agreed()

    def close(self) -> None:
        """The last one to close puts the signals' previous handlers back."""
        self._native = None

    def __enter__(self) -> StopSignal:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
