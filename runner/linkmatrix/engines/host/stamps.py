"""One stamp for all the files at a place of this machine. Any write to one of them changes it."""

import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Literal, get_args

from linkmatrix.store import layout
from linkmatrix.store.tree import stamp

MOST_FILES = 200_000

# These change all the time, and hold no tool.
_VOLATILE = ("/dev/", "/proc/", "/run/", "/sys/", "/var/cache/", "/var/lock/", "/var/log/")
# Whoever names one of these does not mean all that is in it.
_GENERAL = (
    *("/", "/boot", "/etc", "/home", "/lib", "/media", "/mnt", "/opt", "/root", "/srv", "/tmp"),
    *("/usr", "/usr/lib", "/usr/local", "/usr/share", "/var", "/var/lib", "/var/tmp"),
)
_POINTERS = (".pc", ".la", "Config.cmake", "-config.cmake", ".pth", ".egg-link", "_finder.py")
_PYTHON = re.compile(r"python\d[\d.]*t?")

Depth = Literal["programs", "files", "installed", "modules", "tree"]
DEPTHS: tuple[Depth, ...] = get_args(Depth)


@dataclass(frozen=True)
class WatchedPath:
    """A file, or a folder: its programs, the files that lie right in it, or all below it.

    `installed` is all below it too, but pip's records stand for the many files of a Python.
    `modules` is the Python code below it.
    """

    path: str
    depth: Depth


def is_volatile(path: str) -> bool:
    return f"{path}/".startswith(_VOLATILE)


def is_general(real_path: str) -> bool:
    return real_path in _GENERAL or real_path in _users_general_folders()


@cache
def _users_general_folders() -> set[str]:
    return {os.path.realpath(os.environ.get(name, "/")) for name in ("HOME", "TMPDIR")}


def stamp_of(place: WatchedPath) -> str:
    """A hash, and the time of the latest change. It is empty where there is no file."""
    lines, latest = [], 0
    for path, status in islice(_files(place), MOST_FILES + 1):
        lines.append(f"{path} {stamp(status)}")
        latest = max(latest, status.st_ctime_ns)
    if not lines:
        return ""
    if len(lines) > MOST_FILES:  # what cannot be compared counts as changed
        lines = [os.urandom(16).hex()]
    digest = hashlib.sha256(os.fsencode("\0".join(sorted(lines))))
    return f"{digest.hexdigest()[:32]} {latest}"


def pointers_in(place: WatchedPath) -> list[str]:
    """Its files whose purpose is to say where a package lies."""
    return [path for path, _ in islice(_files(place), MOST_FILES) if path.endswith(_POINTERS)]


def changed_since(place: WatchedPath, old_stamp: str) -> list[str]:
    """The files that are newer than all that the stamp saw. A removal leaves none to name."""
    latest = int(old_stamp.split()[1])
    files = list(islice(_files(place), MOST_FILES + 1))
    if len(files) > MOST_FILES:
        return [f"{place.path}, which has too many files to compare"]
    newer = [path for path, status in files if _changed_at(path, status) > latest]
    return sorted(newer) or [place.path]


def _changed_at(path: str, status: os.stat_result) -> int:
    with suppress(OSError):
        return max(status.st_ctime_ns, os.lstat(path).st_ctime_ns)
    return status.st_ctime_ns


def _files(place: WatchedPath) -> Iterator[tuple[str, os.stat_result]]:
    """Follows links."""
    with suppress(OSError):
        if stat.S_ISREG((status := Path(place.path).stat()).st_mode):
            yield place.path, status
    todo, seen = [place.path], {os.path.realpath(place.path)}
    while todo:
        for item in listing(todo.pop()):
            try:
                status = item.stat()
            except OSError:
                continue
            if stat.S_ISREG(status.st_mode):
                if place.depth == "modules" and not item.name.endswith((".py", ".so")):
                    continue
                if place.depth != "programs" or is_program(item.name, status):
                    yield item.path, status
            elif not stat.S_ISDIR(status.st_mode) or place.depth in ("programs", "files"):
                continue
            elif place.depth == "installed" and _PYTHON.fullmatch(item.name):
                yield from _pips_records(item.path)
            elif _enters(item, seen):
                todo.append(item.path)


def _pips_records(python: str) -> Iterator[tuple[str, os.stat_result]]:
    for item in listing(f"{python}/site-packages") + listing(f"{python}/dist-packages"):
        if item.name.endswith((".dist-info", ".egg-info", ".pth")):
            with suppress(OSError):
                yield item.path, item.stat()


def is_program(name: str, status: os.stat_result) -> bool:
    """Or a script that `source` would find on PATH."""
    return stat.S_ISREG(status.st_mode) and bool(status.st_mode & 0o111 or name.endswith(".sh"))


def listing(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as items:
            found = sorted(items, key=lambda item: item.name)
    except OSError:
        return []
    # The store and the reports change with each run.
    tagged = any(item.name == layout.CACHE_TAG for item in found)
    return [] if tagged and layout.is_output(Path(folder)) else found


def _enters(folder: os.DirEntry[str], seen: set[str]) -> bool:
    if not folder.is_symlink():
        return folder.name != "__pycache__"  # merely to run Python fills it
    real = os.path.realpath(folder)
    if real in seen or is_general(real) or is_volatile(real):
        return False
    seen.add(real)
    return True
