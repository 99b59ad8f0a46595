"""What a store keeps on an engine, so that it travels there once: trees, caches and images.

Each thing has a folder in the store's area `on-hosts`, whose time is that of its last use.
"""

import os
import re
import time
import uuid
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import Any

from docker.errors import APIError, NotFound
from docker.types import Mount

from linkmatrix.engines.docker import transfer
from linkmatrix.engines.docker.containers import Containers
from linkmatrix.engines.task import Image
from linkmatrix.errors import InfrastructureError
from linkmatrix.store import Store, key_of

AREA = "on-hosts"
SENDER, HOLDS = "linkmatrix.sender", "linkmatrix.holds"
WHOLE = ".whole"


def volume(inside: str, name: str | None = None, *, read_only: bool = False) -> Mount:
    """Without a name, one that ends with its container. None takes on the image's own files."""
    return Mount(inside, name, "volume", read_only=read_only, no_copy=True)


class Depot:
    def __init__(self, containers: Containers, store: Store) -> None:
        self._containers, self._store = containers, store
        self._sender = key_of([str(store.root), os.getuid()])[:16]
        self._received = f"linkmatrix/received-{self._sender}"

    def image(self, image: Image, stop: Event) -> Image:
        """The image by this engine's own id for it, loaded from the store if need be."""
        if image.archive is None:
            return image
        self._store.area(AREA, image.digest)
        tag = f"{self._received}:{image.digest}"
        with self._turn(image.digest, stop):
            if not (found := self._image_id(image.id) or self._image_id(tag)):
                with image.archive.open("rb") as file:
                    found = _loaded(list(self._containers.api.load_image(file)))
                self._containers.api.tag(found, self._received, image.digest)
        return replace(image, id=found)

    def tree(self, digest: str, local: Path, image: Image, stop: Event) -> str:
        """The name of a volume that holds the tree."""
        api = self._containers.api
        self._store.area(AREA, digest)
        with self._turn(digest, stop):
            if whole := self.whole_copies(digest):
                return whole[0]
            # A name of its own, and a second volume as its receipt: a transfer that is under
            # way from another machine, or that broke off, is never taken for the tree.
            name = f"linkmatrix-tree-{digest}-{uuid.uuid4().hex[:8]}"
            labels = {SENDER: self._sender, HOLDS: digest}
            api.create_volume(name, labels=labels)
            config = api.create_host_config(mounts=[volume("/tree", name)])
            with self._containers.created(image, host_config=config) as container:
                transfer.send(api, container, local, "/tree", (0, 0), self._store)
                api.create_volume(name + WHOLE, labels=labels)
        return name

    def whole_copies(self, digest: str) -> list[str]:
        """A volume that was pruned and made again, empty, by a mount has lost its labels."""
        names = {found["Name"] for found in self._volumes(f"{HOLDS}={digest}")}
        return sorted(name for name in names if name + WHOLE in names)

    def cache(self, name: str) -> str:
        """The name of the volume that is this store's lasting cache here."""
        holds = f"cache-{name}"
        self._store.area(AREA, holds)
        labels = {SENDER: self._sender, HOLDS: holds}
        with self._turn(holds, None):
            if not self._volumes(f"{HOLDS}={holds}", f"{SENDER}={self._sender}"):
                self._containers.api.create_volume(
                    f"linkmatrix-{holds}-{self._sender}", labels=labels
                )
        return f"linkmatrix-{holds}-{self._sender}"

    def clear(self, unused_seconds: float, *, dry_run: bool) -> int:
        """Removes what this store last used longer ago, and gives how many things that is."""
        api, horizon = self._containers.api, time.time() - unused_seconds

        def stale(holds: str) -> bool:
            used = self._store.root / "areas" / AREA / holds
            return not used.exists() or used.stat().st_mtime <= horizon

        ours = self._volumes(f"{SENDER}={self._sender}")
        volumes = sorted(found["Name"] for found in ours if stale(found["Labels"][HOLDS]))
        tags = [tag for image in api.images() for tag in image["RepoTags"] or ()]
        tags = [tag for tag in tags if f"{self._received}:" in tag and stale(tag.split(":")[-1])]
        removed = 0
        for remove, names in ((api.remove_volume, volumes), (api.remove_image, tags)):
            for name in names:
                with suppress(APIError):  # another store's job is using it
                    if not dry_run:
                        remove(name)
                    removed += not name.endswith(WHOLE)
        return removed

    def _volumes(self, *labels: str) -> list[dict[str, Any]]:
        found = self._containers.api.volumes(filters={"label": labels[0]})["Volumes"] or ()
        # Podman would take several labels as alternatives.
        return [v for v in found if set(labels) <= {"=".join(pair) for pair in v["Labels"].items()}]

    def _image_id(self, name: str) -> str | None:
        try:
            return str(self._containers.api.inspect_image(name)["Id"])
        except NotFound:
            return None

    def _turn(self, thing: str, stop: Event | None) -> AbstractContextManager[None]:
        return self._store.lock(f"{thing} to {self._containers.line.address}", stop=stop)


def _loaded(events: list[dict[str, Any]]) -> str:
    said = "".join(str(event.get("error") or event.get("stream", "")) for event in events)
    found = re.search(r"^Loaded image(?: ID|\(s\))?: ([^\s,]+)", said, re.M)
    if not found or any("error" in event for event in events):
        raise InfrastructureError(f"the engine did not load the image from the store: {said}")
    return found[1]
