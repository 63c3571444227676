"""Telling a temporary from a value with a name, so that a result can take over its memory."""

import sys


def _references(argument: object) -> int:
    return sys.getrefcount(argument)


def _count_for_temporary() -> int:
    """What `sys.getrefcount` says of a parameter that nothing else refers to, or else 0."""
    # Before 3.11, the caller's own reference would hide one that C code has only borrowed.
    named = object()
    alone = _references(object())
    return alone if (3, 11) <= sys.version_info < (3, 14) and alone < _references(named) else 0


SOLE_REFERENCE = _count_for_temporary()
