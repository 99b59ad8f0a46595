"""A plan, as it is for one commit of the user's repository."""

from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.execute.inputs import source_of
from linkmatrix.execute.overrides import with_source
from linkmatrix.plan import narrow
from linkmatrix.plan.model import Job, Plan


@dataclass(frozen=True, slots=True)
class Project:
    repository: Path
    plan: Plan
    build: str | None  # the build whose source the repository stands for, unless that is evident


def plan_at(project: Project, commit: str) -> Plan:
    """The cells that build the commit. Others would pass whatever it holds."""
    plan, jobs = _pointed_at(project, commit)
    reached = {job.id for job in jobs}
    plan = narrow(plan, cell_ids=[c.id for c in plan.cells if not reached.isdisjoint(c.jobs)])
    # A commit that mends a known failure is a fix, and what needs that job should then run.
    lenient = {
        key: tuple(entry.model_copy(update={"strict": False}) for entry in entries)
        for key, entries in plan.known_failures.items()
    }
    return replace(plan, known_failures=lenient)


def subjects(project: Project, commit: str) -> tuple[str, ...]:
    """The jobs that stand for the project: a manual that nothing needs does not, beside a build."""
    plan, jobs = _pointed_at(project, commit)
    needed = {need for job in plan.jobs for need in job.needs}
    names = [job.name for job in jobs if job.id in needed] or [job.name for job in jobs]
    return (project.build,) if project.build else tuple(dict.fromkeys(names))


def fixed_inputs(project: Project, commit: str) -> list[Path]:
    """The files and folders that the plan reads from the disk, whatever the commit."""
    plan, _ = _pointed_at(project, commit)
    sources = filter(None, map(source_of, plan.jobs))
    names = (name for source in sources for name in (source.dir, *source.patches))
    paths = [plan.file, *(plan.folder / name for name in names if name)]
    return list(dict.fromkeys(path.resolve() for path in paths))


def _pointed_at(project: Project, commit: str) -> tuple[Plan, list[Job]]:
    """The plan with the commit as the project's source, and the jobs that read it."""
    plan = with_source(project.plan, project.build, project.repository, commit)
    jobs = [
        job
        for job in plan.jobs
        if (source := source_of(job))
        and (source.git, source.ref) == (str(project.repository), commit)
    ]
    overridden = {word.partition("=")[0] for word in project.plan.overrides}
    if both := overridden.intersection(job.name for job in jobs):
        raise InputError(
            f"--repo is the source of {min(both)}: leave out --source and --source-ref"
        )
    return plan, jobs
