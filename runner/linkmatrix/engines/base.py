"""What the executor asks of an engine."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal, Protocol

from linkmatrix.engines.log import Log
from linkmatrix.errors import InfrastructureError
from linkmatrix.images.model import FileReader, Image, Recipe


class DeviceUnavailable(InfrastructureError):
    """The engine has no such device to give."""


class HostLost(InfrastructureError):
    """The engine stopped answering. Its host takes no more jobs, and this one goes elsewhere."""


class Preempted(InfrastructureError):
    """The cluster took the job's node away. The job may be tried again, on the same host too."""


@dataclass(frozen=True)
class Mount:
    """A local folder that a task sees. What it writes to a `private` one may be lost."""

    local: Path
    inside: str  # where it lies in a container
    access: Literal["read", "private", "write"]
    digest: str | None = None  # of what it holds at the start, so that it need travel only once
    lasting: str | None = None  # the name of the store's cache that it is
    throwaway: bool = False  # a cache that ends with the run
    seed: str | None = None  # the lasting cache that a throwaway one starts as


@dataclass(frozen=True)
class Task:
    script: str
    image: Image | None
    workdir: Mount
    folders: tuple[Mount, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None
    network: bool = False
    cpus: float | None = None
    memory: int | None = None
    gpus: tuple[str, ...] = ()  # UUIDs, or "all"
    devices: tuple[str, ...] = ()  # device files of network adapters; they bring locked memory
    name: str = "probe"
    alone: bool = False  # a measurement, which must not share its machine
    nodes: int | None = None
    ranks: int | None = None
    hostname: str | None = None
    interactive: bool = False  # it has this process's standard input and output, and no log

    @property
    def command(self) -> list[str]:
        # One stream keeps the lines of the log in order. Line numbers stay the script's own.
        return ["bash", "-euo", "pipefail", "-c", "exec 2>&1; " + self.script, "run"]


@dataclass(frozen=True)
class Exit:
    status: int
    timed_out: bool = False
    out_of_memory: bool = False


class Engine(Protocol):
    name: str
    has_images: bool
    makes_images: bool
    allocates: bool  # it hands out nodes and GPUs itself, as Slurm does

    def connect(self) -> AbstractContextManager[None]:
        """Makes the other methods usable, and cleans up after them."""

    def describe(self) -> str: ...

    def identity(self) -> Mapping[str, object]:
        """What the engine adds to every key."""

    def host_files(
        self, script: str, env: Mapping[str, str], source: Path | None
    ) -> Mapping[str, str]:
        """Stamps of the machine's own files that such a task may read: none, in a container."""

    def cores(self) -> int: ...

    def image(self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool) -> Image:
        """Finds or makes the image. With `keep`, the store holds a copy too."""

    def path(self, folder: Mount) -> str:
        """Where a task sees the folder."""

    def run(self, task: Task, log: Log, stop: Event) -> Exit:
        """Runs the task to its end, and leaves nothing of it running."""

    def files(self, image: Image | None) -> AbstractContextManager[FileReader]:
        """Gives a local stand-in for any entry of the image's file system."""
