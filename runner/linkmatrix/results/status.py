"""What a run amounts to. Every report and the exit status take it from here."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from linkmatrix.capability import Capability
from linkmatrix.results.model import CellResult, JobResult, Run, Status, worst
from linkmatrix.results.slowdowns import Slowdown, Verdict
from linkmatrix.text import listed

INCREMENTAL = "made from the finished work tree of another commit, not from a clean one"

_RAN = (Status.PASSED, Status.FAILED, Status.KNOWN)


class Failure(NamedTuple):
    job: JobResult
    cells: list[CellResult]  # those that it is in


def exit_status(run: Run) -> int:
    """130 interrupted, 1 something failed, 3 infrastructure error or nothing ran, 0 passed."""
    statuses = {run.status, *(job.status for job in run.jobs)}
    if run.interrupted:
        return 130
    if Status.FAILED in statuses:
        return 1
    if run.errors or statuses & {Status.ERROR, Status.BLOCKED}:
        return 3
    # One of several shards may have nothing to run. Their merge may not.
    one_of_several = run.shard and run.shard.count > 1
    return 3 if nothing_ran(run) and not one_of_several else 0


def run_status(run: Run) -> Status:
    """Only what changes the exit status keeps a run from `passed`; its cells tell the rest."""
    status = worst(job.status for job in run.jobs)
    if status == Status.FAILED:
        return status
    return Status.PASSED if exit_status(replace(run, status=status)) == 0 else Status.ERROR


def nothing_ran(run: Run) -> bool:
    """An image proves nothing about the software, so it counts only where no more was asked for."""
    asked = [job for job in run.jobs if job.kind != "image"] or run.jobs
    return not any(job.status in _RAN for job in asked)


def headline(run: Run) -> str:
    """The verdict in a few words."""
    match exit_status(run):
        case 130:
            return "Interrupted"
        case 1:
            return "Failed, with slowdowns" if slowdowns(run, Verdict.CONFIRMED) else "Failed"
        case 3:
            faultless = all(job.status in (Status.PASSED, Status.SKIPPED) for job in run.jobs)
            return "Nothing ran" if faultless and nothing_ran(run) else "Error"
    if nothing_ran(run):
        return "Nothing ran in this shard"
    if all(job.kind == "image" for job in run.jobs):
        return "Passed, with images only"
    statuses = {job.status for job in run.jobs}
    gaps = {Status.SKIPPED: "jobs not run", Status.KNOWN: "known failures"}
    found = [words for status, words in gaps.items() if status in statuses]
    if any(job.flaky for job in run.jobs):
        found.append("flaky tests")
    if any(cell.left_out for cell in run.cells):
        found.append("jobs left out")
    if slowdowns(run, Verdict.UNCONFIRMED):
        found.insert(0, "unconfirmed slowdowns")
    return f"Passed, with {listed(found)}" if found else "Passed"


def not_run(run: Run) -> dict[str, list[JobResult]]:
    """The skipped jobs, by reason."""
    return by_reason(run, Status.SKIPPED)


def by_reason(run: Run, status: Status) -> dict[str, list[JobResult]]:
    groups: dict[str, list[JobResult]] = {}
    for job in run.jobs:
        if job.status == status:
            groups.setdefault(job.reason or status.value, []).append(job)
    return groups


def failures(run: Run) -> list[Failure]:
    """The jobs that failed, then those with an error."""
    cells: dict[str, list[CellResult]] = {}
    for cell in run.cells:
        for job_id in cell.jobs:
            cells.setdefault(job_id, []).append(cell)
    return [
        Failure(job, cells.get(job.id, []))
        for status in (Status.FAILED, Status.ERROR)
        for job in run.jobs
        if job.status == status
    ]


def slowdowns(run: Run, *verdicts: Verdict) -> list[tuple[JobResult, Slowdown]]:
    """In the order of the verdicts."""
    found = [(job, slowdown) for job in run.jobs for slowdown in job.slowdowns or ()]
    return [each for verdict in verdicts for each in found if each[1].verdict == verdict]


def cell_axes(run: Run) -> list[str]:
    """The variables that tell the run's cells apart, `matrix` first."""
    present = dict.fromkeys(name for cell in run.cells for name in cell.values)
    return [name for name in dict.fromkeys(["matrix", *(run.axes or present)]) if name in present]


def skipped_cases(run: Run) -> Counter[str]:
    """How many cases were skipped inside the jobs that did run, by reason."""
    return Counter(
        case.message or "no reason given"
        for job in run.jobs
        if job.status != Status.SKIPPED
        for case in job.cases
        if case.outcome == "skipped"
    )


def tally(statuses: Iterable[Status]) -> str:
    """Such as `2 failed, 10 passed`, worst first."""
    counts = Counter(statuses)
    return ", ".join(f"{counts[status]:,} {status}" for status in Status if counts[status])


def places(run: Run) -> dict[str, str]:
    """Where each job ran, by its id: said where the run had several hosts, or the job a GPU."""
    several = len({job.host for job in run.jobs if job.host}) > 1
    return {
        job.id: ", ".join(filter(None, [job.host, job.gpu, job.driver and f"driver {job.driver}"]))
        for job in run.jobs
        if job.gpu or (several and job.host)
    }


def by_place(run: Run) -> dict[str, list[JobResult]]:
    ran_on = places(run)
    groups: dict[str, list[JobResult]] = {}
    for job in run.jobs:
        if job.id in ran_on:
            groups.setdefault(ran_on[job.id], []).append(job)
    return groups


def unmet_requirements(required: Iterable[str], results: Iterable[JobResult]) -> list[str]:
    tests = [result for result in results if result.kind == "test"]
    errors = []
    for capability in dict.fromkeys(required):
        wanted = Capability.parse(capability)
        wanting = [
            test
            for test in tests
            if any(wanted.covers(Capability.parse(name)) for name in test.requires)
        ]
        ran = [test for test in wanting if test.status in _RAN and test.started]
        if not ran:
            why = wanting[0].reason if wanting else "no selected test requires it"
            errors.append(f"{capability} is required, but no test that requires it ran: {why}")
        elif all(map(_is_wholly_excused, ran)):
            errors.append(
                f"{capability} is required, but each test that ran with it is a known failure, "
                f"with no case that passed: {ran[0].reason}"
            )
    return errors


def _is_wholly_excused(test: JobResult) -> bool:
    return test.status == Status.KNOWN and all(case.outcome != "passed" for case in test.cases)
