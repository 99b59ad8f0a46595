"""Pairs the cells and jobs of two runs: by their values, never by their ids."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from linkmatrix.results.model import CauseKind, JobResult, Run, Status, worst
from linkmatrix.results.output_diff import OutputDiff

CellJobs = dict[tuple[str, str], JobResult]  # one cell's, by kind and name
_Values = frozenset[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class ComparedCell:
    id: str
    values: Mapping[str, str]
    jobs: tuple[str, ...] = ()  # the names of those that ran on head
    reason: str = ""  # why it was not validated


@dataclass(frozen=True, slots=True)
class Pair:
    """A job on both sides. One side lacks it at most."""

    base: JobResult | None
    head: JobResult | None
    cells: tuple[str, ...]

    @property
    def job(self) -> JobResult:
        job = self.head or self.base
        assert job
        return job


def matched_cells(base: Run, head: Run) -> list[tuple[ComparedCell, CellJobs, CellJobs]]:
    """Each cell of either run, with its jobs on base and on head."""
    if not base.cells and not head.cells:
        return [(ComparedCell("", {}), *_junit_files(base.jobs, head.jobs))]
    old, new = _cells(base), _cells(head)
    return [
        (cell, old.get(values, (cell, {}))[1], new.get(values, (cell, {}))[1])
        for values, (cell, _) in (old | new).items()
    ]


def matched_jobs(cells: Sequence[tuple[ComparedCell, CellJobs, CellJobs]]) -> list[Pair]:
    """A job that cells share is compared once."""
    pairs: dict[tuple[str | None, ...], Pair] = {}
    for cell, old, new in cells:
        for name in old | new:
            base, head = old.get(name), new.get(name)
            key = (base.id if base else None, head.id if head else None)
            earlier = pairs[key].cells if key in pairs else ()
            pairs[key] = Pair(base, head, (*earlier, cell.id) if cell.id else earlier)
    return list(pairs.values())


def built_pairs(pairs: Iterable[Pair]) -> Iterator[tuple[JobResult, JobResult, tuple[str, ...]]]:
    """Base, head and the cells of each build that passed on both sides."""
    for pair in pairs:
        base, head = pair.base, pair.head
        if base and head and head.kind == "build" and base.status == head.status == Status.PASSED:
            yield base, head, pair.cells


def recorded_diff(base: JobResult, head: JobResult) -> OutputDiff | None:
    return next((diff for diff in head.diffs if diff.base_output == base.output), None)


def _cells(run: Run) -> dict[_Values, tuple[ComparedCell, CellJobs]]:
    known = {job.id for job in run.jobs if job.status == Status.KNOWN}
    jobs = {job.id: _as_it_ended(job, known) for job in run.jobs}
    return {
        frozenset(cell.values.items()): (
            ComparedCell(cell.id, cell.values),
            _named([jobs[each] for each in cell.jobs if each in jobs]),
        )
        for cell in run.cells
    }


def _as_it_ended(job: JobResult, known: set[str]) -> JobResult:
    """`known_failures` makes a job that never ran `known`, and one that was mended `failed`."""
    if job.status == Status.KNOWN and not known.isdisjoint(job.needs):
        return replace(job, status=Status.BLOCKED)
    if any(cause.kind == CauseKind.UNEXPECTED_PASS for cause in job.causes):
        return replace(job, status=Status.PASSED, causes=())
    return job


def _junit_files(base: Sequence[JobResult], head: Sequence[JobResult]) -> tuple[CellJobs, CellJobs]:
    """In a report made from JUnit files, a job is a file, and the two sides' may lie anywhere."""
    if {job.name for job in base} == {job.name for job in head}:
        return _named(base), _named(head)
    return _pooled(base), _pooled(head)


def _pooled(jobs: Sequence[JobResult]) -> CellJobs:
    cases = tuple(case for job in jobs for case in job.cases)
    status = worst(job.status for job in jobs if job.status != Status.SKIPPED)
    causes = tuple(cause for job in jobs for cause in job.causes)
    return _named([JobResult("junit", "test", "junit", {}, status, cases=cases, causes=causes)])


def _named(jobs: Sequence[JobResult]) -> CellJobs:
    return {(job.kind, job.name): job for job in jobs}
