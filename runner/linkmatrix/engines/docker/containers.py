"""The life of containers: none outlives its job, or the next run after a kill."""

import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import docker
from docker.errors import APIError
from docker.types import Mount

from linkmatrix.engines.docker.client import FAULTS, Clients
from linkmatrix.engines.task import Image
from linkmatrix.store import Store


class Containers:
    def __init__(self, clients: Clients, store: Store) -> None:
        self._clients = clients
        self._store = store
        self._place = f"{socket.gethostname()}:{store.root}"
        self._owner = uuid.uuid4().hex
        self._shares_files: bool | None = None

    @property
    def api(self) -> docker.APIClient:
        return self._clients.api

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Each container names a lock that its process holds; a free lock marks an orphan."""
        self._remove_orphans()
        try:
            with self._store.lock(self._owner):
                yield
        finally:
            with suppress(*FAULTS):
                self._remove_orphans()

    def _remove_orphans(self) -> None:
        ours = {"label": f"linkmatrix.store={self._place}"}
        for container in self.api.containers(all=True, filters=ours):
            if not self._store.is_locked(container["Labels"]["linkmatrix.owner"]):
                self.remove(container["Id"])

    @contextmanager
    def created(self, image: Image, **options: Any) -> Iterator[str]:
        labels = {"linkmatrix.store": self._place, "linkmatrix.owner": self._owner}
        options.setdefault("entrypoint", ["never-started"])
        container = self.api.create_container(
            image.id, labels=labels, use_config_proxy=False, **options
        )["Id"]
        try:
            yield container
        finally:
            self.remove(container)

    def remove(self, container: str) -> None:
        with suppress(APIError):  # gone already, or going
            self.api.remove_container(container, v=True, force=True)

    def shares_files(self, image: Image) -> bool:
        """Whether the engine sees the store. Its address does not tell: sockets get forwarded."""
        if self._shares_files is None:
            with self._store.scratch() as folder:
                config = self.api.create_host_config(mounts=[Mount("/seen", str(folder), "bind")])
                try:
                    with self.created(image, host_config=config):
                        self._shares_files = True
                except APIError:
                    self._shares_files = False
        return self._shares_files
