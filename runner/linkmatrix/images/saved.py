"""Images kept in the store, as archives that any engine can take in.

An image goes by a tag that is made from its recipe, so an engine that cannot build can still
find what another one built.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from linkmatrix.images.dockerfile import Dockerfile
from linkmatrix.images.layers import Export
from linkmatrix.images.model import DOCKERFILE, Image, Recipe
from linkmatrix.site.credentials import PROXY_VARIABLES
from linkmatrix.store import checksums
from linkmatrix.store.store import Store, key_of


class KeptImages:
    def __init__(self, store: Store, cpu: str) -> None:
        self._store, self._cpu = store, cpu

    def tag(self, recipe: Recipe, referenced: Callable[[str], Image] | None = None) -> str:
        """`referenced` gives the image that a FROM names, where the recipe does not."""
        pins = recipe.pins
        if recipe.ref:
            return self._tag("ref", pins.content) if pins else recipe.ref
        locked = [pins.content, pins.packages] if pins else []
        if recipe.debian:
            return self._tag("debian", [recipe.debian, *locked] if pins else recipe.debian)
        dockerfile = Dockerfile(recipe)
        known = dict(recipe.references)
        for name in dockerfile.refs():
            if name not in known:
                assert referenced
                known[name] = referenced(name)
        bases = []
        for start in dockerfile.starts():
            base = known.get(start, start) if isinstance(start, str) else start
            bases.append(base if isinstance(base, str) else base.digest)
        args = {name: _as_in_tag(name, value) for name, value in recipe.args.items()}
        inputs: list[object] = [recipe.context_digest, args, bases, *locked]
        chosen = [recipe.dockerfile, recipe.target, recipe.platform]
        if chosen != [DOCKERFILE, None, None]:
            inputs.append(chosen)
        return self._tag(recipe.name, inputs)

    def find(self, tag: str) -> Image | None:
        record = self._store.get_record(self._key(tag))
        if not record:
            return None
        archive = self._archive(record["id"])
        if not checksums.is_intact(self._store, archive):
            return None
        return Image(record["id"], record["digest"], archive=archive, tags=(tag,))

    def keep(self, tag: str, image: Image, export: Export) -> Image:
        def save(draft: Path) -> None:
            with draft.open("wb") as file:
                file.writelines(export())

        archive = checksums.provide(
            self._store, self._archive(image.id), save, f"saving {image.id}"
        )
        self.remember(tag, image)
        return replace(image, archive=archive)

    def take(self, image: Image, file: Path) -> None:
        """Moves in the image's archive, which lies in a scratch folder."""
        checksums.put(self._store, file, self._archive(image.id))

    def remember(self, tag: str, image: Image) -> None:
        self._store.put_record(self._key(tag), {"id": image.id, "digest": image.digest})

    def note_pull(self, tag: str, image: Image) -> None:
        """An engine that takes an image from its archive cannot tell that a registry served it."""
        if not self.was_pulled(tag, image):
            self._store.put_record(key_of(["pulled image", tag, image.digest]), {})

    def was_pulled(self, tag: str, image: Image) -> bool:
        return self._store.get_record(key_of(["pulled image", tag, image.digest])) is not None

    def _tag(self, name: str, inputs: object) -> str:
        repository = "-".join(re.findall("[a-z0-9]+", name.lower())) or "image"
        return f"linkmatrix/{repository}:{key_of([self._cpu, inputs])[:24]}"

    def _key(self, tag: str) -> str:
        return key_of(["kept image", self._cpu, tag])

    def _archive(self, image_id: str) -> Path:
        return self._store.area("images", key_of(image_id)) / "image.tar"


def _as_in_tag(name: str, value: str) -> str:
    """A tag is published with its image, and would let anyone test a guess at a password."""
    return value.rpartition("@")[2] if name.lower() in PROXY_VARIABLES else value
