"""Builds a plan twice, and compares the outputs of each build."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.execute.runner import Runner
from linkmatrix.execute.work import Done
from linkmatrix.plan import narrow
from linkmatrix.plan.model import Job, Plan
from linkmatrix.report.verdict import run_status
from linkmatrix.reproduce.causes import Difference, differences
from linkmatrix.results.model import Cause, CauseKind, Run, Status
from linkmatrix.store import tree

# Zip files count time in steps of two seconds.
CLOCK_STEP_SECONDS = 2
DIFFERS = Cause(
    CauseKind.NOT_REPRODUCIBLE,
    "",
    "its output differs from the first build's; `linkmatrix reproduce` names the files",
)


@dataclass(frozen=True)
class Rebuilt:
    id: str
    name: str
    values: Mapping[str, str]
    reproducible: bool
    status: Status  # `passed` if it was built both times
    reason: str = ""
    differences: tuple[Difference, ...] = ()


def reproduce(runner: Runner, plan: Plan, say: Callable[[str], None]) -> list[Rebuilt]:
    if runner.require:
        raise InputError("--require asks for a test to run, and `reproduce` only builds")
    plan = _with_profile(narrow(plan, kinds=["build"]), require=())
    say("first build, from the store where it is there")
    first = runner.run_for_outputs(plan)
    with runner.store.scratch() as scratch:
        originals = {}
        for number, done in enumerate(first.values()):
            if done.output:  # a copy, since the host engine builds in the same place again
                originals[done.result.id] = scratch / str(number)
                tree.copy(done.output.folder, scratch / str(number))
        time.sleep(CLOCK_STEP_SECONDS)
        say("second build: later, with another host name and job count, and empty caches")
        varied = replace(runner, no_cache=True, refresh=False, vary=True, made=set())
        varied = replace(varied, amend=partial(_failing_what_differs, first))
        second = varied.run_for_outputs(_with_profile(plan, refresh=False))
        return [
            _compare(job, first, second, originals.get(job.id))
            for job in plan.jobs
            if job.kind == "build"
        ]


def _with_profile(plan: Plan, **keys: object) -> Plan:
    return replace(plan, profile=plan.profile.model_copy(update=keys))


def _failing_what_differs(first: Mapping[str, Done], run: Run) -> Run:
    """The second build's report is the latest one, and must not say that all is well."""
    differing = {
        job.id: replace(job, status=Status.FAILED, reason=DIFFERS.message, causes=(DIFFERS,))
        for job in run.jobs
        if job.kind == "build" and job.status == first[job.id].result.status == Status.PASSED
        if job.output != first[job.id].result.output
    }
    cells = (
        replace(cell, status=Status.FAILED) if differing.keys() & cell.jobs else cell
        for cell in run.cells
    )
    jobs = (differing.get(job.id, job) for job in run.jobs)
    run = replace(run, cells=tuple(cells), jobs=tuple(jobs))
    return replace(run, status=run_status(run))


def _compare(
    job: Job, first: Mapping[str, Done], second: Mapping[str, Done], original: Path | None
) -> Rebuilt:
    for which, done in (("first", first[job.id]), ("second", second[job.id])):
        if done.result.status != Status.PASSED:
            reason = f"the {which} build: {done.result.reason}"
            return Rebuilt(job.id, job.name, job.values, False, done.result.status, reason)
    again = second[job.id].output
    assert original and again
    found = tuple(differences(original, again.folder))
    unsteady = [
        need for need in job.needs if first[need].result.output != second[need].result.output
    ]
    reason = f"its need {unsteady[0]} differs too" if found and unsteady else ""
    return Rebuilt(job.id, job.name, job.values, not found, Status.PASSED, reason, found)
