"""The Docker engine: local, remote, or Podman's socket."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Event

from linkmatrix.engines.base import Advice, Engine, Exit, Task, Tool
from linkmatrix.engines.docker import buildx
from linkmatrix.engines.docker.client import connected
from linkmatrix.engines.docker.container import Containers, Tasks
from linkmatrix.engines.docker.images import Images, image_files
from linkmatrix.engines.docker.mounts import Mounter
from linkmatrix.engines.docker.resources import inspect_machine
from linkmatrix.engines.docker.volumes import RemoteCache
from linkmatrix.engines.log import Log
from linkmatrix.images.model import FileReader, Image, Recipe
from linkmatrix.site import debian
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.store.store import Store

ADVICE = Advice(
    no_engine="install and start Docker (Debian: docker.io) and join the group docker, "
    "set DOCKER_HOST to an engine or to Podman's socket, or use --engine host",
    no_gpu="use a host with an NVIDIA GPU, its driver and the NVIDIA Container Toolkit",
    broken_gpu="make nvidia-smi work on the host; install the NVIDIA Container Toolkit and restart "
    "the engine, or for CDI (Podman 5.4, Docker 25) run `nvidia-ctk cdi generate`",
    tools=(
        Tool(
            "mmdebstrap",
            "makes `debian:` images with no registry",
            "mmdebstrap and fakeroot",
            debian.available,
        ),
        buildx.TOOL,
    ),
)
NO_ENGINE_BY_SCHEME = {
    "unix": "start the engine that listens there, and see that you may write to its socket",
    "ssh": "make `ssh MACHINE docker version` work with no question asked: add your key to an "
    "agent, the machine to known_hosts, and your user there to the group docker",
    "tcp": "start the engine with --tlsverify, for a certificate that names this address, and "
    "give `tls` the folder of ca.pem, cert.pem and key.pem",
}


class DockerEngine(Engine):
    name = "docker"
    has_images = makes_images = True
    allocates = False

    def __init__(self, host: HostEntry, store: Store) -> None:
        self._host, self._store = host, store
        self.advice = ADVICE
        if host.address:
            scheme = host.address.partition(":")[0]
            self.advice = replace(ADVICE, no_engine=NO_ENGINE_BY_SCHEME[scheme])

    @contextmanager
    def connect(self) -> Iterator[None]:
        with connected(self._host) as clients:
            self._clients = clients
            with clients.faults():
                self._machine = inspect_machine(clients.api)
            self._images = Images(clients, self._machine, self._store)
            self._containers = Containers(clients, self._store)
            self._tasks = Tasks(self._containers, self._machine)
            self._remote_cache = RemoteCache(self._containers, self._store)
            self._mounter = Mounter(self._tasks, self._remote_cache, self._store)
            with self._containers.owned():
                try:
                    yield
                finally:
                    clients.connection.hurry()

    def describe(self) -> str:
        return f"{self._machine.product} {self._machine.version} ({self._machine.cpu})"

    def identity(self) -> Mapping[str, object]:
        return {"engine": self.name, "cpu": self._machine.cpu}

    def cores(self) -> int:
        return self._machine.cores

    def image(self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool) -> Image:
        with self._clients.faults(stop):
            if recipe.base:  # the host that made it may have been lost since
                recipe = replace(recipe, base=self._remote_cache.image(recipe.base, stop))
            return self._images.provide(recipe, log, stop, refresh=refresh, keep=keep)

    def export(self, image: Image) -> Iterator[bytes]:
        with self._clients.faults():
            yield from self._clients.api.get_image(image.id)

    def run(self, task: Task, log: Log, stop: Event) -> Exit:
        assert task.image
        with self._clients.faults(stop):
            task = replace(task, image=self._remote_cache.image(task.image, stop))
            return self._tasks.run(task, self._mounter.layout(task, stop), log, stop)

    @contextmanager
    def files(self, image: Image | None) -> Iterator[FileReader]:
        assert image

        def here() -> Image:
            return self._remote_cache.image(image, self._clients.connection.stop)

        with image_files(self._containers, image.digest, here, self._store) as reader:

            def entry(path: str) -> Path | None:
                # At once: the library's faults are OSErrors, which a check would blame on the file.
                with self._clients.faults():
                    return reader(path)

            yield entry

    def clear(self, unused_seconds: float, *, dry_run: bool) -> int:
        with self.connect(), self._clients.faults():
            return self._remote_cache.clear(unused_seconds, dry_run=dry_run)
