"""What the executor asks of an engine."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal, Protocol

from linkmatrix.engines.log import Log
from linkmatrix.errors import InfrastructureError

FileReader = Callable[[str], Path | None]
# By where they are installed, then by name: the version, a space, and a hash.
Packages = Mapping[str, Mapping[str, str]]


class DeviceUnavailable(InfrastructureError):
    """The engine has no such device to give."""


class HostLost(InfrastructureError):
    """The engine stopped answering. Its host takes no more jobs, and this one goes elsewhere."""


class Preempted(InfrastructureError):
    """The cluster took the job's node away. The job may be tried again, on the same host too."""


class ImageFailed(Exception):
    """A step of a Dockerfile failed."""


@dataclass(frozen=True)
class Image:
    id: str  # the engine's name for it
    digest: str  # of its layers and run-time configuration
    cached: bool = True
    archive: Path | None = None  # its copy in the store, from which another engine takes it
    tags: tuple[str, ...] = field(default=(), compare=False)  # under which recipes find it
    registry_digest: str | None = field(default=None, compare=False)
    references: Mapping[str, "Image"] = field(default_factory=dict, compare=False)  # by FROM
    packages: Packages | None = field(default=None, compare=False)  # with `list_packages`


@dataclass(frozen=True)
class Pins:
    """What a lock says that an image is made of."""

    packages: Packages = field(default_factory=dict)
    registry_digest: str | None = None
    content: str | None = None  # the digest of an image that is pulled


@dataclass(frozen=True)
class Recipe:
    """How an image is made: from exactly one of `debian`, `ref` and `context`."""

    name: str
    debian: str | None = None
    ref: str | None = None
    context: Path | None = None
    context_digest: str | None = None
    base: Image | None = None
    args: Mapping[str, str] = field(default_factory=dict)
    make: bool = True  # if not, an image that is not there is an `ImageFailed`
    pins: Pins | None = None
    references: Mapping[str, Image] = field(default_factory=dict)  # in place of what FROM names
    list_packages: bool = False


@dataclass(frozen=True)
class Folder:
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
    workdir: Folder
    folders: tuple[Folder, ...] = ()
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
class Ended:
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

    def path(self, folder: Folder) -> str:
        """Where a task sees the folder."""

    def run(self, task: Task, log: Log, stop: Event) -> Ended:
        """Runs the task to its end, and leaves nothing of it running."""

    def files(self, image: Image | None) -> AbstractContextManager[FileReader]:
        """Gives a local stand-in for any entry of the image's file system."""
