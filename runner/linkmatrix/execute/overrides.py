"""Puts another source, or another ref of it, in the place of a job's own."""

from dataclasses import replace
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.execute.inputs import source_of
from linkmatrix.plan.model import Job, Plan
from linkmatrix.sources import overridden, same_origin
from linkmatrix.spec.model import Source
from linkmatrix.spec.validation import suggestion


def with_source(plan: Plan, build: str | None, path: Path | None, ref: str | None) -> Plan:
    """Every job whose source has the same origin follows, and keeps its `ignore` and `patches`."""
    sourced = [
        (job, source) for job in plan.jobs if job.kind != "image" and (source := source_of(job))
    ]
    build = build or _evident_build(sourced)
    origins = {source for job, source in sourced if job.name == build}
    if not origins:
        names = sorted({job.name for job, _ in sourced})
        raise InputError(
            f"no selected job named {build!r} has a source to replace; {suggestion(build, names)}"
        )
    changed = {}
    for job, source in sourced:
        if any(same_origin(source, origin) for origin in origins):
            new = overridden(source, plan.folder, path=path, ref=ref)
            changed[job.id] = replace(job, spec=job.spec.model_copy(update={"source": new}))
    words = ["--source", f"{build}={path}"] if path else []
    words += ["--source-ref", f"{build}={ref}"] if ref else []
    jobs = tuple(changed.get(job.id, job) for job in plan.jobs)
    return replace(plan, jobs=jobs, overrides=(*plan.overrides, *words))


def _evident_build(sourced: list[tuple[Job, Source]]) -> str:
    """The project under test is fetched, if anything is, and no other such build needs it."""
    builds = [(job, source) for job, source in sourced if job.kind == "build"]
    candidates = [(job, source) for job, source in builds if source.dir is None] or builds
    needed = {need for job, _ in candidates for need in job.needs}
    candidates = [(job, source) for job, source in candidates if job.id not in needed]
    if not candidates:
        raise InputError("no selected build has a source to replace")
    first, origin = candidates[0]
    if any(job.name != first.name and not same_origin(s, origin) for job, s in candidates):
        names = ", ".join(sorted({job.name for job, _ in candidates}))
        raise InputError(f"several builds have a source ({names}); choose one with --build")
    return first.name
