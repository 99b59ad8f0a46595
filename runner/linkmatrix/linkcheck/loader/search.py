"""The GNU loader's search for one library: which paths it tries, in which order."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from linkmatrix.linkcheck.binary.device import DRIVER
from linkmatrix.linkcheck.binary.filetype import JAVA_SUFFIXES
from linkmatrix.linkcheck.binary.model import Binary
from linkmatrix.linkcheck.loader.inventory import Inventory
from linkmatrix.linkcheck.loader.ld_cache import LEVELS, LdConfig, read_ld_config
from linkmatrix.linkcheck.loader.process import Loaded, RunPathEntry
from linkmatrix.linkcheck.loader.sysroot import Sysroot, is_within

BUILD_MARKS = ("CMakeCache.txt", "config.status", "build.ninja")

TOKEN = re.compile(r"\$(?:(ORIGIN|LIB|PLATFORM)\b|\{(ORIGIN|LIB|PLATFORM)\})", re.ASCII)


class Attempt(NamedTuple):
    path: str
    reason: str
    route: Literal["own", "launcher", "system", "java"]
    level: str = ""  # of the processors that alone try it


class Hit(NamedTuple):
    binary: Binary
    real: str
    attempt: Attempt


class Outcome(NamedTuple):
    hit: Hit | None
    searched: tuple[str, ...]
    notes: tuple[str, ...]
    fatal: bool = False  # the loader gave up at a broken file


class Search:
    def __init__(
        self, inventory: Inventory, library_path: Sequence[str], build_folders: Sequence[str]
    ) -> None:
        self.inventory = inventory
        self._build_folders = build_folders
        self.launcher_path = [self._entry(it, "library_path", None, it) for it in library_path]
        self._ld_configs: dict[tuple[str, str | None], LdConfig] = {}
        self._run_paths: dict[Loaded, list[RunPathEntry]] = {}
        self._has_variants: dict[str, bool] = {}
        self.levels_met: list[str] = []  # those for which some search would have ended otherwise

    def find(self, name: str, by: Loaded, level: str = "") -> Outcome:
        """The search on a processor of that glibc-hwcaps level, by default on the oldest."""
        inventory = self.inventory
        levels = LEVELS.get(by.binary.machine, ())
        usable = ("", *levels[levels.index(level) :]) if level in levels else ("",)
        searched: dict[str, None] = {}
        notes: dict[str, None] = {}
        for attempt in self._attempts(name, by):
            if attempt.level not in usable:
                if attempt.level not in self.levels_met and inventory.sysroot.locate(attempt.path):
                    self.levels_met.append(attempt.level)
                continue
            if not attempt.path.startswith("/"):
                notes[f"{attempt.path} depends on the working directory"] = None
                continue
            if attempt.route != "java":
                searched[inventory.name(posixpath.normpath(attempt.path + "/.."))] = None
            found = inventory.sysroot.locate(attempt.path)
            if found is None:
                continue
            content = inventory.read(found) if found.is_file else None
            shown = inventory.name(found.real)
            if isinstance(content, Binary) and content.is_linked:
                if content.machine != by.binary.machine:
                    notes[f"{shown} is for {content.machine}, not {by.binary.machine}"] = None
                    continue
                if content.kind == "library" or name == by.binary.interpreter:
                    return Outcome(Hit(content, found.real, attempt), (*searched,), (*notes,))
            why = content if isinstance(content, str) else "it is no shared library"
            return Outcome(None, (*searched,), (*notes, f"it stops at {shown}: {why}"), fatal=True)
        return Outcome(None, (*searched,), (*notes,))

    def run_path(self, owner: Loaded) -> list[RunPathEntry]:
        """A RUNPATH, even an empty one, switches the same file's RPATH off."""
        if owner not in self._run_paths:
            source = "RUNPATH" if owner.binary.runpath else "RPATH"
            self._run_paths[owner] = [
                self._entry(entry, source, owner, self._expand(entry, owner))
                for entry in dict.fromkeys(owner.binary.runpath or owner.binary.rpath)
            ]
        return self._run_paths[owner]

    def _attempts(self, name: str, by: Loaded) -> Iterator[Attempt]:
        if name == by.binary.interpreter:
            yield Attempt(name, "the interpreter", "system")
            return
        config = self._ld_config(by)
        if name == posixpath.basename(config.loader):  # it is in every process, under any program
            yield Attempt(config.loader, "the interpreter", "system")
        name = self._expand(name, by)
        if "/" in name:
            yield Attempt(name, "named by its path", "own")
            return
        levels = LEVELS.get(by.binary.machine, ())
        for entry in self._entries(by):
            reason = entry.source + (f" of {entry.owner.binary.file}" if entry.owner else "")
            for path, level in self._in_folder(entry.path or ".", name, levels):
                yield Attempt(path, reason, "own" if entry.owner else "launcher", level)
        barred = config.folders if by.binary.no_default_folders else ()
        for level in (*levels, ""):
            cached = config.cache.get((level, name))
            if cached and not any(is_within(cached, folder) for folder in barred):
                yield Attempt(cached, "ld.so.cache", "system", level)
        if not barred:
            for folder in config.folders:
                for path, level in self._in_folder(folder, name, levels):
                    yield Attempt(path, "default folder", "system", level)
        if by.real.rpartition("!/")[0].lower().endswith(JAVA_SUFFIXES):
            yield Attempt(f"{by.origin}/{name}", "the same jar, if Java loads it first", "java")

    def _in_folder(self, folder: str, name: str, levels: Sequence[str]) -> list[tuple[str, str]]:
        variants = posixpath.join(folder, "glibc-hwcaps")
        if folder not in self._has_variants:
            self._has_variants[folder] = bool(self.inventory.sysroot.locate(variants))
        paths = [(f"{variants}/{it}/{name}", it) for it in levels if self._has_variants[folder]]
        return [*paths, (posixpath.join(folder, name), "")]

    def _entries(self, by: Loaded) -> Iterator[RunPathEntry]:
        """RPATH is inherited from all that led here, unless the file in need has a RUNPATH."""
        ancestor = None if by.binary.runpath else by
        while ancestor:
            if not ancestor.binary.runpath:
                yield from self.run_path(ancestor)
            ancestor = ancestor.parent
        yield from self.launcher_path
        if by.binary.runpath:
            yield from self.run_path(by)

    def _ld_config(self, loaded: Loaded) -> LdConfig:
        while loaded.parent:
            loaded = loaded.parent
        key = (loaded.binary.machine, loaded.binary.interpreter)
        if key not in self._ld_configs:
            self._ld_configs[key] = read_ld_config(self.inventory.sysroot, *key)
        return self._ld_configs[key]

    def _expand(self, entry: str, owner: Loaded) -> str:
        def value(token: re.Match[str]) -> str:
            name = token[1] or token[2]
            if name == "LIB":
                return self._ld_config(owner).lib
            return owner.origin if name == "ORIGIN" else owner.binary.machine

        return TOKEN.sub(value, entry)

    def _entry(self, entry: str, source: str, owner: Loaded | None, path: str) -> RunPathEntry:
        sysroot, stated = self.inventory.sysroot, self._build_folders
        in_build = owner is not None and _is_in_build_folder(sysroot, entry, owner.real, stated)
        return RunPathEntry(entry, source, owner, path, _has_stubs(self.inventory, path), in_build)


def _has_stubs(inventory: Inventory, path: str) -> bool:
    """A `stubs` folder that this sysroot lacks may well be there on a machine with a toolkit."""
    sysroot = inventory.sysroot
    if not path.startswith("/"):
        return False
    named = posixpath.basename(posixpath.normpath(path)) == "stubs"
    if named and ("cuda" in path.lower() or sysroot.locate(path) is None):
        return True
    for name in ("libcuda.so", DRIVER):
        if found := sysroot.file(f"{path}/{name}"):
            driver = inventory.read(found)
            is_stub = isinstance(driver, Binary) and driver.stub_driver
            if named or is_stub or "/stubs/" in found.real:
                return True
    return False


def _is_in_build_folder(sysroot: Sysroot, entry: str, owner: str, stated: Sequence[str]) -> bool:
    """With none stated, a build folder is known by its files, if the owner was taken out of it."""
    plain = posixpath.normpath(entry)
    if stated:
        return any(is_within(plain, folder) for folder in stated)
    found = sysroot.locate(plain) if plain.startswith("/") else None
    if found is None:
        return False
    above = map(str, (found.real, *PurePosixPath(found.real).parents))
    folders = [folder for folder in above if not is_within(owner, folder)]
    return any(sysroot.file(f"{folder}/{mark}") for folder in folders for mark in BUILD_MARKS)
