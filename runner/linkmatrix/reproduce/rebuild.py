"""Builds a plan twice, and compares the outputs of each build."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix.execute.runner import Runner
from linkmatrix.execute.work import Done
from linkmatrix.plan import narrow
from linkmatrix.plan.model import Job, Plan
from linkmatrix.reproduce.causes import Difference, differences
from linkmatrix.results.model import Status
from linkmatrix.store import tree

# Zip files count time in steps of two seconds.
CLOCK_STEP_SECONDS = 2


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
    plan = narrow(plan, kinds=["build"])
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
        second = replace(
            runner, no_cache=True, refresh=False, vary=True, made=set()
        ).run_for_outputs(replace(plan, profile=plan.profile.model_copy(update={"refresh": False})))
        return [
            _compare(job, first, second, originals.get(job.id))
            for job in plan.jobs
            if job.kind == "build"
        ]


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
