"""What the classes that stand for a C++ object share."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NoReturn

from hearth._arguments import expect


class Stateful:
    _native: Any

    def state_dict(self) -> dict[str, Any]:
        """A flat dict of names, whose tensors alias the live state."""
        return self._native.state_dict()

    def load_state_dict(self, state_dict: Mapping[str, Any]) -> None:
        """Goes on from a saved state. One that does not fit changes nothing."""
        expect("state_dict", state_dict, Mapping)
        for name, value in state_dict.items():
            if not isinstance(name, str) or isinstance(value, (list, str, type(None))):
                raise TypeError(f"state_dict: the entry {name!r} is none of Hearth's")
        self._native.load_state_dict(dict(state_dict))

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled; use state_dict()")


def stepped_by_library(name: str, value: Any, *kinds: type) -> Any:
    """The C++ object of an optimizer or schedule, whose `step` the library is going to call."""
    expect(name, value, *kinds)
    if not value._steps_in_python and not value.step.__module__.startswith("hearth."):
        raise TypeError(
            f"{name}: the step of {type(value).__name__} is an override, and is not run"
        )
    return value._native
