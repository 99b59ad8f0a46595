"""Gives a job an image only if it is as the lock says."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from threading import Event

from linkmatrix.engines import dockerfile
from linkmatrix.engines.kept import KeptImages
from linkmatrix.engines.log import Log
from linkmatrix.engines.packages import packages_of
from linkmatrix.engines.task import Engine, HostLost, Image, ImageFailed, Pins, Preempted, Recipe
from linkmatrix.errors import InfrastructureError
from linkmatrix.lock import names
from linkmatrix.lock.drift import package_drift
from linkmatrix.lock.file import LockedImage, LockedRef
from linkmatrix.lock.terms import AGAIN, Terms
from linkmatrix.plan.model import Job
from linkmatrix.store import Store

MOST_NAMED = 10


def cpu_of(engine: Engine) -> str:
    return str(engine.identity()["cpu"])


@dataclass(frozen=True)
class LockedImages:
    terms: Terms
    engine: Engine
    store: Store
    log: Log
    stop: Event
    keep: bool

    def provide(self, job: Job, recipe: Recipe, *, refresh: bool) -> Image:
        name, cpu = names.image_name(job.id), cpu_of(self.engine)
        entry = self.terms.lock.images.get(cpu, {}).get(name)
        if entry is None or entry.definition not in names.definitions(job):
            raise InfrastructureError(f"{self.terms.path} has no image {name} for {cpu}: {AGAIN}")
        references = {ref: self._reference(ref, entry, recipe) for ref in dockerfile.refs(recipe)}
        pins = Pins(entry.packages, entry.registry_digest, _digest(entry))
        wanted = replace(recipe, pins=pins, references=references, list_packages=True)
        return replace(self._verified(wanted, refresh), references=references)

    def _reference(self, ref: str, entry: LockedImage, user: Recipe) -> Image:
        if not (locked := entry.references.get(names.ref_name(ref))):
            raise InfrastructureError(f"{self.terms.path} lacks this image's FROM {ref}: {AGAIN}")
        pins = Pins(registry_digest=locked.registry_digest, content=_digest(locked))
        return self._verified(Recipe(f"FROM {ref}", ref=ref, make=user.make, pins=pins), False)

    def _verified(self, pinned: Recipe, refresh: bool) -> Image:
        """An image that an unlocked run made will do, and with it the builds that it cached."""
        unpinned = replace(pinned, pins=None)
        afresh = refresh and not pinned.ref and self.engine.makes_images
        drift: list[str] = []
        for recipe in () if afresh else (pinned, unpinned):
            if image := self._existing(recipe):
                if not (drift := list(self._drift(pinned, image))):
                    return self._accepted(pinned, recipe, image)
                self.log.say(f"not using the image that is here, since {_named(drift)}")
                afresh = afresh or recipe is pinned  # or Docker's layers would repeat the drift
        try:
            image = self.engine.image(pinned, self.log, self.stop, refresh=afresh, keep=False)
        except (HostLost, Preempted):
            raise
        except (ImageFailed, InfrastructureError) as error:
            here = f"; in the one that is here, {_named(drift)}" if drift else ""
            raise InfrastructureError(f"cannot get the locked image: {error}{here}") from error
        if drift := list(self._drift(pinned, image)):
            for line in drift:
                self.log.say(f"drift: {line}")
            raise InfrastructureError(
                f"drifted from {self.terms.path}: {_named(drift)} (what is locked is no longer "
                "served, or the recipe now asks for something else)"
            )
        return self._accepted(pinned, pinned, image)

    def _existing(self, recipe: Recipe) -> Image | None:
        try:
            found = replace(recipe, make=False)
            return self.engine.image(found, self.log, self.stop, refresh=False, keep=False)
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
            copy = self.engine.image(again, self.log, self.stop, refresh=False, keep=True)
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
