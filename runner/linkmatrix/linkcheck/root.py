"""The file system in which libraries are looked up: a folder, or an image read file by file."""

import os
import posixpath
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

MAX_LINKS, MAX_PATH = 40, 4096  # as in Linux


class Located(NamedTuple):
    real: str  # the path in the root, with no symlink left in it
    local: Path  # where its bytes are on this machine


class Root:
    """`entry` gets an absolute path whose parents hold no symlink, and gives a local stand-in.

    The stand-in of an image's folder is empty. `mounts` lay local folders over the root.
    """

    def __init__(
        self, entry: Callable[[str], Path | None], mounts: Mapping[str, Path] = {}
    ) -> None:
        self._entry = entry
        self._mounts = {posixpath.normpath(point): folder for point, folder in mounts.items()}
        self._known: dict[str, tuple[Path, str | None, bool] | None] = {}

    def mounting(self, mounts: Mapping[str, Path]) -> "Root":
        """The same root with more folders laid over it."""
        return Root(self._entry, {**self._mounts, **mounts})

    def mount(self, point: str, folder: Path) -> None:
        self._mounts[point] = folder
        self._known = {path: it for path, it in self._known.items() if not is_within(path, point)}

    def locate(self, path: str) -> Located | None:
        """Follow the path as the kernel would after a chroot: no link leads out of the root."""
        if len(path) > MAX_PATH:
            return None
        todo, real, links = path.split("/")[::-1], "", 0
        while todo:
            part = todo.pop()
            if part == "..":
                real = real.rpartition("/")[0]
            elif part not in ("", "."):
                known = self._look_up(f"{real}/{part}")
                if known is None:
                    return None
                _, target, is_folder = known
                if target is not None:
                    links += 1
                    if links > MAX_LINKS:
                        return None
                    real = "" if target.startswith("/") else real
                    todo += target.split("/")[::-1]
                elif todo and not is_folder:
                    return None
                else:
                    real = f"{real}/{part}"
        known = self._look_up(real or "/")
        return Located(real or "/", known[0]) if known else None

    def file(self, path: str) -> Located | None:
        """The regular file at the path. A pipe or a device is never opened."""
        found = self.locate(path)
        return found if found and found.local.is_file() else None

    def walk(self, folder: Located) -> Iterator[str]:
        """Files and links below a mounted folder, relative to it. No link is followed.

        A folder that cannot be listed is given with a slash at its end.
        """
        todo = [""]
        while todo:
            prefix = todo.pop()
            try:
                with os.scandir(folder.local / prefix) as listing:
                    items = list(listing)
            except OSError:
                yield prefix or "./"
                continue
            for item in items:
                if item.is_dir(follow_symlinks=False):
                    todo.append(f"{prefix}{item.name}/")
                else:
                    yield prefix + item.name

    def _look_up(self, path: str) -> tuple[Path, str | None, bool] | None:
        """The stand-in, its target if it is a link, and whether it is a folder."""
        if path not in self._known:
            local = self._stand_in(path)
            if local is None:
                self._known[path] = None
            elif local.is_symlink():
                self._known[path] = (local, os.readlink(local), False)  # noqa: PTH115 - verbatim
            else:
                self._known[path] = (local, None, local.is_dir())
        return self._known[path]

    def _stand_in(self, path: str) -> Path | None:
        for point in sorted(self._mounts, key=len, reverse=True):
            if is_within(path, point):
                return _existing(self._mounts[point].resolve() / path[len(point) :].lstrip("/"))
        above = [folder for point, folder in self._mounts.items() if is_within(point, path)]
        if above:
            # A mount's parents are folders whatever the root says; only their kind is looked at.
            local = self._entry(path)
            is_folder = local is not None and local.is_dir() and not local.is_symlink()
            return local if is_folder else above[0].resolve()
        return self._entry(path)


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def _existing(path: Path) -> Path | None:
    return path if os.path.lexists(path) else None


def directory_root(path: Path) -> Root:
    """The root that a local folder holds."""
    top = path.resolve()
    return Root(lambda inside: _existing(top / inside.lstrip("/")))
