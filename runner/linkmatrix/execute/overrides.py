"""Puts another source, or another ref of it, in the place of a job's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from linkmatrix.errors import InputError
from linkmatrix.execute.inputs import source_of
from linkmatrix.plan.model import Override, Plan
from linkmatrix.sources.origins import origin_of, overridden
from linkmatrix.spec.model import Source
from linkmatrix.spec.validation import suggestion

Use = tuple[str, Source]  # a job's name, and its source


def source_uses(plan: Plan) -> list[Use]:
    """An image's folder is no job's source."""
    jobs = (job for job in plan.jobs if job.kind != "image")
    return list(dict.fromkeys((job.name, source) for job in jobs if (source := source_of(job))))


def require_source(name: str, uses: Sequence[Use]) -> None:
    names = sorted({each for each, _ in uses})
    if name not in names:
        raise InputError(
            f"no selected job named {name!r} has a source to replace; {suggestion(name, names)}"
        )


def with_overrides(plan: Plan, overrides: Sequence[Override]) -> Plan:
    """A job that no override names follows one whose source has the same origin as its own."""
    uses = source_uses(plan)
    origins = {use: origin_of(use[1], plan.folder) for use in uses}
    named = {override.job: override for override in overrides}
    for name in named:
        require_source(name, uses)
    chosen = {}
    for use in uses:
        name, _ = use
        leaders = [name]
        if name not in named:
            leaders = [u[0] for u in uses if u[0] in named and origins[u] == origins[use]]
        targets = {(named[leader].path, named[leader].ref) for leader in leaders}
        if len(targets) > 1:
            raise InputError(
                f"{name} shares its source with {' and '.join(sorted(set(leaders)))}, which are "
                "given different ones: name its own with --source or --source-ref"
            )
        if targets:
            chosen[use] = Override(name, *targets.pop())
    return with_sources(plan, chosen)


def with_sources(plan: Plan, chosen: Mapping[Use, Override]) -> Plan:
    """Each source keeps its `ignore` and `patches`."""
    new = {
        use: overridden(use[1], plan.folder, path=override.path, ref=override.ref)
        for use, override in chosen.items()
    }
    jobs, overrides = [], dict(plan.overrides)
    for job in plan.jobs:
        source = source_of(job)
        if source and job.kind != "image" and (use := (job.name, source)) in chosen:
            overrides[job.id] = chosen[use]
            job = replace(job, spec=job.spec.model_copy(update={"source": new[use]}))
        jobs.append(job)
    return replace(plan, jobs=tuple(jobs), overrides=overrides)
