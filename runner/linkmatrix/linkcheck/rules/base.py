"""Pieces of the rules' messages."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from linkmatrix.linkcheck.loader.process import Process
from linkmatrix.linkcheck.policy import Policy
from linkmatrix.results.model import Severity

LINKED = "program or shared library"
SHOWN = 8


def in_order(names: Iterable[object]) -> tuple[str, ...]:
    return tuple(sorted({str(name) for name in names}))


def listing(names: Iterable[object]) -> str:
    every = in_order(names)
    more = f" and {len(every) - SHOWN} more" if len(every) > SHOWN else ""
    return ", ".join(every[:SHOWN]) + more


class Problem(NamedTuple):
    """A finding on a process's subject, less the rule's id and the file's name."""

    message: str
    severity: Severity = "error"
    symbols: tuple[str, ...] = ()  # where each is a fault of its own; the message shows a few


def is_linked(process: Process) -> bool:
    return process.binary.is_linked


def _anything(_: Process) -> bool:
    return True


@dataclass(frozen=True)
class Rule:
    """A rule that a policy key switches on is called only where that key is set.

    `find` sees the processes that the rule `concerns`. A key that concerns nothing in a file that
    the user named (or in a whole folder, with no `files`) is an error: "FILE has no `lacking`".
    """

    id: str
    find: Callable[[Process, Policy], Iterable[Problem]]
    concerns: Callable[[Process], bool] = _anything
    lacking: str = ""
