"""Takes out of a plan the matrices and jobs whose `on_change` a branch does not touch."""

from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, replace
from functools import cache

from linkmatrix.dependencies import closure
from linkmatrix.plan.model import Cell, Job, Plan, prerequisites
from linkmatrix.results.model import Exclusion
from linkmatrix.spec.axes import MATRIX
from linkmatrix.spec.model import Check, JobEntry

Touches = Callable[[tuple[str, ...]], bool]  # whether the branch touches a path of these globs

_REASON = "on_change: the branch touches none of its paths"


@dataclass(frozen=True, slots=True)
class LeftOut:
    """Names. A job whose globs hold `${name}` may still be in other cells."""

    matrices: tuple[str, ...]
    jobs: tuple[str, ...]  # by their own globs
    dependents: tuple[str, ...]  # as they need one of those


def for_change(plan: Plan, touches: Touches) -> tuple[Plan, LeftOut]:
    """The plan, as if the matrix file did not have what is left out."""
    touches = cache(touches)
    idle = [name for name, globs in plan.on_change.items() if globs and not touches(globs)]
    cells = [cell for cell in plan.cells if cell.values.get(MATRIX) not in idle]
    wanted = {job for cell in cells for job in cell.jobs}
    jobs: dict[str, Job] = {}
    untouched, dependents = [], []
    names = {job.id: job.name for job in plan.jobs}
    for job in (job for job in plan.jobs if job.id in wanted):  # each comes after its needs
        globs = job.spec.on_change if isinstance(job.spec, JobEntry) else None
        if globs and not touches(globs):
            untouched.append(job.name)
        elif any(names[need] in _required(job) for need in job.needs if need not in jobs):
            dependents.append(job.name)
        else:
            jobs[job.id] = replace(job, needs=tuple(need for need in job.needs if need in jobs))
    selected = {cell.values.get(MATRIX) for cell in plan.cells}
    left_out = LeftOut(
        tuple(name for name in idle if name in selected),
        tuple(dict.fromkeys(untouched)),
        tuple(dict.fromkeys(dependents)),
    )
    return _with_only(plan, {cell.id for cell in cells}, jobs), left_out


def _required(job: Job) -> tuple[str, ...]:
    """The names of its needs, but for the optional ones."""
    if isinstance(job.spec, Check):
        return (job.spec.build, *job.spec.needs)
    return job.spec.needs if isinstance(job.spec, JobEntry) else ()


def _with_only(plan: Plan, cell_ids: Container[str], jobs: Mapping[str, Job]) -> Plan:
    cells, excluded = [], list(plan.excluded)
    for cell in plan.cells:
        left = _jobs_left(cell, jobs)
        if cell.id in cell_ids and (left or not cell.jobs):
            cells.append(replace(cell, jobs=left))
        else:
            excluded.append(Exclusion(cell.values, _REASON))
    pairs = {(cell.id, job) for cell in cells for job in cell.jobs}
    used = {job for _, job in pairs}
    kept = tuple(job for job in jobs.values() if job.id in used)
    gone = _tests(plan.jobs) - _tests(kept)
    return replace(
        plan,
        cells=tuple(cells),
        excluded=tuple(excluded),
        jobs=kept,
        known_failures={key: known for key, known in plan.known_failures.items() if key in pairs},
        tests=plan.tests - gone,
    )


def _jobs_left(cell: Cell, jobs: Mapping[str, Job]) -> tuple[str, ...]:
    """An image stays only for a job that runs in it."""
    own = (job for job in cell.jobs if job in jobs and jobs[job].kind != "image")
    used = set(closure(own, lambda job: prerequisites(jobs[job])))
    return tuple(job for job in cell.jobs if job in used)


def _tests(jobs: tuple[Job, ...]) -> set[str]:
    return {job.name for job in jobs if job.kind == "test"}
