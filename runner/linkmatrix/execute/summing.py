"""From the results of jobs to those of cells."""

import shlex
from collections.abc import Mapping, Sequence

from linkmatrix.plan import cell_condition
from linkmatrix.plan.model import Plan
from linkmatrix.results.model import CellResult, JobResult, Status, worst


def cell_results(
    plan: Plan, results: Mapping[str, JobResult], command: Sequence[str]
) -> tuple[CellResult, ...]:
    return tuple(
        CellResult(
            cell.id,
            cell.values,
            _status([results[job] for job in cell.jobs]),
            cell.jobs,
            shlex.join([*command, *plan.overrides, "--where", cell_condition(plan, cell)]),
        )
        for cell in plan.cells
    )


def _status(jobs: Sequence[JobResult]) -> Status:
    """An image that is there proves nothing about a cell."""
    return worst(job.status for job in jobs if job.kind != "image" or job.status != Status.PASSED)
