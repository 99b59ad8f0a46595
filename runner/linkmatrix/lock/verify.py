"""Holds a run to the lock: the pin of each source, and only images that are as it says."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from threading import Event
from typing import Protocol

from linkmatrix.engines.base import Engine, HostLost, Preempted
from linkmatrix.engines.log import Log
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.images import dockerfile
from linkmatrix.images.model import Image, ImageFailed, Pins, Recipe
from linkmatrix.images.packages import package_drift, packages_of
from linkmatrix.images.saved import KeptImages
from linkmatrix.lock import file
from linkmatrix.lock.file import Lock, LockedImage, LockedRef, lock_path, read_lock
from linkmatrix.plan.model import Job, Plan, source_of
from linkmatrix.sources.kinds.registry import kind_of
from linkmatrix.sources.prepare import SourceRequest
from linkmatrix.sources.snapshot import snapshot
from linkmatrix.spec.model import Source
from linkmatrix.store.store import Store

AGAIN = "run `linkmatrix lock` with the same choice of cells"
MOST_NAMED = 10


@dataclass(frozen=True)
class LockedInputs:
    path: Path
    lock: Lock
    pins: Mapping[str, str]  # by job id: the commit, or the archive's SHA-256
    notes: tuple[str, ...]


def locked_inputs(plan: Plan) -> LockedInputs:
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
    return LockedInputs(path, lock, pins, (given,) if plan.overrides else ())


def fetched_sources(plan: Plan) -> dict[Source, str]:
    """Each with its name in the lock."""
    sources = _sources_by_job(plan).values()
    named = {source: name for source in sources if (name := file.source_name(source))}
    # Unlike a hash or a version, one ref means different things in two repositories.
    file.distinct({f"{kind_of(s).location} {s.ref}": name for s, name in named.items() if s.ref})
    return named


def source_entry(source: Source, folder: Path, store: Store) -> str:
    """What a lock that is written now holds for it."""
    taken = snapshot(source, folder, store)  # it also proves that the source can be had
    kind = kind_of(source, folder)
    return f"{kind.pinned_by}:{kind.pin(SourceRequest(source, folder, store), taken)}"


def _sources_by_job(plan: Plan) -> dict[str, Source]:
    return {job.id: source for job in plan.jobs if (source := source_of(job))}


def _check_image(job: Job, lock: Lock, path: Path) -> None:
    name = file.image_name(job.id)
    entries = [images[name] for images in lock.images.values() if name in images]
    if not entries:
        raise InputError(f"{path} has no image {name}: {AGAIN}")
    if not any(entry.definition in file.definitions(job) for entry in entries):
        raise InputError(f"the matrix defines the image {name} otherwise than {path}: {AGAIN}")


def _pin(source: Source, name: str, lock: Lock, path: Path) -> str:
    pinned_by, _, pin = lock.sources.get(name, "").partition(":")
    if pinned_by != kind_of(source).pinned_by:
        raise InputError(f"{path} has no source `{name}`: {AGAIN}")
    if source.sha256 and source.sha256.lower() != pin:
        raise InputError(f"`{name}` has another sha256 in the matrix than in {path}: {AGAIN}")
    return pin


def cpu_of(engine: Engine) -> str:
    return str(engine.identity()["cpu"])


class ImageProvider(Protocol):
    """`Engine.image`, or what stands in front of it."""

    def __call__(
        self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool
    ) -> Image: ...


@dataclass(frozen=True)
class LockedImages:
    inputs: LockedInputs
    engine: Engine
    image_of: ImageProvider
    store: Store
    log: Log
    stop: Event
    keep: bool

    def provide(self, job: Job, recipe: Recipe, *, refresh: bool) -> Image:
        name, cpu = file.image_name(job.id), cpu_of(self.engine)
        entry = self.inputs.lock.images.get(cpu, {}).get(name)
        if entry is None or entry.definition not in file.definitions(job):
            raise InfrastructureError(f"{self.inputs.path} has no image {name} for {cpu}: {AGAIN}")
        references = {ref: self._reference(ref, entry, recipe) for ref in dockerfile.refs(recipe)}
        pins = Pins(entry.packages, entry.registry_digest, _digest(entry))
        wanted = replace(recipe, pins=pins, references=references, list_packages=True)
        return replace(self._verified(wanted, refresh), references=references)

    def _reference(self, ref: str, entry: LockedImage, user: Recipe) -> Image:
        if not (locked := entry.references.get(file.ref_name(ref))):
            raise InfrastructureError(f"{self.inputs.path} lacks this image's FROM {ref}: {AGAIN}")
        pins = Pins(registry_digest=locked.registry_digest, content=_digest(locked))
        return self._verified(Recipe(f"FROM {ref}", ref=ref, make=user.make, pins=pins), False)

    def _verified(self, pinned: Recipe, refresh: bool) -> Image:
        """An image that an unlocked run made will do, and with it the builds that it cached."""
        unpinned = replace(pinned, pins=None)
        afresh = refresh and not pinned.ref and self.engine.makes_images
        drift: list[str] = []
        candidates = [] if afresh else [pinned, unpinned]
        for recipe in candidates:
            if image := self._existing(recipe):
                if not (drift := list(self._drift(pinned, image))):
                    return self._accepted(pinned, recipe, image)
                self.log.say(f"not using the image that is here, since {_named(drift)}")
                afresh = afresh or recipe is pinned  # or Docker's layers would repeat the drift
        try:
            image = self.image_of(pinned, self.log, self.stop, refresh=afresh, keep=False)
        except (HostLost, Preempted):
            raise
        except (ImageFailed, InfrastructureError) as error:
            here = f"; in the one that is here, {_named(drift)}" if drift else ""
            raise InfrastructureError(f"cannot get the locked image: {error}{here}") from error
        if drift := list(self._drift(pinned, image)):
            for line in drift:
                self.log.say(f"drift: {line}")
            raise InfrastructureError(
                f"drifted from {self.inputs.path}: {_named(drift)} (what is locked is no longer "
                "served, or the recipe now asks for something else)"
            )
        return self._accepted(pinned, pinned, image)

    def _existing(self, recipe: Recipe) -> Image | None:
        try:
            found = replace(recipe, make=False)
            return self.image_of(found, self.log, self.stop, refresh=False, keep=False)
        except (HostLost, Preempted):
            raise
        except (ImageFailed, InfrastructureError):
            return None

    def _drift(self, pinned: Recipe, image: Image) -> Iterator[str]:
        assert pinned.pins
        content = pinned.pins.content
        if content and image.digest != content:
            what = pinned.ref or f"debian:{pinned.debian}"
            yield f"{what} has the content sha256:{image.digest[:12]}, not sha256:{content[:12]}"
        if pinned.list_packages:
            found = packages_of(image, self.store) if image.packages is None else image.packages
            yield from package_drift(pinned.pins.packages, found)

    def _accepted(self, pinned: Recipe, recipe: Recipe, image: Image) -> Image:
        kept = KeptImages(self.store, cpu_of(self.engine))
        tags = tuple(kept.tag(each) for each in (pinned, replace(pinned, pins=None)))
        if self.keep:
            again = replace(recipe, make=False)
            copy = self.image_of(again, self.log, self.stop, refresh=False, keep=True)
            if copy.digest != image.digest:
                raise InfrastructureError("another run replaced the image meanwhile; run again")
            # Another machine may have other packages under the unlocked tag.
            kept.remember(tags[0], copy)
            image = replace(copy, cached=image.cached)
        return replace(image, tags=tags)


def _digest(entry: LockedImage | LockedRef) -> str | None:
    return entry.content and entry.content.removeprefix("sha256:")


def _named(drift: list[str]) -> str:
    rest = len(drift) - MOST_NAMED
    return "; ".join(drift[:MOST_NAMED]) + (f"; and {rest} more" if rest > 0 else "")
