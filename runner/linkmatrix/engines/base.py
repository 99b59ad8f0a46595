"""What the executor asks of an engine."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal, Protocol

from linkmatrix.engines.log import Log
from linkmatrix.errors import InfrastructureError
from linkmatrix.images.model import FileReader, Image, Recipe

KILLED = 137  # the exit status after SIGKILL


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
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # more variables
    timeout: float | None = None
    network: bool = False
    cpus: float | None = None
    memory: int | None = None
    gpus: tuple[str, ...] = ()  # UUIDs, or "all"
    devices: tuple[str, ...] = ()  # device files of network adapters; they bring locked memory
    name: str | None = None  # of its job; a probe has none
    alone: bool = False  # a measurement, which must not share its machine
    nodes: int | None = None
    ranks: int | None = None
    hostname: str | None = None
    launcher: tuple[str, ...] = ()  # the words of a program that is to start the script
    interactive: bool = False  # it has this process's standard input and output, and no log

    @property
    def is_probe(self) -> bool:
        """All that a probe's log holds is read as its answer, so an engine adds no notes to it."""
        return self.name is None

    @property
    def mounts(self) -> tuple[Mount, ...]:
        return (self.workdir, *self.folders)

    @property
    def command(self) -> list[str]:
        # One stream keeps the lines of the log in order. Line numbers stay the script's own.
        script = "exec 2>&1; " + self.script
        return [*self.launcher, "bash", "-euo", "pipefail", "-c", script, "run"]


@dataclass(frozen=True)
class Exit:
    status: int
    timed_out: bool = False
    out_of_memory: bool = False


@dataclass(frozen=True)
class Tool:
    """A program that an engine's users want on the machine that starts the run."""

    name: str
    use: str
    package: str
    is_usable: Callable[[], bool] | None = None  # where it takes more than to be on PATH


@dataclass(frozen=True)
class Advice:
    """What `doctor` tells the owner of a host to do about each lack."""

    no_engine: str
    no_gpu: str
    broken_gpu: str  # the host has one, but no job can be given it
    tools: tuple[Tool, ...] = ()


class Engine(Protocol):
    """An engine inherits from this, and with it the methods that have a body."""

    name: str
    advice: Advice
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
        return {}

    def withhold(self, variables: Collection[str]) -> None:
        """Keeps these of the caller's from any service that would record them."""
        return

    def cores(self) -> int:
        return len(os.sched_getaffinity(0))

    def image(self, recipe: Recipe, log: Log, stop: Event, *, refresh: bool, keep: bool) -> Image:
        """Finds or makes the image. With `keep`, the store holds a copy too."""

    def export(self, image: Image) -> Iterable[bytes]:
        """The archive of an image that it made. An engine that makes none reads the store's."""
        return ()

    def path(self, mount: Mount) -> str:
        """Where a task sees the mount."""
        return mount.inside

    def run(self, task: Task, log: Log, stop: Event) -> Exit:
        """Runs the task to its end, and leaves nothing of it running."""

    def files(self, image: Image | None) -> AbstractContextManager[FileReader]:
        """Gives a local stand-in for any entry of the image's file system."""

    def clear(self, unused_seconds: float, *, dry_run: bool) -> int | None:
        """Connects, removes what the store left there and has not used lately, and counts it."""
        return None  # this engine keeps nothing outside the store
