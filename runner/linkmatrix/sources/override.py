"""Puts another source, or another ref of it, in the place of a job's own."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.plan.model import Override, Plan, source_of
from linkmatrix.sources.kinds.registry import kind_of
from linkmatrix.spec.model import Source
from linkmatrix.store.tree import file_digest
from linkmatrix.text import suggestion

Use = tuple[str, Source]  # a job's name, and its source


def overridden(source: Source, folder: Path, *, path: Path | None, ref: str | None) -> Source:
    """The source as `--source BUILD=PATH` and `--source-ref BUILD=REF` change it.

    `path` is relative to the working directory. The source's `ignore` and `patches` stay, and a
    source that is one folder of a repository remains that folder.
    """
    if ref is not None and not ref.strip():
        raise InputError("the ref is empty")
    if path is not None:
        origin = _at(path.resolve(), ref, source, folder)
    elif ref is not None:
        origin = kind_of(source, folder).at_ref(ref)
    else:
        return source
    return Source.model_validate(origin | {"patches": source.patches, "ignore": source.ignore})


def _at(path: Path, ref: str | None, source: Source, folder: Path) -> dict[str, str | None]:
    if ref is not None or git.is_git_dir(path):
        git.require_repository(path)
        return {"git": str(path), "ref": ref or "HEAD", "subdir": subdir_of(source, folder, path)}
    if path.is_dir():
        return {"dir": str(path / (source.subdir or ""))}
    try:
        return {"url": path.as_uri(), "sha256": file_digest(path)}
    except OSError as error:
        raise InputError(f"cannot read the source {path}: {error.strerror}") from None


def subdir_of(source: Source, folder: Path, repository: Path) -> str | None:
    return kind_of(source, folder).subdir_in(repository)


def origin_of(source: Source, folder: Path) -> tuple[str | None, ...]:
    return kind_of(source, folder).origin()


def described(source: Source) -> str:
    return kind_of(source).describe()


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
    origins = {(name, source): origin_of(source, plan.folder) for name, source in uses}
    named = {override.job: override for override in overrides}
    for name in named:
        require_source(name, uses)
    chosen = {}
    for use in uses:
        name, _ = use
        leaders = [name]
        if name not in named:
            alike = [other for other in uses if origins[other] == origins[use]]
            leaders = [job for job, _ in alike if job in named]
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
    new = {}
    for (name, own), override in chosen.items():
        new[name, own] = overridden(own, plan.folder, path=override.path, ref=override.ref)
    jobs, overrides = [], dict(plan.overrides)
    for job in plan.jobs:
        source = source_of(job)
        if source and job.kind != "image" and (use := (job.name, source)) in chosen:
            overrides[job.id] = chosen[use]
            job = replace(job, spec=job.spec.model_copy(update={"source": new[use]}))
        jobs.append(job)
    return replace(plan, jobs=tuple(jobs), overrides=overrides)
