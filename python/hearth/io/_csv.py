"""Tables of numbers as text."""

from __future__ import annotations

import codecs
from collections.abc import Iterable
from typing import Any

from hearth import _core
from hearth._array import Array
from hearth._dndarray import DNDarray
from hearth.communication import sanitize_comm
from hearth.io._arguments import Path, Slices, checked_array, checked_name, checked_path, reading

__all__ = ["load_csv", "load_csv_header", "save_csv"]


def _check_encoding(encoding: str, accepted: tuple[str, ...]) -> None:
    try:
        name = codecs.lookup(checked_name("encoding", encoding)).name
    except LookupError:
        name = ""
    if not name.startswith(accepted):
        raise ValueError(f"encoding {encoding!r} is not supported; use UTF-8")


def _table(header_lines: int | None, sep: str | None, options: dict[str, Any]) -> dict[str, Any]:
    marks = {"sep": sep} | {name: options.get(name) for name in ("decimal", "thousands")}
    for name, mark in marks.items():
        if mark is not None and len(checked_name(name, mark).encode()) != 1:
            raise ValueError(f"{name} must be one ASCII character, not {mark!r}")
    if header_lines is None:
        return {"separator": sep} | options
    if not hasattr(header_lines, "__index__"):
        raise TypeError(f"header_lines must be an int, not a {type(header_lines).__name__}")
    if header_lines < 0 or {"skip_rows", "header"} & options.keys():
        raise ValueError("header_lines cannot be negative, nor go with skip_rows or header")
    return {"separator": sep, "skip_rows": header_lines, "header": False} | options


def load_csv(
    path: Path,
    header_lines: int | None = None,
    sep: str | None = None,
    dtype: Any = None,
    encoding: str = "utf-8",
    split: int | None = None,
    device: Any = None,
    comm: Any = None,
    *,
    slices: Slices = None,
    **options: Any,
) -> DNDarray:
    """A table as a matrix: int64 if all its cells are integers, and otherwise float64.

    `header_lines` counts the lines above the numbers. What is not given is detected. The options
    are `columns` (names), `column_indices`, `header`, `decimal`, `thousands`, `skip_rows`,
    `skip_after_header`, `skip_footer`, `missing`, `fill_value` and `keep_blank_rows`. Numbers load
    from Latin-1 and its like too, but names are compared as UTF-8.
    """
    _check_encoding(encoding, ("utf-8", "ascii", "iso8859", "cp125"))
    how = reading(dtype, split, device, comm, slices)
    return _core.io.load_csv(checked_path(path), how, _table(header_lines, sep, options))


def load_csv_header(
    path: Path, sep: str | None = None, comm: Any = None, **options: Any
) -> list[str]:
    """The names of the columns that `load_csv` would read, if the table has any."""
    return _core.io.load_csv_header(
        checked_path(path), _table(None, sep, options), sanitize_comm(comm)
    )


def save_csv(
    data: Array,
    path: Path,
    header_lines: Iterable[str] | None = None,
    sep: str | None = None,
    decimals: int = -1,
    encoding: str = "utf-8",
    comm: Any = None,
    truncate: bool = True,
    *,
    columns: Iterable[str] | None = None,
    decimal: str | None = None,
) -> None:
    """Writes a matrix, or a vector as a column, with the fewest digits that keep each value.

    The header is `columns`, or one line in `header_lines` that names them. From 0 up, `decimals`
    rounds first. `sep` is a comma, or with a decimal comma a semicolon. `truncate` has no effect,
    since the file is always replaced, and `comm` can only be the array's.
    """
    _check_encoding(encoding, ("utf-8", "ascii"))
    data = checked_array(data)
    if comm is not None and not sanitize_comm(comm).same_ranks(_core.comm(data)):
        raise ValueError("save_csv: comm has other ranks than the array")
    table = _table(None, sep, {"decimal": decimal})
    if isinstance(columns, str):
        raise TypeError("columns must be a list of names, not a str")
    lines = [header_lines] if isinstance(header_lines, str) else list(header_lines or ())
    if len(lines) + (columns is not None) > 1:
        raise ValueError("save_csv: the header is columns, or one line in header_lines")
    if lines:
        line = checked_name("header_lines", lines[0]).rstrip("\r\n")
        columns = line.split(sep or (";" if decimal == "," else ","))
    table["columns"] = [] if columns is None else list(columns)
    _core.io.save_csv(data.round(decimals) if decimals >= 0 else data, checked_path(path), table)
