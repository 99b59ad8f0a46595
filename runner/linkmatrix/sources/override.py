"""Puts another source, or another ref of it, in the place of a job's own.

Where a source comes from, and pointing it somewhere else.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.plan.model import Override, Plan, source_of
from linkmatrix.sources import identity
from linkmatrix.sources.remote import without_credentials
from linkmatrix.spec.model import Source
from linkmatrix.store.tree import file_digest
from linkmatrix.text import suggestion


def overridden(source: Source, folder: Path, *, path: Path | None, ref: str | None) -> Source:
    """The source as `--source BUILD=PATH` and `--source-ref BUILD=REF` change it.

    `path` is relative to the working directory. The source's `ignore` and `patches` stay, and a
    source that is one folder of a repository remains that folder.
    """
    if ref is not None and not ref.strip():
        raise InputError("the ref is empty")
    if path is not None:
        origin = _at(path.resolve(), ref, source, folder)
    elif ref is None:
        return source
    else:
        origin = _at_ref(ref, source, folder)
    return Source.model_validate(origin | {"patches": source.patches, "ignore": source.ignore})


def _at_ref(ref: str, source: Source, folder: Path) -> dict[str, str | None]:
    if source.git is not None:
        return {"git": source.git, "ref": ref, "subdir": source.subdir}
    if source.dir is not None and git.is_repository(folder / source.dir):
        return {"git": source.dir, "ref": ref}
    if source.dir is not None and (places := identity.places((folder / source.dir).resolve())):
        return {"git": str(places[0].checkout), "ref": ref, "subdir": places[0].subdir}
    raise InputError(f"the ref '{ref}' needs a source in git: name a checkout with --source")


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
    """The folder of the repository that stands for the source; None for all of it."""
    if source.dir is None:
        local = identity.local_path(source.git, folder) if source.git else None
        submodule = identity.place_in(repository, local) if local else None
        steps = [submodule.subdir if submodule else None, source.subdir]
        return "/".join(filter(None, steps)) or None
    own = (folder / source.dir).resolve()
    if place := identity.place_in(repository, own):
        return place.subdir
    history = identity.first_commits(repository, "--all")
    for place in identity.places(own):
        if history & identity.first_commits(place.checkout, "HEAD"):
            return place.subdir
    return None


def origin_of(source: Source, folder: Path) -> tuple[str | None, ...]:
    """Equal for two sources that differ only in spelling, `ignore`, `patches` and `subdir`."""
    if source.dir is not None:
        return "dir", str((folder / source.dir).resolve())
    if source.git is not None:
        return "git", identity.address(source.git, folder), source.ref
    return "archive", source.sha256, source.debian


def described(source: Source) -> str:
    """For people; it holds no credentials."""
    if source.git is not None:
        return f"{without_credentials(source.git)} at {source.ref}"
    if source.debian is not None:
        return f"Debian's {source.debian}"
    return without_credentials(source.dir or source.url or "")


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
