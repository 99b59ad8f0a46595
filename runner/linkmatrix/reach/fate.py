"""Joins a diff with what each side compiled and what head's tests ran."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from linkmatrix.reach.compilation import Compilation
from linkmatrix.reach.compiled import CompiledLines
from linkmatrix.reach.counterparts import Counterpart, SourceFile, counterparts
from linkmatrix.reach.coverage import Coverage, Extent, FileCoverage
from linkmatrix.reach.diff import ChangedFile, Diff
from linkmatrix.reach.edits import Edits, edits_of
from linkmatrix.reach.model import FileDiff, Function, Lines, Reach, Unwatched


@dataclass(frozen=True)
class WatchedJob:
    id: str
    compilation: Compilation
    subdir: str | None  # the folder of the repository that was its $SRC
    coverage: Coverage

    @cached_property
    def compiled(self) -> CompiledLines:
        return CompiledLines(self.compilation)

    def counterparts(self, file: SourceFile, diff: Diff) -> list[Counterpart]:
        return list(counterparts(file, self.compilation, diff.tracked, self.subdir))

    def coverage_of(self, counterpart: Counterpart) -> FileCoverage | None:
        return self.coverage.get(self.compilation.files[counterpart.file].version)


_Found = Sequence[tuple[WatchedJob, Counterpart]]


def fate(diff: Diff, base: Sequence[WatchedJob], head: Sequence[WatchedJob]) -> Reach:
    listed: list[FileDiff] = []
    lines: list[Lines] = []
    not_entered: list[Function] = []
    for file in diff.files:
        on_base, on_head = _find(file.old, base, diff), _find(file.new, head, diff)
        if file.diff.kind == "other" and not (on_base or on_head):
            listed.append(file.diff)
            continue
        # Whatever its name, a file that a compiler read is source.
        listed.append(replace(file.diff, kind="source"))
        edits = edits_of(file)
        lines += _runs(file.diff.base_file, edits.removed, on_base, removed=True)
        lines += _runs(file.diff.file, edits.added, on_head, removed=False)
        not_entered += _not_entered(file, edits, on_head)
    reasons = {job.id: job.compilation.unwatched for job in (*base, *head)}
    unwatched = (Unwatched(job, reason) for job, reason in reasons.items() if reason)
    return Reach(tuple(listed), tuple(lines), tuple(unwatched), tuple(not_entered))


def _find(file: SourceFile | None, jobs: Iterable[WatchedJob], diff: Diff) -> _Found:
    if file is None:
        return []
    return [(job, counterpart) for job in jobs for counterpart in job.counterparts(file, diff)]


def _runs(path: str, numbers: Iterable[int], found: _Found, *, removed: bool) -> list[Lines]:
    runs: list[Lines] = []
    for number in numbers:
        compiled, run = _compilers(number, found), _tests(number, found)
        line = Lines(path, number, number, compiled, run, removed)
        if runs and runs[-1] == replace(line, first=runs[-1].first, last=number - 1):
            line = replace(line, first=runs.pop().first)
        runs.append(line)
    return runs


def _compilers(number: int, found: _Found) -> tuple[str, ...]:
    jobs = [
        job.id
        for job, counterpart in found
        if any(job.compiled.has(counterpart.file, line) for line in counterpart.lines_for(number))
    ]
    return tuple(dict.fromkeys(jobs))


def _tests(number: int, found: _Found) -> tuple[str, ...] | None:
    measured = []
    for job, counterpart in found:
        if covered := job.coverage_of(counterpart):
            lines = counterpart.lines_for(number)
            measured += [covered.lines[line] for line in lines if line in covered.lines]
    return tuple(sorted(set().union(*measured))) if measured else None


def _not_entered(file: ChangedFile, edits: Edits, found: _Found) -> Iterator[Function]:
    """The instances of a template, or of a file that is compiled twice, are one function."""
    entered: dict[int, bool] = {}
    names: dict[int, str] = {}
    for job, counterpart in found:
        covered = job.coverage_of(counterpart)
        functions: Mapping[Extent, set[str]] = covered.functions if covered else {}
        for extent, tests in functions.items():
            if line := _first_edit(extent, edits, counterpart):
                entered[line] = entered.get(line, False) or bool(tests)
                names.setdefault(line, extent.name)
    for line in sorted(entered):
        if not entered[line]:
            yield Function(file.diff.file, line, names[line])


def _first_edit(function: Extent, edits: Edits, counterpart: Counterpart) -> int | None:
    def lies_in(number: int, first: int) -> bool:
        return any(first <= line <= function.last for line in counterpart.lines_for(number))

    added = [number for number in edits.added if lies_in(number, function.first)]
    seams = [number for number in edits.seams if lies_in(number, function.first + 1)]
    return min([*added, *seams], default=None)
