"""Turns paths and a policy into processes: all that `check` and `inspect` have in common."""

import os
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from linkmatrix.errors import InputError
from linkmatrix.linkcheck.binary.model import Binary
from linkmatrix.linkcheck.loader.inventory import Inventory
from linkmatrix.linkcheck.loader.load import Loader
from linkmatrix.linkcheck.loader.process import Need, Process
from linkmatrix.linkcheck.loader.search import Search
from linkmatrix.linkcheck.loader.sysroot import Sysroot, directory_root
from linkmatrix.linkcheck.policy import Policy
from linkmatrix.linkcheck.selection import select
from linkmatrix.results.model import Finding, Severity
from linkmatrix.user_input import words

BUILD_VARIABLE = re.compile(r"\$(?:OUT_(\w+)|\{OUT_(\w+)\})")

# Where this machine's files appear in a sysroot. $ORIGIN reaches them, and no other search.
OUTSIDE = "/.outside-the-root"


@dataclass(frozen=True)
class Scope:
    """Where a check takes place. Every path is a path in the sysroot."""

    paths: Sequence[str]
    sysroot: Sysroot
    labels: Mapping[str, str] = field(default_factory=dict)  # path: its name in messages
    builds: Mapping[str, str] = field(default_factory=dict)
    build_folders: Sequence[str] = ()
    other_bases: Sequence[str] = ()  # tried for a relative path that no checked folder holds


class Survey:
    def __init__(self, scope: Scope, policy: Policy, scratch: Path) -> None:
        self._scope, self._policy = scope, policy
        self._inventory = Inventory(scope.sysroot, scratch, _labels(scope))
        self.selection = select(self._inventory, scope.paths, policy.files, scope.builds.values())
        self.findings = list(self.selection.findings)
        self.processes: list[Process] = []
        # The same on newer processors, by glibc-hwcaps level, where they load other libraries.
        self.variants: list[tuple[str, Process]] = []
        for base in dict.fromkeys(subject.base for subject in self.selection.subjects.values()):
            loader = self._loader(base)
            self.processes += self._processes(loader, base)
            for level in loader.search.levels_met:  # grows as it goes
                newer = self._processes(replace(loader, level=level), base)
                self.variants += [(level, process) for process in newer]

    def _processes(self, loader: Loader, base: str) -> Iterator[Process]:
        hosts = list(self._hosts(loader, base))
        for binary, subject in self.selection.subjects.items():
            if subject.base != base:
                continue
            if hosts and binary.kind == "library":
                yield from (loader.start(binary, subject.path, host) for host in hosts)
            else:
                yield loader.start(binary, subject.path)

    def _loader(self, base: str) -> Loader:
        policy, sysroot = self._policy, self._inventory.sysroot
        entries = self._split(policy.library_path, base)
        library_path = [self._place(entry, base) for entry in entries]
        for entry, path in zip(entries, library_path, strict=True):
            if sysroot.locate(path) is None:
                self._note("no-match", "warning", entry, f"`library_path: {entry}` does not exist.")
        origins = {}
        for glob, origin in policy.resolves_from.items():
            found = sysroot.locate(self._scope.builds.get(origin) or self._place(origin, base))
            if found and found.is_folder:
                origins[glob] = found.real
            else:
                builds = ", ".join(self._scope.builds) or "none"
                message = f"`{glob}: {origin}` names no folder and no build (builds: {builds})."
                self._note("resolves-from", "error", origin, message)
        search = Search(self._inventory, library_path, self._scope.build_folders)
        return Loader(search, policy.provided, self.selection.subjects.keys(), origins)

    def _hosts(self, loader: Loader, base: str) -> Iterator[Process]:
        for entry in self._split(self._policy.loaded_by, base):
            path = self._place(entry, base)
            file = self._inventory.sysroot.file(path)
            content = self._inventory.read(file) if file else "there is no such file"
            if isinstance(content, Binary) and content.is_linked:
                yield loader.start(content, path)
            else:
                why = content if isinstance(content, str) else "it is no ELF program or library"
                message = (
                    f"`loaded_by: {entry}` cannot load anything: {why}. Name the real program."
                )
                self._note("loaded-by", "error", entry, message)

    def _split(self, entries: Sequence[str], base: str) -> list[str]:
        """A path may hold spaces, commas and colons: an entry is a list only if it is no path."""
        paths: list[str] = []
        for entry in entries:
            parts = words(entry.replace(":", " "))
            if len(parts) > 1 and not self._inventory.sysroot.locate(self._place(entry, base)):
                paths += map(os.path.expanduser, parts)
            else:
                paths.append(entry)
        return paths

    def _place(self, entry: str, base: str) -> str:
        """The path in the sysroot that a path of the policy means."""
        if variable := BUILD_VARIABLE.match(entry):
            builds = self._scope.builds
            known = {re.sub(r"\W", "_", name).upper(): builds[name] for name in builds}
            name = variable[1] or variable[2]
            if name not in known:
                choices = ", ".join(f"$OUT_{name}" for name in known) or "none"
                raise InputError(f"{entry}: $OUT_{name} is no build of this check (has: {choices})")
            return known[name] + entry[variable.end() :]
        entry = re.sub(r"^\$OUT(/|$)", "./", entry)
        bases = [base, *self.selection.bases, *self._scope.other_bases]
        paths = [posixpath.join(folder, entry) for folder in bases]
        return next((path for path in paths if self._inventory.sysroot.locate(path)), paths[0])

    def _note(self, rule: str, severity: Severity, file: str, message: str) -> None:
        self.findings.append(Finding(rule, severity, file, message))


def _labels(scope: Scope) -> dict[str, str]:
    """With no labels, the files of a lone folder go by their relative names."""
    labels = dict(scope.labels)
    for path in scope.paths:
        found = scope.sysroot.locate(path)
        if found and not scope.labels and len(scope.paths) == 1 and found.is_folder:
            labels[path] = ""
        if found and path in labels:
            labels.setdefault(found.real, labels[path])
    return labels


def local_scope(
    paths: Sequence[str], top: Path, other_bases: Sequence[Path], build_folders: Sequence[Path]
) -> Scope:
    if not top.is_dir():
        raise InputError(f"--root {top} is no folder")
    top = top.resolve()
    sysroot = directory_root(top).mounting({OUTSIDE: Path("/")})
    labels = {OUTSIDE: "/"}
    placed = []
    for typed in paths:
        path = _in_sysroot(typed, top, sysroot)
        placed.append(path)
        labels[path] = "" if os.path.normpath(typed) == "." else typed.rstrip("/") or "/"
        own = path.removeprefix(OUTSIDE)
        # An install tree may name its own prefix in a run path; that must hide no other file.
        if own != path and Path(own).is_dir() and sysroot.locate(own) is None:
            sysroot.mount(own, Path(own))
            labels[own] = labels[path]
    return Scope(
        list(dict.fromkeys(placed)),
        sysroot,
        labels,
        build_folders=[str(it) for f in build_folders for it in (f.absolute(), f.resolve())],
        other_bases=[_in_sysroot(str(folder), top, sysroot) for folder in other_bases],
    )


def _in_sysroot(typed: str, top: Path, sysroot: Sysroot) -> str:
    """A path into the sysroot's folder, else an absolute path of the sysroot, else a local one."""
    inside = _below(Path(typed).absolute(), top)
    for path in filter(None, (inside, typed)):
        if typed and path.startswith("/") and sysroot.locate(path):
            return str(Path(path))
    if not inside and os.path.exists(typed):  # noqa: PTH110 - Path.exists raises at a long name
        local = Path(typed)
        # The last link stays, since it decides a library's $ORIGIN.
        kept = local.resolve() if local.is_dir() else local.parent.resolve() / local.name
        return f"{OUTSIDE}{kept if sysroot.locate(f'{OUTSIDE}{kept}') else local.resolve()}"
    raise InputError(f"{typed or 'an empty path'}: no such file or folder")


def _below(path: Path, top: Path) -> str | None:
    """Once a path has entered the sysroot, its links are followed there, not on this machine."""
    for count in range(1, len(path.parts) + 1):
        head, rest = Path(os.path.realpath(Path(*path.parts[:count]))), path.parts[count:]
        if head.is_relative_to(top) and ".." not in rest:
            return str(Path("/", head.relative_to(top), *rest))
    return None


def describe(process: Process) -> dict[str, Any]:
    """A process as plain data: the JSON of `inspect`, and what users' pytest checks are given."""
    binary = process.binary
    devices = [part.device for part in binary.parts]
    return {
        "file": binary.file,
        "kind": binary.kind,
        "machine": binary.machine,
        "interpreter": binary.interpreter,
        "soname": binary.soname,
        "needed": list(binary.needed),
        "rpath": list(binary.rpath),
        "runpath": list(binary.runpath),
        "exec_stack": any(part.exec_stack for part in binary.parts),
        "cudart": binary.device.cudart,
        "device_code": sorted({name for device in devices for name in device.device_code}),
        "sycl_exports": sorted({name for device in devices for name in device.sycl_exports}),
        "sycl_imports": sorted({name for device in devices for name in device.sycl_imports}),
        "exports": sorted({symbol.name for symbol in binary.exports}),
        "imports": sorted({symbol.name for symbol in binary.imports}),
        "version_needs": sorted({need.version for need in binary.version_needs}),
        "libraries": [_library(need) for need in process.needs],
    }


def _library(need: Need) -> dict[str, Any]:
    by = need.by.binary.file
    file = need.found.binary.file if need.found else None
    return {"name": need.name, "needed_by": by, "file": file, "reason": reason(need)}


def reason(need: Need) -> str:
    """Why the name leads where it does."""
    if need.found:
        return need.found.reason if need.found.parent is need.by else "already loaded"
    return "provided" if need.provided else "; ".join(["not found", *need.notes])
