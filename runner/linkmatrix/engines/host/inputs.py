"""The files of this machine that a build with no container may depend on.

To learn which of them it really reads would take ptrace, which containers forbid and which breaks
sanitizers. So all that it is likely to reach counts, and a change to any of that builds it again.
"""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from threading import Lock

from linkmatrix.engines.host import mentions, stamps
from linkmatrix.engines.host.stamps import Depth, WatchedPath
from linkmatrix.store.store import Store, key_of

SYSTEM_TREES = (
    *("/usr/include", "/usr/lib/gcc", "/usr/lib/*-linux-*", "/usr/lib32", "/usr/lib64"),
    *("/usr/libexec", "/usr/local/include", "/usr/local/lib", "/usr/local/lib64"),
    *("/usr/local/libexec", "/usr/local/share"),
)
# The package manager's database stands for the rest of what the distribution installed.
SYSTEM_FILES = (
    *("/usr/lib", "/etc/ld.so.cache", "/lib/apk/db/installed", "/var/lib/dpkg/status"),
    *("/var/lib/rpm/Packages*", "/var/lib/rpm/rpmdb.sqlite"),
)
# Its programs name many files of the machine that are no tools, so they are not read.
_DISTRIBUTION = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/share/")
_PROGRAM_FOLDERS = ("bin", "sbin")
_CODE_FOLDERS = ("include", "lib", "lib32", "lib64", "libexec")


class HostInputs:
    """Each place is looked at once for a command, before any build that depends on it."""

    def __init__(self, search_path: str, store: Store) -> None:
        # A relative folder lies in the source.
        self._path_folders = [each for each in search_path.split(":") if each.startswith("/")]
        self._store = store
        self._lock = Lock()
        self._stamp_of_real = cache(stamps.stamp_of)
        self._stamp = cache(self._stamp_behind_links)
        self._pointers_in = cache(stamps.pointers_in)
        self._reached_from = cache(self._reach)

    def of(self, script: str, env: Mapping[str, str], source: Path | None) -> dict[str, str]:
        """A stamp for each place, by its depth and path."""
        with self._lock:
            words = mentions.words_in(script, env)
            programs = {self._on_path[word] for word in words if word in self._on_path}
            named = self._in_source(source) | mentions.in_job(script, env) | programs
            places = self._common | self._reached_from(named)
            found = {f"{place.depth} {place.path}": self._stamp(place) for place in places}
        return {name: stamp for name, stamp in found.items() if stamp}

    def _stamp_behind_links(self, place: WatchedPath) -> str:
        return self._stamp_of_real(WatchedPath(os.path.realpath(place.path), place.depth))

    @cached_property
    def _on_path(self) -> dict[str, str]:
        """The program that each name finds."""
        found: dict[str, str] = {}
        for folder in self._path_folders:
            for item in stamps.listing(folder):
                if item.name not in found and os.access(item, os.X_OK) and item.is_file():
                    found[item.name] = item.path
        return found

    @cached_property
    def _common(self) -> set[WatchedPath]:
        search = _Search(self._store.root, "installed", self._pointers_in)
        search.places.update(WatchedPath(path, "installed") for path in _matching(SYSTEM_TREES))
        search.places.update(WatchedPath(path, "files") for path in _matching(SYSTEM_FILES))
        for folder in self._path_folders:
            search.add_programs(folder)
        for folder in _loaders_folders():
            if not os.path.realpath(folder).startswith(("/usr/lib/", "/usr/local/lib/")):
                search.add_mentioned(folder)
        return search.places

    def _reach(self, named: frozenset[str]) -> set[WatchedPath]:
        search = _Search(self._store.root, "tree", self._pointers_in)
        for path in named:
            search.add_mentioned(path)
        return search.places

    def _in_source(self, source: Path | None) -> frozenset[str]:
        if source is None:
            return frozenset()
        key = key_of(["paths in a source's text files", source.name])
        if (record := self._store.get_record(key)) is None:
            record = {"paths": sorted(mentions.in_source(source))}
            self._store.put_record(key, record)
        return frozenset(record["paths"])


def changed_files(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """What differs between two answers of `HostInputs.of`, the second of which is of now."""
    changed = set()
    for name in old.keys() | new.keys():
        depth, _, path = name.partition(" ")
        if name not in old or name not in new:
            changed.add(path)
        elif old[name] != new[name]:
            place = next(WatchedPath(path, each) for each in stamps.DEPTHS if each == depth)
            changed.update(stamps.changed_since(place, old[name]))
    return sorted(changed)


class _Search:
    """Gathers places, from each program on to those that it leads to."""

    def __init__(
        self, store_root: Path, depth: Depth, pointers_in: Callable[[WatchedPath], list[str]]
    ) -> None:
        self._pointers_in = pointers_in
        self.places: set[WatchedPath] = set()
        self._store_root = store_root
        self._depth = depth  # of an installation's folders
        self._tried: set[str] = set()
        self._prefixes: set[Path] = set()

    def add_mentioned(self, path: str) -> None:
        """All of a folder counts if the job leads to it. If only PATH does, its tools count."""
        if path in self._tried:
            return
        self._tried.add(path)
        if not (usable := self._usable(path)):
            return
        if not usable.is_dir():
            self._add(WatchedPath(str(usable), "files"))
            # The machine's settings name every home folder and mount point.
            if not path.startswith("/etc/") or stamps.is_program(usable.name, usable.stat()):
                self._follow(usable)
            if usable.is_symlink() and usable.parent.name in _PROGRAM_FOLDERS:  # as in a venv
                self._add_installation(usable.parent.resolve().parent)
        elif usable.name in _CODE_FOLDERS or usable.parent.name == "include":
            self._add(WatchedPath(str(usable), self._depth))
        else:
            self.add_programs(str(usable))
            self._add_installation(usable)
            if self._depth == "tree":
                self._add(WatchedPath(str(usable), "tree"))
            # Where pyenv, rbenv and their like keep what their shims run.
            for folder in usable.glob("versions/*/bin"):
                self._add(WatchedPath(str(folder), "programs"))

    def add_programs(self, folder: str) -> None:
        if not self._add(WatchedPath(folder, "programs")):
            return
        real = Path(os.path.realpath(folder))
        if real.name in _PROGRAM_FOLDERS:
            self._add_installation(real.parent)
        if folder != str(real):
            self.add_programs(str(real))
            return
        is_distributions = f"{real}/".startswith(_DISTRIBUTION)
        for item in stamps.listing(folder):
            if item.is_symlink() or not is_distributions:
                with suppress(OSError):
                    if stamps.is_program(item.name, item.stat()):
                        self._follow(Path(item))

    def _follow(self, program: Path) -> None:
        real = Path(os.path.realpath(program))
        if real.parent.name in _PROGRAM_FOLDERS:
            self._add_installation(real.parent.parent)
        if not str(real).startswith(_DISTRIBUTION):
            for path in mentions.in_file(program, real):
                self.add_mentioned(path)

    def _add_installation(self, prefix: Path) -> None:
        """A tool's helpers, headers and libraries lie beside its `bin`."""
        if str(prefix) in ("/", "/usr") or prefix in self._prefixes:
            return
        self._prefixes.add(prefix)
        if self._depth == "installed" and str(prefix).startswith(_DISTRIBUTION):
            return
        for name in (*_CODE_FOLDERS, "share", "nvvm"):  # nvcc keeps its compiler in nvvm
            if (prefix.name, name) != (".local", "share"):  # the desktop's own data
                self._add(WatchedPath(f"{prefix}/{name}", self._depth))
        self.add_programs(f"{prefix}/bin")
        # A makefile may run any program on PATH, and `pip install -e` leaves its code elsewhere.
        for pointer in prefix.glob("lib/python*/site-packages/__editable__*"):
            for path in mentions.in_file(pointer, pointer):
                if usable := self._usable(path):
                    self._add(WatchedPath(str(usable), "modules"))

    def _add(self, place: WatchedPath) -> bool:
        """Gives whether it is new."""
        is_new = place not in self.places
        self.places.add(place)
        if is_new and place.depth == "tree":
            for pointer in self._pointers_in(place):
                self._follow(Path(pointer))
        return is_new

    def _usable(self, path: str) -> Path | None:
        if stamps.is_volatile(path) or not os.path.exists(path):  # noqa: PTH110 - it never raises
            return None
        real = Path(path).resolve()
        if stamps.is_general(str(real)) or stamps.is_volatile(str(real)):
            return None
        if real.is_relative_to(self._store_root) or not (real.is_file() or real.is_dir()):
            return None
        # The last link stays, since a wrapper may look beside it and it may be pointed elsewhere.
        return real if ".." in Path(path).parts else Path(path)


def _matching(patterns: Iterable[str]) -> Iterator[str]:
    for pattern in patterns:
        yield from map(str, Path("/").glob(pattern.lstrip("/")))


def _loaders_folders() -> Iterator[str]:
    for file in _matching(["/etc/ld.so.conf", "/etc/ld.so.conf.d/*.conf"]):
        with suppress(OSError):
            yield from re.findall(r"^/\S+", os.fsdecode(Path(file).read_bytes()), re.MULTILINE)
