"""Compares two runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from linkmatrix.compare.abi import AbiChange, abi_changes
from linkmatrix.compare.abi_regressions import abi_regressions
from linkmatrix.compare.inconclusive import inconclusive_results
from linkmatrix.compare.jobs import RAN, Category, Change, job_changes
from linkmatrix.compare.metrics import MetricChange, metric_changes
from linkmatrix.compare.outputs import OutputChange, output_changes
from linkmatrix.compare.pairs import (
    CellJobs,
    ComparedCell,
    Pair,
    built_pairs,
    matched_cells,
    matched_jobs,
)
from linkmatrix.results.model import JobResult, Run, Status


@dataclass(frozen=True, slots=True)
class Note:
    name: str
    values: Mapping[str, str]
    reason: str


@dataclass(frozen=True, slots=True)
class BuildUse:
    name: str
    values: Mapping[str, str]
    # `reused`: head took base's output. `cached`: an earlier run had built head's.
    state: Literal["reused", "rebuilt", "cached"]
    libraries: int
    incremental: bool = False


@dataclass(frozen=True, slots=True)
class Comparison:
    regressions: tuple[Change, ...] = ()
    fixes: tuple[Change, ...] = ()
    still_failing: tuple[Change, ...] = ()
    missing: tuple[Change, ...] = ()  # ran on base, and not on head
    doubtful: tuple[Change, ...] = ()
    metrics: tuple[MetricChange, ...] = ()
    abi: tuple[AbiChange, ...] = ()
    outputs: tuple[OutputChange, ...] = ()
    validated: tuple[ComparedCell, ...] = ()
    not_validated: tuple[ComparedCell, ...] = ()
    not_run: tuple[Note, ...] = ()  # on neither side
    errors: tuple[str, ...] = ()
    builds: tuple[BuildUse, ...] = ()


def compare(base: Run, head: Run, *, one_matrix: bool = False) -> Comparison:
    """With `one_matrix`, they are a backport's sides, which differ only in their sources."""
    cells = matched_cells(base, head)
    pairs = matched_jobs(cells)
    found: dict[Category, list[Change]] = {}
    for pair in pairs:
        for category, change in job_changes(pair):
            found.setdefault(category, []).append(change)
    abi: list[AbiChange] = []
    outputs: list[OutputChange] = []
    for built in built_pairs(pairs):
        abi += abi_changes(*built)
        outputs += output_changes(*built)
    metrics = metric_changes((p.base, p.head) for p in pairs if p.base and p.head)
    judged = [
        replace(
            cell, jobs=tuple(name for _, name in _ran(new)), reason=_why_not_validated(old, new)
        )
        for cell, old, new in cells
    ]
    return Comparison(
        regressions=(*found.get("regressions", ()), *abi_regressions(abi, outputs)),
        fixes=tuple(found.get("fixes", ())),
        still_failing=tuple(found.get("still_failing", ())),
        missing=tuple(found.get("missing", ())),
        doubtful=tuple(inconclusive_results(pairs, metrics, one_matrix=one_matrix)),
        metrics=metrics,
        abi=tuple(abi),
        outputs=tuple(outputs),
        validated=tuple(cell for cell in judged if not cell.reason),
        not_validated=tuple(cell for cell in judged if cell.reason),
        not_run=tuple(note for pair in pairs for note in _not_run(pair)),
        errors=(*_errors("base", base), *_errors("head", head)),
        builds=tuple(_use(p.base, p.head) for p in pairs if p.head and _is_built(p.head)),
    )


def _ran(jobs: CellJobs) -> CellJobs:
    return {key: job for key, job in jobs.items() if job.kind != "image" and job.status in RAN}


def _why_not_validated(base: CellJobs, head: CellJobs) -> str:
    """Why a cell says nothing of the change, if so."""
    if not base or not head:
        return f"it is missing on {'head' if base else 'base'}"
    if any(job.status == Status.ERROR for side in (base, head) for job in side.values()):
        return "the infrastructure failed"
    if unbuilt := _unbuilt(head):
        where = "builds on neither side" if _unbuilt(base) else "does not build on head"
        return f"it {where} ({', '.join(unbuilt)})"
    ran = _ran(head)
    if not ran:
        return "nothing ran on head"
    if base.keys().isdisjoint(ran):
        return "the two sides have no job in common"
    return ""


def _unbuilt(jobs: CellJobs) -> list[str]:
    return [job.name for job in jobs.values() if job.kind == "build" and not _is_built(job)]


def _is_built(job: JobResult) -> bool:
    return job.kind == "build" and job.status == Status.PASSED


def _use(base: JobResult | None, head: JobResult) -> BuildUse:
    same = base is not None and base.output == head.output
    state: Literal["reused", "cached"] = "reused" if same else "cached"
    return BuildUse(
        head.name,
        head.values,
        state if head.cached else "rebuilt",
        len(head.libraries),
        head.incremental,
    )


def _not_run(pair: Pair) -> Iterator[Note]:
    job = pair.head
    if job is None:
        return
    if job.status not in (*RAN, Status.ERROR):
        if not (pair.base and pair.base.status in RAN):
            yield Note(job.name, job.values, job.reason or job.status.value)
    elif skipped := sum(case.outcome == "skipped" for case in job.cases):
        yield Note(
            job.name, job.values, f"{skipped:,} of its {len(job.cases):,} cases were skipped"
        )


def _errors(side: str, run: Run) -> Iterator[str]:
    if run.interrupted:
        yield f"{side}: the run was interrupted"
    yield from (f"{side}: {error}" for error in run.errors)
    yield from (f"{side}: {j.id}: {j.reason}" for j in run.jobs if j.status == Status.ERROR)
