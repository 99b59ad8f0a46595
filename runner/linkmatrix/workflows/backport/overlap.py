"""How close a later commit's edits come to those of an earlier one."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.git import FileChange, Version
from linkmatrix.workflows.backport.copyright import without_copyright

NEARBY_LINES = 3

_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? .*\n((?:[-+\\].*\n)*)", re.M)


class Overlap(NamedTuple):
    rewritten: int  # of the earlier commit's lines, those that the later one changes or removes
    is_near: bool


class _Hunk(NamedTuple):
    """An empty range starts at the line after its place."""

    old: range
    new: range
    removed: bytes
    added: bytes


class Overlaps:
    """Of two changes to one file. It remembers each diff, since many pairs share one."""

    def __init__(self, repository: Path) -> None:
        self._hunks = cache(partial(_hunks, repository))

    def of(self, earlier: FileChange, later: FileChange) -> Overlap:
        """What others have rewritten between them does not count."""
        if not earlier.after.is_file or not later.before.is_file:
            return Overlap(0, False)
        between = self._hunks(FileChange(earlier.after, later.before))
        own = self._hunks(earlier)
        written = _moved(_lines_written(own), between)
        # Where it only removes lines, the line that came after them marks the place.
        cuts = (hunk.new.start for hunk in own if not hunk.new and _is_code(hunk.removed))
        places = written | _moved(cuts, between)
        rewritten, is_near = 0, False
        for hunk in self._hunks(later):
            if _is_code(hunk.removed + hunk.added):
                rewritten += len(written.intersection(hunk.old))
                around = range(hunk.old.start - NEARBY_LINES, hunk.old.stop + NEARBY_LINES)
                is_near = is_near or not places.isdisjoint(around)
        return Overlap(rewritten, is_near)

    def most_rewritten(self, earlier: FileChange, later: FileChange) -> int:
        """A bound on `rewritten`, from the text of the lines alone."""
        if not earlier.after.is_file or not later.before.is_file:
            return 0
        removed = b"".join(hunk.removed for hunk in self._hunks(later)).split(b"\n")
        if not any(removed):
            return 0
        added = set(b"".join(hunk.added for hunk in self._hunks(earlier)).split(b"\n"))
        return sum(line in added for line in removed if line.strip())


def _is_code(text: bytes) -> bool:
    return bool(without_copyright(text).strip())


def _lines_written(hunks: Iterable[_Hunk]) -> Iterator[int]:
    for hunk in hunks:
        if _is_code(hunk.added):
            lines = zip(hunk.new, hunk.added.split(b"\n"), strict=False)
            yield from (number for number, text in lines if _is_code(text + b"\n"))


def _moved(lines: Iterable[int], hunks: Sequence[_Hunk]) -> set[int]:
    """The numbers of those lines after the hunks, but for the lines that they replace."""
    return {
        line + sum(len(hunk.new) - len(hunk.old) for hunk in hunks if hunk.old.stop <= line)
        for line in lines
        if not any(line in hunk.old for hunk in hunks)
    }


def _hunks(repository: Path, change: FileChange) -> list[_Hunk]:
    if change.before.object == change.after.object:
        return []
    if not all(side.is_file for side in change):  # it comes or goes whole
        old, new = (_content(repository, side) for side in change)
        return [_Hunk(range(1, old.count(b"\n") + 1), range(1, new.count(b"\n") + 1), old, new)]
    # The options undo each setting of git that would change the hunks.
    form = ("-U0", "--inter-hunk-context=0", "--diff-algorithm=myers", "--no-color")
    content = ("--text", "--no-ext-diff", "--no-textconv")
    diff = git.output(repository, "diff", *form, *content, *(side.object for side in change))
    return [
        _Hunk(_span(old, removed), _span(new, added), _side(lines, b"-"), _side(lines, b"+"))
        for old, removed, new, added, lines in _HUNK.findall(diff)
    ]


def _content(repository: Path, version: Version) -> bytes:
    return git.output(repository, "cat-file", "blob", version.object) if version.is_file else b""


def _span(start: bytes, count: bytes) -> range:
    first, length = int(start), int(count or 1)
    return range(first, first + length) if length else range(first + 1, first + 1)


def _side(lines: bytes, sign: bytes) -> bytes:
    return b"".join(line[1:] + b"\n" for line in lines.split(b"\n") if line.startswith(sign))
