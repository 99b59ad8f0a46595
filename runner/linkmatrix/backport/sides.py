"""Runs a plan on one commit of the user's repository."""

from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix.execute.overrides import with_source
from linkmatrix.execute.runner import Runner
from linkmatrix.plan import narrow
from linkmatrix.plan.model import Plan
from linkmatrix.results.model import Run
from linkmatrix.spec.model import Command


@dataclass(frozen=True, slots=True)
class Project:
    repository: Path
    plan: Plan
    build: str | None  # the build whose source the repository stands for, unless that is evident


def plan_at(project: Project, commit: str) -> Plan:
    """The cells that build the commit. Others would pass whatever it holds."""
    plan = with_source(project.plan, project.build, project.repository, commit)
    reached = {
        job.id
        for job in plan.jobs
        if isinstance(job.spec, Command) and job.spec.source
        if (job.spec.source.git, job.spec.source.ref) == (str(project.repository), commit)
    }
    plan = narrow(plan, cell_ids=[c.id for c in plan.cells if not reached.isdisjoint(c.jobs)])
    # A commit that mends a known failure is a fix, and what needs that job should then run.
    lenient = {
        key: tuple(entry.model_copy(update={"strict": False}) for entry in entries)
        for key, entries in plan.known_failures.items()
    }
    return replace(plan, known_failures=lenient)


def run_plan(runner: Runner, plan: Plan, *, trusted: bool) -> tuple[Run, Path]:
    run, folder = runner.run(plan, trusted=trusted)
    if run.interrupted:
        raise KeyboardInterrupt
    return run, folder
