"""Finds the compiler warnings that are new on head, in the logs of two report folders."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from linkmatrix.compare.jobs import RAN
from linkmatrix.compare.pairs import matched_cells, matched_jobs
from linkmatrix.compare.warnings import Located, Side, unmatched
from linkmatrix.engines.log import is_abridged
from linkmatrix.reach.model import FileDiff
from linkmatrix.results import earlier_warnings, log
from linkmatrix.results.diagnostics import once_each, read_warnings
from linkmatrix.results.model import JobResult, Run, Status
from linkmatrix.results.torn_lines import Tally

Obstacle = Literal["log-absent", "log-abridged", "log-torn", "incremental", "not-built"]


@dataclass(frozen=True, slots=True)
class NewWarning:
    file: str | None  # none where the tool names none, as a linker often does
    line: int | None
    message: str
    option: str | None
    builds: tuple[str, ...]  # their ids


@dataclass(frozen=True, slots=True)
class Uncompared:
    """A build of which it cannot be told whether it has further new warnings."""

    job: str  # its id on head
    side: Literal["base", "head"]
    reason: Obstacle

    @property
    def is_a_doubt(self) -> bool:
        """A change that mends a build is not held to the warnings that base never got to."""
        return self.reason != "not-built"


@dataclass(frozen=True, slots=True)
class Warnings:
    new: tuple[NewWarning, ...] = ()
    uncompared: tuple[Uncompared, ...] = ()


@dataclass(frozen=True, slots=True)
class _Log:
    warnings: Sequence[Located] = ()
    tally: Tally = field(default_factory=Tally)
    obstacle: Obstacle | None = None  # why it may lack some of its build's warnings
    is_partial: bool = False  # it lacks those of the files that were not compiled again


def compare_warnings(
    base: Run, base_folder: Path, head: Run, head_folder: Path, diff: Sequence[FileDiff] = ()
) -> Warnings:
    """With the diff, renamed files and shifted lines are known, and need not be inferred."""
    on_base, on_head = Side(diff, head=False), Side(diff, head=True)
    new: list[tuple[str, Located]] = []
    uncompared: list[Uncompared] = []
    for pair in matched_jobs(matched_cells(base, head)):
        job = pair.head
        if not job or job.kind != "build" or job.status not in RAN:
            continue
        after = _read(job, head_folder, on_head)
        if after.obstacle:
            uncompared.append(Uncompared(job.id, "head", after.obstacle))
        if after.warnings or after.tally.torn:
            before = _read_base(pair.base, base_folder, on_base)
            found, doubt = _compare_logs(job, before, after, has_diff=bool(diff))
            new += [(job.id, each) for each in found]
            uncompared += doubt
    return Warnings(_merged(new), tuple(dict.fromkeys(uncompared)))


def _compare_logs(
    job: JobResult, before: _Log, after: _Log, *, has_diff: bool
) -> tuple[list[Located], list[Uncompared]]:
    """A warning on a line that the change wrote is new, whatever a faulty log leaves in doubt."""
    whole = not after.obstacle and not job.incremental and job.status == Status.PASSED
    found = unmatched(before.warnings, after.warnings, whole=whole, has_diff=has_diff)
    if before.obstacle:
        sure = [each for each in found if each.is_on_a_changed_line]
        if len(sure) < len(found) or after.tally.torn:
            return sure, [Uncompared(job.id, "base", before.obstacle)]
        return sure, []
    if not before.tally.torn and not after.tally.torn:
        return found, []
    sure = [each for each in found if _is_new_though_torn(each, before.tally)]
    grown = set(after.tally.options)
    if whole:
        grown = set(after.tally.options - before.tally.options)
    if grown and after.tally.torn:
        return sure, [Uncompared(job.id, "head", "log-torn")]
    if sum(e.warning.option in grown for e in found) > sum(e.warning.option in grown for e in sure):
        return sure, [Uncompared(job.id, "base", "log-torn")]
    return sure, []


def _is_new_though_torn(found: Located, base: Tally) -> bool:
    option = found.warning.option
    if found.is_on_a_changed_line:
        return True
    if option is None:
        return not found.warning.line or not found.warning.column  # then it is not clang's
    return option not in base.options


def _read(job: JobResult, folder: Path, side: Side) -> _Log:
    if not job.log or not (path := folder / job.log).is_file():
        return _Log(obstacle="log-absent")
    try:
        found, tally = read_warnings(log.lines(path))
        obstacle: Obstacle | None = "log-abridged" if is_abridged(path) else None
    except OSError:
        return _Log(obstacle="log-absent")
    earlier = earlier_warnings.read(path)
    located = [side.locate(each) for each in once_each([*found, *(earlier or ())])]
    return _Log(located, tally, obstacle, is_partial=job.incremental and earlier is None)


def _read_base(job: JobResult | None, folder: Path, side: Side) -> _Log:
    if not job:
        return _Log(obstacle="not-built")
    found = _read(job, folder, side)
    if job.status != Status.PASSED:
        return replace(found, obstacle="not-built")
    if found.is_partial:
        return replace(found, obstacle="incremental")
    return found


def _merged(found: Sequence[tuple[str, Located]]) -> tuple[NewWarning, ...]:
    """One entry for a warning that several builds share. Those on changed lines come first."""
    merged: dict[object, NewWarning] = {}
    for build, each in sorted(found, key=lambda item: _order(item[1])):
        said = each.warning
        key = (each.file, said.line, said.column, each.kind, "" if said.file else said.message)
        first = NewWarning(each.file or None, said.line, said.message, said.option, ())
        entry = merged.setdefault(key, first)
        if build not in entry.builds:
            merged[key] = replace(entry, builds=(*entry.builds, build))
    return tuple(merged.values())


def _order(each: Located) -> tuple[bool, str, int]:
    return not each.is_on_a_changed_line, each.file, each.warning.line or 0
