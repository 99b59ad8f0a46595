"""The least work that can show a failure."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from linkmatrix.plan import narrow
from linkmatrix.plan.model import Plan
from linkmatrix.results.model import CellResult, JobResult, Run, Status


def is_failure(job: JobResult) -> bool:
    """Whether the job failed itself: one with no log was held back by another."""
    return job.status in (Status.FAILED, Status.KNOWN) and job.log is not None


def cells_by_cost(run: Run) -> list[CellResult]:
    """The failing cells, cheapest first; then those whose libraries may have lost an export."""
    jobs = {job.id: job for job in run.jobs}
    ranked = []
    for cell in run.cells:
        failures = [each for each in cell.jobs if is_failure(jobs[each])]
        if suspects := failures or [each for each in cell.jobs if jobs[each].libraries]:
            ranked.append(((not failures, cost(suspects, jobs)), cell))
    return [cell for _, cell in sorted(ranked, key=lambda pair: pair[0])]


def cost(ids: Iterable[str], jobs: Mapping[str, JobResult]) -> float:
    """The seconds that the cheapest of the jobs takes with all that it needs, none being cached."""
    needs = {each: job.needs for each, job in jobs.items()}
    seconds = {each: max(job.seconds, job.build_seconds) for each, job in jobs.items()}
    return min(sum(seconds[need] for need in _closure(each, needs)) for each in ids)


def only_for(plan: Plan, cell_id: str, name: str) -> Plan:
    """One job of one cell, with all that it needs."""
    plan = narrow(plan, cell_ids=[cell_id])
    target = next(job for job in plan.jobs if job.name == name and job.kind != "image")
    kept = _closure(target.id, {j.id: filter(None, (j.image, *j.needs)) for j in plan.jobs})
    cells = (replace(c, jobs=tuple(j for j in c.jobs if j in kept)) for c in plan.cells)
    return replace(plan, cells=tuple(cells), jobs=tuple(j for j in plan.jobs if j.id in kept))


def _closure(start: str, needs: Mapping[str, Iterable[str]]) -> set[str]:
    found, todo = set(), [start]
    while todo:
        if (each := todo.pop()) not in found:
            found.add(each)
            todo += needs[each]
    return found
