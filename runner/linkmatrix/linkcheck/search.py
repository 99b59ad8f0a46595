"""The GNU loader's search for one library: which paths it tries, in which order."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from linkmatrix.linkcheck.bundles import JAVA_SUFFIXES
from linkmatrix.linkcheck.facts import Binary
from linkmatrix.linkcheck.inventory import Inventory
from linkmatrix.linkcheck.process import Folder, Loaded
from linkmatrix.linkcheck.root import is_within
from linkmatrix.linkcheck.system import System, read_system

TOKEN = re.compile(r"\$(?:(ORIGIN|LIB|PLATFORM)\b|\{(ORIGIN|LIB|PLATFORM)\})", re.ASCII)


class Attempt(NamedTuple):
    path: str
    reason: str
    route: Literal["own", "launcher", "system", "java"]


class Outcome(NamedTuple):
    hit: tuple[Binary, str, Attempt] | None  # with the real path
    searched: tuple[str, ...]
    notes: tuple[str, ...]
    fatal: bool = False  # the loader gave up at a broken file


class Search:
    def __init__(
        self, inventory: Inventory, library_path: Sequence[str], build_folders: Sequence[str]
    ) -> None:
        self.inventory = inventory
        self._build_folders = build_folders
        self._launcher = [self._folder(path, "library_path", None, path) for path in library_path]
        self._systems: dict[tuple[str, str | None], System] = {}
        self._run_paths: dict[Loaded, list[Folder]] = {}

    def find(self, name: str, by: Loaded) -> Outcome:
        inventory = self.inventory
        searched: dict[str, None] = {}
        notes: dict[str, None] = {}
        for attempt in self._attempts(name, by):
            if not attempt.path.startswith("/"):
                notes[f"{attempt.path} depends on the working directory"] = None
                continue
            if attempt.route != "java":
                searched[inventory.name(posixpath.normpath(attempt.path + "/.."))] = None
            found = inventory.root.locate(attempt.path)
            if found is None:
                continue
            content = inventory.read(found) if found.local.is_file() else None
            shown = inventory.name(found.real)
            if isinstance(content, Binary) and content.is_linked:
                if content.machine != by.binary.machine:
                    notes[f"{shown} is for {content.machine}, not {by.binary.machine}"] = None
                    continue
                if content.kind == "library" or name == by.binary.interpreter:
                    return Outcome((content, found.real, attempt), (*searched,), (*notes,))
            why = content if isinstance(content, str) else "it is no shared library"
            return Outcome(None, (*searched,), (*notes, f"it stops at {shown}: {why}"), fatal=True)
        return Outcome(None, (*searched,), (*notes,))

    def run_path(self, owner: Loaded) -> list[Folder]:
        """A RUNPATH, even an empty one, switches the same file's RPATH off."""
        if owner not in self._run_paths:
            source = "RUNPATH" if owner.binary.runpath else "RPATH"
            self._run_paths[owner] = [
                self._folder(entry, source, owner, self._expand(entry, owner))
                for entry in dict.fromkeys(owner.binary.runpath or owner.binary.rpath)
            ]
        return self._run_paths[owner]

    def launcher_path(self) -> list[Folder]:
        return self._launcher

    def _attempts(self, name: str, by: Loaded) -> Iterator[Attempt]:
        if name == by.binary.interpreter:
            yield Attempt(name, "the interpreter", "system")
            return
        system = self._system(by)
        if name == posixpath.basename(system.loader):  # it is in every process, under any program
            yield Attempt(system.loader, "the interpreter", "system")
        name = self._expand(name, by)
        if "/" in name:
            yield Attempt(name, "named by its path", "own")
            return
        for folder in self._folders(by):
            path = posixpath.join(folder.path or ".", name)
            if folder.owner:
                yield Attempt(path, f"{folder.source} of {folder.owner.binary.file}", "own")
            else:
                yield Attempt(path, folder.source, "launcher")
        barred = system.folders if by.binary.no_default_folders else ()
        cached = system.cache.get(name)
        if cached and not any(is_within(cached, folder) for folder in barred):
            yield Attempt(cached, "ld.so.cache", "system")
        for default in () if barred else system.folders:
            yield Attempt(f"{default}/{name}", "default folder", "system")
        if by.real.rpartition("!/")[0].lower().endswith(JAVA_SUFFIXES):
            yield Attempt(f"{by.origin}/{name}", "the same jar, if Java loads it first", "java")

    def _folders(self, by: Loaded) -> Iterator[Folder]:
        """RPATH is inherited from all that led here, unless the file in need has a RUNPATH."""
        ancestor = None if by.binary.runpath else by
        while ancestor:
            if not ancestor.binary.runpath:
                yield from self.run_path(ancestor)
            ancestor = ancestor.parent
        yield from self._launcher
        if by.binary.runpath:
            yield from self.run_path(by)

    def _system(self, loaded: Loaded) -> System:
        while loaded.parent:
            loaded = loaded.parent
        key = (loaded.binary.machine, loaded.binary.interpreter)
        if key not in self._systems:
            self._systems[key] = read_system(self.inventory.root, *key)
        return self._systems[key]

    def _expand(self, entry: str, owner: Loaded) -> str:
        def value(token: re.Match[str]) -> str:
            name = token[1] or token[2]
            if name == "LIB":
                return self._system(owner).lib
            return owner.origin if name == "ORIGIN" else owner.binary.machine

        return TOKEN.sub(value, entry)

    def _folder(self, entry: str, source: str, owner: Loaded | None, path: str) -> Folder:
        plain = posixpath.normpath(entry)
        in_build = any(is_within(plain, folder) for folder in self._build_folders)
        return Folder(entry, source, owner, path, self._holds_stubs(path), in_build)

    def _holds_stubs(self, path: str) -> bool:
        """A `stubs` folder that this root lacks may well be there on a machine with a toolkit."""
        root = self.inventory.root
        if not path.startswith("/"):
            return False
        named = posixpath.basename(posixpath.normpath(path)) == "stubs"
        if named and ("cuda" in path.lower() or root.locate(path) is None):
            return True
        for name in ("libcuda.so", "libcuda.so.1"):
            if found := root.file(f"{path}/{name}"):
                driver = self.inventory.read(found)
                is_stub = isinstance(driver, Binary) and driver.stub_driver
                if named or is_stub or "/stubs/" in found.real:
                    return True
        return False
