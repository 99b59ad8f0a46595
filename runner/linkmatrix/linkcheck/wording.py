"""Pieces of the rules' messages."""

from collections.abc import Iterable

LINKED = "program or shared library"
SHOWN = 8


def in_order(names: Iterable[object]) -> tuple[str, ...]:
    return tuple(sorted({str(name) for name in names}))


def listing(names: Iterable[object]) -> str:
    every = in_order(names)
    more = f" and {len(every) - SHOWN} more" if len(every) > SHOWN else ""
    return ", ".join(every[:SHOWN]) + more
