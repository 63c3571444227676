#!/usr/bin/env python3
"""Prints a header with its plain comments in Doxygen's form.

In the headers, `///` describes one declaration. `//` describes the file if it comes before the
namespace, and otherwise all declarations up to the next blank line. Doxygen would drop those.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PLAIN_COMMENT = re.compile(r"( *)//(?!/| NOLINT)(.*)")


def converted(paragraph: str, in_preamble: bool) -> Iterator[str]:
    """Yields the lines, with a copy of the shared comment before each declaration."""
    shared: list[str] = []
    indent = previous = ""
    for line in paragraph.splitlines():
        if comment := PLAIN_COMMENT.fullmatch(line):
            if not PLAIN_COMMENT.fullmatch(previous):
                shared, indent = [], comment[1]
                if in_preamble:
                    yield "/// @file"
            shared.append(f"///{comment[2]}")
            if in_preamble:
                yield shared.pop()
        else:
            # A declaration starts at the comment's depth, unless a template's head went before.
            if re.match(rf"{indent}[\w~\[]", line) and not continues(previous):
                yield from shared
            yield line
        previous = line


def continues(line: str) -> bool:
    return line.lstrip().startswith(("template", "requires"))


def main() -> None:
    in_preamble = True
    for paragraph in Path(sys.argv[1]).read_text(encoding="utf-8").split("\n\n"):
        in_preamble = in_preamble and not re.search("^namespace", paragraph, re.MULTILINE)
        print(*converted(paragraph, in_preamble), sep="\n", end="\n\n")


if __name__ == "__main__":
    main()
