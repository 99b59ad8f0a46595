"""What the lock demands of one run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.lock import names
from linkmatrix.lock.file import Lock, lock_path, read_lock
from linkmatrix.plan.model import Job, Plan
from linkmatrix.spec.model import Command, Source

AGAIN = "run `linkmatrix lock` with the same choice of cells"


@dataclass(frozen=True)
class Terms:
    path: Path
    lock: Lock
    pins: Mapping[str, str]  # by job id: the commit, or the archive's SHA-256
    notes: tuple[str, ...]


def terms_of(plan: Plan) -> Terms:
    """Refuses a plan of which the lock lacks anything, before any of it runs."""
    path = lock_path(plan.file)
    lock = read_lock(path)
    for job in plan.jobs:
        if job.kind == "image":
            _check_image(job, lock, path)
    locked = replace(plan, jobs=tuple(job for job in plan.jobs if job.id not in plan.overrides))
    named = fetched_sources(locked)
    pins = {}
    for job_id, source in _sources_by_job(locked).items():
        if source in named:
            pins[job_id] = _pin(source, named[source], lock, path)
    options = " ".join(plan.source_options(plan.overrides))
    given = f"The command line chose sources outside {path}: {options}"
    return Terms(path, lock, pins, (given,) if plan.overrides else ())


def fetched_sources(plan: Plan) -> dict[Source, str]:
    """Each with its name in the lock."""
    sources = _sources_by_job(plan).values()
    named = {source: name for source in sources if (name := names.source_name(source))}
    names.distinct({f"{s.git} {s.ref}": name for s, name in named.items() if s.git})
    return named


def _sources_by_job(plan: Plan) -> dict[str, Source]:
    return {
        job.id: job.spec.source
        for job in plan.jobs
        if isinstance(job.spec, Command) and job.spec.source
    }


def _check_image(job: Job, lock: Lock, path: Path) -> None:
    name = names.image_name(job.id)
    entries = [images[name] for images in lock.images.values() if name in images]
    if not entries:
        raise InputError(f"{path} has no image {name}: {AGAIN}")
    if not any(entry.definition in names.definitions(job) for entry in entries):
        raise InputError(f"the matrix defines the image {name} otherwise than {path}: {AGAIN}")


def _pin(source: Source, name: str, lock: Lock, path: Path) -> str:
    entry = lock.sources.get(name) or lock.sources.get(names.former_name(source) or name, "")
    kind, _, pin = entry.partition(":")
    if kind != ("commit" if source.git else "sha256"):
        raise InputError(f"{path} has no source `{name}`: {AGAIN}")
    if source.sha256 and source.sha256.lower() != pin:
        raise InputError(f"`{name}` has another sha256 in the matrix than in {path}: {AGAIN}")
    return pin
