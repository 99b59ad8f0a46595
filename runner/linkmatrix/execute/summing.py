"""From the results of jobs to those of cells and of the run."""

import shlex
from collections.abc import Iterable, Mapping, Sequence

from linkmatrix.plan import cell_condition
from linkmatrix.plan.model import Plan
from linkmatrix.report.verdict import nothing_ran
from linkmatrix.results.model import CellResult, JobResult, Run, Status, worst


def cell_results(
    plan: Plan, results: Mapping[str, JobResult], command: Sequence[str]
) -> tuple[CellResult, ...]:
    return tuple(
        CellResult(
            cell.id,
            cell.values,
            worst(results[job].status for job in cell.jobs),
            cell.jobs,
            shlex.join([*command, *plan.overrides, "--where", cell_condition(plan, cell)]),
        )
        for cell in plan.cells
    )


def unmet_requirements(required: Iterable[str], results: Iterable[JobResult]) -> list[str]:
    tests = [result for result in results if result.kind == "test"]
    errors = []
    for capability in dict.fromkeys(required):
        wanting = [
            test
            for test in tests
            if any(capability in (name, name.partition(":")[0]) for name in test.requires)
        ]
        ran = (Status.PASSED, Status.FAILED, Status.KNOWN)
        if not any(test.status in ran and test.log for test in wanting):
            why = wanting[0].reason if wanting else "no selected test requires it"
            errors.append(f"{capability} is required, but no test that requires it ran: {why}")
    return errors


def run_status(run: Run) -> Status:
    """Only what changes the exit status keeps a run from `passed`; its cells tell the rest."""
    status = worst(job.status for job in run.jobs)
    if status == Status.FAILED:
        return status
    broken = status in (Status.ERROR, Status.BLOCKED)
    faulty = broken or run.errors or run.interrupted or nothing_ran(run)
    return Status.ERROR if faulty else Status.PASSED
