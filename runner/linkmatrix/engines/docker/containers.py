"""The life of containers: none outlives its job, or the next run after a kill."""

import socket
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import docker
from docker.errors import APIError

from linkmatrix.engines.docker.client import FAULTS, Clients
from linkmatrix.engines.task import Image
from linkmatrix.store import Store


class Containers:
    def __init__(self, clients: Clients, store: Store) -> None:
        self.line = clients.line
        self._clients = clients
        self._store = store
        self._place = f"{socket.gethostname()}:{store.root}"
        self._owner = uuid.uuid4().hex
        self.labels = {"linkmatrix.store": self._place, "linkmatrix.owner": self._owner}

    @property
    def api(self) -> docker.APIClient:
        return self._clients.api

    @contextmanager
    def owned(self) -> Iterator[None]:
        """What has `labels` names a lock that its process holds; a free lock marks an orphan."""
        with self._clients.faults():
            self._remove_orphans()
        try:
            with self._store.lock(self._owner):
                yield
        finally:
            with suppress(*FAULTS):
                self._remove_orphans()

    def _remove_orphans(self) -> None:
        ours: dict[str, Any] = {"label": f"linkmatrix.store={self._place}"}
        for container in self.api.containers(all=True, filters=ours):
            if not self._store.is_locked(container["Labels"]["linkmatrix.owner"]):
                self.remove(container["Id"])
        for volume in self.api.volumes(filters=ours)["Volumes"] or ():
            if not self._store.is_locked(volume["Labels"]["linkmatrix.owner"]):
                with suppress(APIError):
                    self.api.remove_volume(volume["Name"])

    @contextmanager
    def created(self, image: Image, **options: Any) -> Iterator[str]:
        options.setdefault("entrypoint", ["never-started"])
        container = self.api.create_container(
            image.id, labels=self.labels, use_config_proxy=False, **options
        )["Id"]
        try:
            yield container
        finally:
            self.remove(container)

    def remove(self, container: str) -> None:
        with suppress(*FAULTS):  # gone already, or left for the next run
            self.api.remove_container(container, v=True, force=True)
