"""The Docker engine: local, remote, or Podman's socket."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from threading import Event

from linkmatrix.engines.docker.client import Clients, engine_faults
from linkmatrix.engines.docker.containers import Containers
from linkmatrix.engines.docker.files import image_files
from linkmatrix.engines.docker.images import Images
from linkmatrix.engines.docker.machine import inspect_machine
from linkmatrix.engines.docker.tasks import run_task
from linkmatrix.engines.log import Log
from linkmatrix.engines.task import Ended, FileReader, Folder, Image, Recipe, Task
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store import Store


class DockerEngine:
    name = "docker"
    has_images = makes_images = True
    allocates = False

    def __init__(self, host: HostEntry, store: Store) -> None:
        self._host, self._store = host, store

    @contextmanager
    def connect(self) -> Iterator[None]:
        with engine_faults():
            clients = Clients()
            self._machine = inspect_machine(clients.api)
            self._images = Images(clients, self._machine, self._store)
            self._containers = Containers(clients, self._store)
            with self._containers.owned():
                yield

    def describe(self) -> str:
        return f"docker {self._machine.version} ({self._machine.cpu})"

    def identity(self) -> Mapping[str, object]:
        return {"engine": self.name, "cpu": self._machine.cpu}

    def cores(self) -> int:
        return self._machine.cores

    def image(self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool) -> Image:
        with engine_faults():
            return self._images.provide(recipe, log, stop, refresh=refresh, keep=keep)

    def path(self, folder: Folder) -> str:
        return folder.inside

    def run(self, task: Task, log: Log, stop: Event) -> Ended:
        with engine_faults():
            return run_task(self._containers, self._machine, task, log, stop)

    @contextmanager
    def files(self, image: Image | None) -> Iterator[FileReader]:
        assert image
        with engine_faults(), image_files(self._containers, image, self._store) as reader:
            yield reader
