"""Whether each library's version moved between two releases as libtool's rules demand.

libtool installs `-version-info CURRENT:REVISION:AGE` as `libx.so.MAJOR.AGE.REVISION`, with the
soname `libx.so.MAJOR`, where MAJOR is CURRENT - AGE.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from linkmatrix.compare.abi import library_pairs
from linkmatrix.compare.abi_ignore import AbiIgnore
from linkmatrix.compare.exports import changed_exports, unmet
from linkmatrix.compare.pairs import built_pairs, matched_cells, matched_jobs, recorded_diff
from linkmatrix.compare.weak_exports import without_weak_exports
from linkmatrix.results.model import JobResult, Library, Run

_NUMBERS = re.compile(r"\.so\.(\d+)\.(\d+)\.(\d+)$")
_VERSIONED_SONAME = re.compile(r"\.so\.\d")


class Difference(StrEnum):
    NONE = "none"
    BYTES = "bytes"
    ADDED = "added"  # exports
    BROKEN = "broken"  # exports were removed or changed, or their types


class Outcome(StrEnum):
    RIGHT = "right"
    TOO_LITTLE = "too-little"  # for the change of its interface
    BACKWARDS = "backwards"
    UNMOVED = "unmoved"  # though its bytes differ, as they also do for a new date in them
    NOT_RESET = "not-reset"  # revision did not start again at 0
    UNKNOWN = "unknown"  # its file's name holds no version of libtool


class Version(NamedTuple):
    """In the order of the file's name, in which versions sort."""

    major: int
    age: int
    revision: int

    def __str__(self) -> str:
        return f"{self.major + self.age}:{self.revision}:{self.age}"


@dataclass(frozen=True, slots=True)
class LibraryVersion:
    file: str  # on head
    difference: Difference
    outcome: Outcome
    base: str | None = None  # current:revision:age
    head: str | None = None
    expected: str | None = None

    @property
    def is_wrong(self) -> bool:
        return self.outcome in (Outcome.TOO_LITTLE, Outcome.BACKWARDS)

    @property
    def is_doubtful(self) -> bool:
        return not self.is_wrong and self.outcome != Outcome.RIGHT


def library_versions(base: Run, head: Run) -> tuple[LibraryVersion, ...]:
    """One for each library. All builds give it one version, so its greatest difference counts."""
    gravest: dict[tuple[str, str | None], LibraryVersion] = {}
    rank = list(Difference).index
    for old, new, _ in built_pairs(matched_jobs(matched_cells(base, head))):
        for found in _of_build(old, new):
            key = (found.file.rpartition("/")[2], found.base)
            if key not in gravest or rank(found.difference) > rank(gravest[key].difference):
                gravest[key] = found
    return tuple(gravest.values())


def _of_build(base: JobResult, head: JobResult) -> Iterator[LibraryVersion]:
    ignore = AbiIgnore(head.abi_ignore)
    diff = recorded_diff(base, head)
    broken_types = {check.file for check in diff.types if check.broken} if diff else set()
    for old, new in library_pairs(base, head):
        # A plugin has no version.
        if not (old and new and _VERSIONED_SONAME.search(old.soname or "")):
            continue
        old, new, _ = without_weak_exports(old, new, diff)
        difference = (
            Difference.BROKEN if new.file in broken_types else _difference(old, new, ignore)
        )
        before, after = _version(old), _version(new)
        if before and after:
            outcome = _outcome(before, after, difference)
            expected = _expected(before, after, difference)
            yield LibraryVersion(
                new.file, difference, outcome, str(before), str(after), str(expected)
            )
        elif difference != Difference.NONE:
            yield LibraryVersion(new.file, difference, Outcome.UNKNOWN)


def _difference(old: Library, new: Library, ignore: AbiIgnore) -> Difference:
    lost = [*unmet(old.exports, new.exports), *(each.name for each in changed_exports(old, new))]
    if not all(ignore.excuses(old.file, name) for name in lost):
        return Difference.BROKEN
    if not all(ignore.excuses(new.file, name) for name in unmet(new.exports, old.exports)):
        return Difference.ADDED
    return Difference.NONE if old.digest == new.digest else Difference.BYTES


def _version(library: Library) -> Version | None:
    found = _NUMBERS.search(library.file)
    if not found or not (library.soname or "").endswith(f".so.{found[1]}"):
        return None
    return Version(*map(int, found.groups()))


def _outcome(before: Version, after: Version, difference: Difference) -> Outcome:
    """A greater step than is needed is right: not every change of an interface can be seen."""
    if after < before:
        return Outcome.BACKWARDS
    if difference == Difference.BROKEN and after.major == before.major:
        return Outcome.TOO_LITTLE
    same_interface = (after.major, after.age) == (before.major, before.age)
    if difference == Difference.ADDED and same_interface:
        return Outcome.TOO_LITTLE
    if difference == Difference.BYTES and after == before:
        return Outcome.UNMOVED
    if not same_interface and after.revision:
        return Outcome.NOT_RESET
    return Outcome.RIGHT


def _expected(before: Version, after: Version, difference: Difference) -> Version:
    outcome = _outcome(before, after, difference)
    if outcome == Outcome.RIGHT:
        return after
    if outcome == Outcome.NOT_RESET:
        return after._replace(revision=0)
    if difference == Difference.BROKEN:
        return Version(before.major + before.age + 1, 0, 0)
    if difference == Difference.ADDED:
        return Version(before.major, before.age + 1, 0)
    if difference == Difference.BYTES:
        return before._replace(revision=before.revision + 1)
    return before
