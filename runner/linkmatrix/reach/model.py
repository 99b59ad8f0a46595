"""The fate of a diff, as frozen values."""

from dataclasses import dataclass
from typing import Literal, NamedTuple


class DiffLine(NamedTuple):
    """A line of a unified diff. A removed line has no `new` number, and an added one no `old`."""

    old: int | None
    new: int | None
    text: str


@dataclass(frozen=True, slots=True)
class FileDiff:
    file: str  # on head; on base where it is gone
    base_file: str  # another, where it was renamed
    kind: Literal["source", "other"]
    hunks: tuple[tuple[DiffLine, ...], ...]  # none for a binary file or a change of mode

    @property
    def is_renamed(self) -> bool:
        return self.file != self.base_file


@dataclass(frozen=True, slots=True)
class Lines:
    """A run of changed lines of code that share one fate. It is a row of `reach` in the JSON."""

    file: str
    first: int
    last: int
    compiled: tuple[str, ...]  # the ids of the builds whose compiler saw them
    run: tuple[str, ...] | None = None  # the ids of the tests that executed them, if measured
    removed: bool = False  # then the file, the numbers and the builds are base's

    @property
    def count(self) -> int:
        return self.last - self.first + 1


@dataclass(frozen=True, slots=True)
class Function:
    file: str
    line: int
    name: str


@dataclass(frozen=True, slots=True)
class Unwatched:
    """A build of which it cannot be told what it compiled."""

    job: str  # its id
    reason: str


@dataclass(frozen=True, slots=True)
class Reach:
    diff: tuple[FileDiff, ...] = ()
    lines: tuple[Lines, ...] = ()  # comments and blank lines are in none
    unwatched: tuple[Unwatched, ...] = ()
    not_entered: tuple[Function, ...] = ()  # changed functions that no test entered
