"""Writes the Python reference, with pdoc, into the folder that the argument names."""

import importlib
import inspect
import sys
from pathlib import Path

import pdoc

# The modules that users import from. Each gets a page.
MODULES = """
    autograd classification cluster communication cuda decomposition fft io linalg naive_bayes nn
    nn.functional nn.init nn.utils optim optim.lr_scheduler preprocessing random regression spatial
    utils.checkpoint utils.data
"""
IMPORTED_FOR_TYPES = {"Any", "TYPE_CHECKING", "annotations"}


def list_members(name: str) -> list[object]:
    """Returns a module's public members.

    It also puts them in `__all__`, without which pdoc leaves out those imported from other modules.
    """
    module = importlib.import_module(name)
    members = vars(module)
    members["__all__"] = [
        member
        for member in members.get("__all__", sorted(members, key=str.lower))
        if not member.startswith("_")
        and member not in IMPORTED_FOR_TYPES
        and not inspect.ismodule(members[member])
    ]
    return [members[member] for member in members["__all__"]]


def adopt_hidden_members(cls: type, shown: set[type]) -> None:
    """Copies in what `cls` inherits from bases that have no page, since pdoc would not list it."""
    for base in cls.__mro__[1:]:
        if base in shown or not base.__module__.startswith("hearth"):
            return
        for name, member in vars(base).items():
            if name not in vars(cls) and (name == "__init__" or not name.startswith("_")):
                setattr(cls, name, member)


def main() -> None:
    names = ["hearth", *(f"hearth.{name}" for name in MODULES.split())]
    classes = {m for name in names for m in list_members(name) if inspect.isclass(m)}
    for cls in classes:
        adopt_hidden_members(cls, classes)
    pdoc.pdoc(*names, output_directory=Path(sys.argv[1]))


if __name__ == "__main__":
    main()
