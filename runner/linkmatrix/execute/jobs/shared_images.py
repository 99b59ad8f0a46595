"""Takes images from the shared cache, and puts there those that a trusted run has.

An image that is built again has another digest, so its builds would have other keys. One that is
pulled is the same everywhere, and is left to its registry.
"""

from dataclasses import dataclass, replace
from threading import Event

from pydantic import BaseModel, ValidationError

from linkmatrix.engines.base import HostLost, Preempted
from linkmatrix.engines.log import Log
from linkmatrix.errors import InfrastructureError
from linkmatrix.execute import sharing
from linkmatrix.execute.context import JobContext
from linkmatrix.images.model import Image, ImageFailed, Recipe
from linkmatrix.images.saved import KeptImages
from linkmatrix.lock.verify import cpu_of
from linkmatrix.shared_cache import packs
from linkmatrix.shared_cache.entries import Entries
from linkmatrix.shared_cache.packs import File, Pack
from linkmatrix.shared_cache.trees import best_effort
from linkmatrix.store.store import key_of
from linkmatrix.store.tree import file_digest


class SharedImage(BaseModel):
    id: str
    digest: str
    sha256: str  # of its archive
    size: int

    @property
    def pack(self) -> Pack:
        return Pack((File("image.tar", self.sha256, self.size),))


@dataclass(frozen=True)
class SharedImages:
    context: JobContext
    uploads: bool

    def image(self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool) -> Image:
        """As `Engine.image`."""
        engine, shared = self.context.engine, sharing.entries(self.context)
        if not shared or recipe.ref:
            return engine.image(recipe, log, stop, refresh=refresh, keep=keep)
        tag = self._kept.tag(recipe)
        offered = _offered(shared, tag)
        if offered and not (refresh and engine.makes_images):
            with self.context.store.lock(f"fetching {tag}", stop=stop):
                if not self._existing(recipe, keep=False):
                    self._fetch(shared, tag, offered)
        image = engine.image(recipe, log, stop, refresh=refresh, keep=keep)
        if offered and image.cached:
            if offered.digest != image.digest:
                shared.cache.note(
                    f"This machine's image {recipe.name} is not the one in the shared cache, "
                    "so the builds that others made in theirs do not serve it."
                )
        # An engine cannot keep apart images of one tag, so no untrusted run offers any.
        elif self.uploads and shared.trusted and shared.cache.connection.writable:
            self._upload(shared, tag, recipe)
        return image

    @property
    def _kept(self) -> KeptImages:
        return KeptImages(self.context.store, cpu_of(self.context.engine))

    def _existing(self, recipe: Recipe, *, keep: bool) -> Image | None:
        context, found = self.context, replace(recipe, make=False, list_packages=False)
        try:
            return context.engine.image(found, context.log, context.stop, refresh=False, keep=keep)
        except (HostLost, Preempted):
            raise
        except (ImageFailed, InfrastructureError):
            return None

    def _fetch(self, shared: Entries, tag: str, offered: SharedImage) -> None:
        """Into the store, where the engine looks for an image that it lacks."""
        self.context.log.say("fetching the image from the shared cache")
        image = Image(offered.id, offered.digest)
        with best_effort(shared.cache), self.context.store.scratch() as scratch:
            packs.fetch(shared, offered.pack, scratch)
            self._kept.take(image, scratch / "image.tar")
            self._kept.remember(tag, image)

    def _upload(self, shared: Entries, tag: str, recipe: Recipe) -> None:
        with best_effort(shared.cache):
            image = self._existing(recipe, keep=True)
            if not image or not image.archive:
                shared.cache.note(f"The image {recipe.name} could not be saved for sharing.")
                return
            sha256, size = file_digest(image.archive), image.archive.stat().st_size
            saved = SharedImage(id=image.id, digest=image.digest, sha256=sha256, size=size)
            packs.upload(shared, saved.pack, image.archive.parent)
            shared.put_record(_key(tag), saved.model_dump())


def _offered(shared: Entries, tag: str) -> SharedImage | None:
    if not (record := shared.record(_key(tag), trusted=True)):
        return None
    try:
        return SharedImage.model_validate(record)
    except ValidationError:
        shared.cache.note_damage()
        return None


def _key(tag: str) -> str:
    return key_of(["image", tag])
