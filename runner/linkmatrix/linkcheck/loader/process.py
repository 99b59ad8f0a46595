"""A checked binary with all that the loader would put beside it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

from linkmatrix.linkcheck.binary.model import Binary
from linkmatrix.linkcheck.policy import Provided


@dataclass(frozen=True, eq=False)
class Loaded:
    binary: Binary
    path: str  # in the sysroot, as the loader spells it
    real: str  # the same with no symlink
    origin: str  # what $ORIGIN means in it
    reason: str = ""  # why it was found there
    parent: Loaded | None = None  # what needed it first, or opened it
    system: bool = False  # found in the loader's cache or default folders, so not shipped
    checked: bool = False  # it is the subject of a process of its own, too

    @property
    def chain(self) -> str:
        """How it got into the process: `bin/app -> lib/liba.so -> /usr/lib/libb.so`."""
        files: list[str] = []
        link: Loaded | None = self
        while link:
            files.append(link.binary.file)
            link = link.parent
        return " -> ".join(reversed(files))


@dataclass(frozen=True, eq=False)
class Need:
    """One needed name of one binary, and what became of it."""

    name: str
    by: Loaded
    found: Loaded | None = None
    provided: Provided | None = None  # the target machine supplies it; then nothing is `found`
    searched: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()  # files of that name which were no use, and why
    by_java: bool = False  # found only in that it lies in the same jar

    @property
    def chain(self) -> str:
        return f"{self.by.chain} -> {self.name}"


@dataclass(frozen=True, eq=False)
class RunPathEntry:
    """One entry of a run path, or of the policy's `library_path` (which has no owner)."""

    text: str
    source: str  # RPATH, RUNPATH or library_path
    owner: Loaded | None
    path: str  # with $ORIGIN and the like replaced
    stubs: bool = False  # it is a folder of CUDA's stub driver
    in_build_folder: bool = False


@dataclass(frozen=True, eq=False)
class Process:
    subject: Loaded  # the checked file
    closure: tuple[Loaded, ...]  # the subject, then what it needs, directly or not
    needs: tuple[Need, ...] = ()  # of the closure
    host: Process | None = None  # the `loaded_by` program
    run_path: tuple[RunPathEntry, ...] = ()  # of the closure
    origins: Mapping[str, str] = field(default_factory=dict)  # `resolves_from`: glob to real folder
    drivers: tuple[Loaded, ...] = ()  # the libcuda that each CUDA runtime in it would open

    @property
    def binary(self) -> Binary:
        return self.subject.binary

    @property
    def loaded(self) -> tuple[Loaded, ...]:
        """All that is in the process, in the order in which symbols are looked up."""
        of_host = self.host.closure if self.host else ()
        return tuple(dict.fromkeys((*of_host, *self.closure)))

    @property
    def shipped(self) -> tuple[Loaded, ...]:
        """The subject, and the libraries that come with it and have no check of their own."""
        return (self.subject, *(it for it in self.closure[1:] if not (it.system or it.checked)))

    @property
    def all_needs(self) -> tuple[Need, ...]:
        of_host = self.host.needs if self.host else ()
        return tuple(dict.fromkeys((*of_host, *self.needs)))
