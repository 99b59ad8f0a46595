"""A backport's diff, marked line by line, and cut to a size that a browser opens at once."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum
from itertools import groupby, zip_longest

from linkmatrix.reach.model import DiffLine, FileDiff, Lines, Reach

MOST_LINES = 4_000
MOST_CHARACTERS = 400_000
MOST_FILES = 300
MOST_REMARKS = 300
LONGEST_LINE = 400
_NEAR = 3  # so many lines are shown on either side of one that matters


class Fate(Enum):
    """In the order in which they get room."""

    UNCOMPILED = "not compiled"
    UNSEEN = "not seen compiled"  # some build could not be watched
    NOT_RUN = "not run"
    COMPILED = "compiled"
    RUN = "run"
    NO_CODE = "needs no compiler"


@dataclass(frozen=True, slots=True)
class Remark:
    """Something to show under a line of head."""

    file: str | None
    line: int | None
    label: str
    message: str
    option: str | None = None
    builds: tuple[str, ...] = ()


@dataclass(slots=True)
class Row:
    line: DiffLine
    fate: Fate | None  # none for context, and in a file that is not source
    lines: Lines | None
    remarks: Sequence[Remark]
    shown: bool = False


@dataclass(frozen=True, slots=True)
class Stretch:
    """Rows that follow each other and share one fate; or so many that are left out."""

    rows: Sequence[Row] = ()
    left_out: int = 0

    @property
    def is_uncompiled(self) -> bool:
        return bool(self.rows) and self.rows[0].fate in (Fate.UNCOMPILED, Fate.UNSEEN)


@dataclass(frozen=True, slots=True)
class MarkedFile:
    diff: FileDiff
    hunks: Sequence[Sequence[Row]]
    counts: dict[Fate, int]

    @property
    def rows(self) -> Iterator[Row]:
        return (row for hunk in self.hunks for row in hunk)

    @property
    def stretches(self) -> Iterator[Stretch]:
        """An empty one stands between two hunks."""
        left_out, started = 0, False
        for hunk in self.hunks:
            parted = started
            for key, group in groupby(hunk, lambda row: row.shown and (row.fate, row.lines)):
                rows = list(group)
                if not key:
                    left_out += len(rows)
                    continue
                if left_out or parted:
                    yield Stretch(left_out=left_out)
                yield Stretch(rows)
                left_out, parted, started = 0, False, True
        if left_out:
            yield Stretch(left_out=left_out)


@dataclass(frozen=True, slots=True)
class MarkedDiff:
    files: Sequence[MarkedFile] = ()  # the gravest first
    remarks: Sequence[Remark] = ()  # those whose line is not shown
    counts: dict[Fate, int] = field(default_factory=dict)
    files_left_out: int = 0
    lines_left_out: int = 0
    fates_left_out: dict[Fate, int] = field(default_factory=dict)
    remarks_left_out: int = 0


def marked_diff(reach: Reach, remarks: Sequence[Remark]) -> MarkedDiff:
    kept = remarks[:MOST_REMARKS]
    marker = _Marker(reach, kept)
    everything = sorted(map(marker.mark, reach.diff), key=_file_rank)
    files = everything[:MOST_FILES]
    _choose_rows(files)
    rows = [row for file in everything for row in file.rows]
    hidden = [row for row in rows if not row.shown]
    placed = {remark for row in rows if row.shown for remark in row.remarks}
    return MarkedDiff(
        files=files,
        remarks=[remark for remark in kept if remark not in placed],
        counts=_counts(rows),
        files_left_out=len(everything) - len(files),
        lines_left_out=len(hidden),
        fates_left_out=_counts(hidden),
        remarks_left_out=len(remarks) - len(kept),
    )


class _Marker:
    def __init__(self, reach: Reach, remarks: Iterable[Remark]) -> None:
        self._uncompiled = Fate.UNSEEN if reach.unwatched else Fate.UNCOMPILED
        self._runs: dict[tuple[str, bool], list[Lines]] = {}
        for lines in sorted(reach.lines, key=lambda each: each.first):
            self._runs.setdefault((lines.file, lines.removed), []).append(lines)
        self._remarks: dict[tuple[str | None, int | None], list[Remark]] = {}
        for remark in remarks:
            if remark.line:
                self._remarks.setdefault((remark.file, remark.line), []).append(remark)

    def mark(self, diff: FileDiff) -> MarkedFile:
        hunks = [[self._row(diff, line) for line in hunk] for hunk in diff.hunks]
        return MarkedFile(diff, hunks, _counts(row for hunk in hunks for row in hunk))

    def _row(self, diff: FileDiff, line: DiffLine) -> Row:
        remarks = self._remarks.get((diff.file, line.new), ())
        if diff.kind != "source" or (line.old and line.new):
            return Row(line, None, None, remarks)
        number = line.new or line.old or 0
        runs = self._runs.get((diff.file, False) if line.new else (diff.base_file, True), [])
        index = bisect_right(runs, number, key=lambda each: each.first)
        if not index or runs[index - 1].last < number:
            return Row(line, Fate.NO_CODE, None, remarks)
        return Row(line, self._fate(runs[index - 1]), runs[index - 1], remarks)

    def _fate(self, lines: Lines) -> Fate:
        if not lines.compiled:
            return self._uncompiled
        if lines.run is None:
            return Fate.COMPILED
        return Fate.RUN if lines.run else Fate.NOT_RUN


def _counts(rows: Iterable[Row]) -> dict[Fate, int]:
    counts = Counter(row.fate for row in rows)
    counts[Fate.COMPILED] += counts[Fate.RUN] + counts[Fate.NOT_RUN]
    return {fate: counts[fate] for fate in Fate if counts[fate]}


_RANKS: dict[Fate | None, int] = {fate: rank for rank, fate in enumerate([*Fate, None])}


def _rank(row: Row) -> int:
    return min(_RANKS[row.fate], _RANKS[Fate.UNSEEN]) if row.remarks else _RANKS[row.fate]


def _file_rank(file: MarkedFile) -> int:
    return min(map(_rank, file.rows), default=len(_RANKS))


def _choose_rows(files: Sequence[MarkedFile]) -> None:
    """The gravest first, and the files in turns, so that a huge one crowds out no other."""
    remarked = [row for file in files for row in file.rows if row.remarks]
    wanted = [_wanted(file) for file in files]
    ordered = (
        row
        for priority in sorted({priority for file in wanted for priority in file})
        for turn in zip_longest(*(file.get(priority, ()) for file in wanted))
        for row in turn
        if row and not row.remarks
    )
    room = MOST_CHARACTERS
    for count, row in enumerate([*remarked, *ordered]):
        room -= min(len(row.line.text), LONGEST_LINE)
        if count == MOST_LINES or room < 0:
            return
        row.shown = True


def _wanted(file: MarkedFile) -> dict[tuple[int, bool], list[Row]]:
    """The rows by priority. The neighbours of the lines of one rank come just after those."""
    wanted: dict[tuple[int, bool], list[Row]] = {}
    for hunk in file.hunks:
        ranks = [_rank(row) for row in hunk]
        for index, row in enumerate(hunk):
            nearby = min(ranks[max(index - _NEAR, 0) : index + _NEAR + 1])
            priority = max(nearby, _RANKS[Fate.UNSEEN]), nearby < ranks[index]
            if ranks[index] <= _RANKS[Fate.UNSEEN]:
                priority = ranks[index], False
            wanted.setdefault(priority, []).append(row)
    return wanted
