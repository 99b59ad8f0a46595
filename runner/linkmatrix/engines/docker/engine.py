"""The Docker engine: local, remote, or Podman's socket."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event

from linkmatrix.engines.base import Exit, Mount, Task
from linkmatrix.engines.docker.client import connected
from linkmatrix.engines.docker.container import Containers, Tasks
from linkmatrix.engines.docker.images import Images, image_files
from linkmatrix.engines.docker.mounts import Folders
from linkmatrix.engines.docker.resources import inspect_machine
from linkmatrix.engines.docker.volumes import RemoteCache
from linkmatrix.engines.log import Log
from linkmatrix.images.model import FileReader, Image, Recipe
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store.store import Store


class DockerEngine:
    name = "docker"
    has_images = makes_images = True
    allocates = False

    def __init__(self, host: HostEntry, store: Store) -> None:
        self._host, self._store = host, store

    @contextmanager
    def connect(self) -> Iterator[None]:
        with connected(self._host) as clients:
            self._clients = clients
            with clients.faults():
                self._machine = inspect_machine(clients.api)
            self._images = Images(clients, self._machine, self._store)
            self._containers = Containers(clients, self._store)
            self._tasks = Tasks(self._containers, self._machine)
            self._depot = RemoteCache(self._containers, self._store)
            self._folders = Folders(self._tasks, self._depot, self._store)
            with self._containers.owned():
                try:
                    yield
                finally:
                    clients.line.hurry()

    def describe(self) -> str:
        return f"{self._machine.product} {self._machine.version} ({self._machine.cpu})"

    def identity(self) -> Mapping[str, object]:
        return {"engine": self.name, "cpu": self._machine.cpu}

    def host_files(
        self, script: str, env: Mapping[str, str], source: Path | None
    ) -> Mapping[str, str]:
        return {}

    def cores(self) -> int:
        return self._machine.cores

    def image(self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool) -> Image:
        with self._clients.faults(stop):
            if recipe.base:  # the host that made it may have been lost since
                recipe = replace(recipe, base=self._depot.image(recipe.base, stop))
            return self._images.provide(recipe, log, stop, refresh=refresh, keep=keep)

    def path(self, folder: Mount) -> str:
        return folder.inside

    def run(self, task: Task, log: Log, stop: Event) -> Exit:
        assert task.image
        with self._clients.faults(stop):
            task = replace(task, image=self._depot.image(task.image, stop))
            return self._tasks.run(task, self._folders.layout(task, stop), log, stop)

    @contextmanager
    def files(self, image: Image | None) -> Iterator[FileReader]:
        assert image

        def here() -> Image:
            return self._depot.image(image, self._clients.line.stop)

        with image_files(self._containers, image.digest, here, self._store) as reader:

            def entry(path: str) -> Path | None:
                # At once: the library's faults are OSErrors, which a check would blame on the file.
                with self._clients.faults():
                    return reader(path)

            yield entry

    def clear(self, unused_seconds: float, *, dry_run: bool) -> int:
        """Removes what the store left on the engine and has not used lately; gives how much."""
        with self._clients.faults():
            return self._depot.clear(unused_seconds, dry_run=dry_run)
