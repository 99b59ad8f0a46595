"""What the lock demands of one run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix import spec
from linkmatrix.errors import InputError
from linkmatrix.lock import names
from linkmatrix.lock.file import Lock, lock_path, read_lock
from linkmatrix.plan import make_plan
from linkmatrix.plan.model import Job, Plan
from linkmatrix.sources import same_origin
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
    free = _overridden_jobs(plan)
    locked = replace(plan, jobs=tuple(job for job in plan.jobs if job.id not in free))
    named = fetched_sources(locked)
    pins = {}
    for job_id, source in _sources_by_job(locked).items():
        if source in named:
            pins[job_id] = _pin(source, named[source], lock, path)
    given = f"The command line chose sources outside {path}: {' '.join(plan.overrides)}"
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


def _overridden_jobs(plan: Plan) -> set[str]:
    """Those whose source the command line chose, even if it chose what the matrix names."""
    if not plan.overrides:
        return set()
    declared = _sources_by_job(_every_cell_of_the_profile(plan))
    named = {word.partition("=")[0] for word in plan.overrides}
    replaced = {declared[job.id] for job in plan.jobs if job.name in named and job.id in declared}
    overridden = set()
    for job_id, source in _sources_by_job(plan).items():
        own = declared.get(job_id, source)
        if source != own or any(same_origin(own, origin) for origin in replaced):
            overridden.add(job_id)
    return overridden


def _every_cell_of_the_profile(plan: Plan) -> Plan:
    """Without its `cover`, which picks other cells than a run with --where or --cover has."""
    matrix = spec.load(plan.file)
    uncovered = {name: p.model_copy(update={"cover": None}) for name, p in matrix.profiles.items()}
    return make_plan(replace(matrix, profiles=uncovered), profile=plan.profile_name)


def _check_image(job: Job, lock: Lock, path: Path) -> None:
    name = names.image_name(job.id)
    entries = [images[name] for images in lock.images.values() if name in images]
    if not entries:
        raise InputError(f"{path} has no image {name}: {AGAIN}")
    if names.definition(job) not in (entry.definition for entry in entries):
        raise InputError(f"the matrix defines the image {name} otherwise than {path}: {AGAIN}")


def _pin(source: Source, name: str, lock: Lock, path: Path) -> str:
    entry = lock.sources.get(name) or lock.sources.get(names.former_name(source) or name, "")
    kind, _, pin = entry.partition(":")
    if kind != ("commit" if source.git else "sha256"):
        raise InputError(f"{path} has no source `{name}`: {AGAIN}")
    if source.sha256 and source.sha256.lower() != pin:
        raise InputError(f"`{name}` has another sha256 in the matrix than in {path}: {AGAIN}")
    return pin
