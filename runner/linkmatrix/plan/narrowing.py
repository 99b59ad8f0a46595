"""Parts of a plan."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from linkmatrix.errors import InputError
from linkmatrix.plan.model import Cell, Job, Plan
from linkmatrix.results.model import Exclusion
from linkmatrix.spec.conditions import quote
from linkmatrix.spec.validation import unknown

_KINDS = ("image", "build", "check", "test")


def cell_condition(plan: Plan, cell: Cell) -> str:
    """A `--where` that selects this cell and no other, under the plan's profile."""
    terms = [
        f"{name} == {quote(cell.values[name])}" if name in cell.values else f"not defined({name})"
        for name in cell.pins
    ]
    return " and ".join(terms) or "true"


def narrow(
    plan: Plan, *, kinds: Iterable[str] | None = None, cell_ids: Iterable[str] | None = None
) -> Plan:
    """These cells, with their jobs of these kinds and all that those depend on."""
    wanted_kinds = _known("kind", kinds, _KINDS)
    wanted_cells = _known("cell", cell_ids, [cell.id for cell in plan.cells])
    jobs = {job.id: job for job in plan.jobs}
    cells = [_only(cell, wanted_kinds, jobs) for cell in plan.cells if cell.id in wanted_cells]
    kept = {(cell.id, job) for cell in cells for job in cell.jobs}
    kept_jobs = {job for _, job in kept}
    left_out = [Exclusion(c.values, "not selected") for c in plan.cells if c.id not in wanted_cells]
    return replace(
        plan,
        cells=tuple(cells),
        excluded=(*plan.excluded, *left_out),
        jobs=tuple(job for job in plan.jobs if job.id in kept_jobs),
        known_failures={key: known for key, known in plan.known_failures.items() if key in kept},
    )


def _known(what: str, wanted: Iterable[str] | None, valid: list[str] | tuple[str, ...]) -> set[str]:
    names = set(valid if wanted is None else wanted)
    if strangers := names.difference(valid):
        raise InputError(unknown(what, min(strangers), valid))
    return names


def _only(cell: Cell, kinds: set[str], jobs: Mapping[str, Job]) -> Cell:
    kept: set[str | None] = set()
    for job in (jobs[job_id] for job_id in reversed(cell.jobs)):
        if job.kind in kinds or job.id in kept:
            kept.update((job.id, job.image, *job.needs))
    dropped = (jobs[job_id] for job_id in cell.jobs if job_id not in kept)
    return replace(
        cell,
        jobs=tuple(job_id for job_id in cell.jobs if job_id in kept),
        left_out=(*cell.left_out, *(job.name for job in dropped if job.kind != "image")),
    )
