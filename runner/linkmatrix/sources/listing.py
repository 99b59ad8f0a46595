"""Which files of a folder on the disk belong to a source."""

import os
import stat
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git, user_input
from linkmatrix.sources import links
from linkmatrix.sources.prepare import SourceFilter
from linkmatrix.store import tree
from linkmatrix.store.store import Store
from linkmatrix.store.tree import Entry

_ENVIRONMENTS = (".venv", ".nox")


class Original(NamedTuple):
    path: str  # where it really lies; to make a Path of each takes longer than to list them
    mtime: int  # in nanoseconds


class Listing:
    def __init__(
        self, source: Path, source_filter: SourceFilter, store: Store, hashed: tree.Hasher
    ) -> None:
        self._source, self._filter, self._store, self._hashed = source, source_filter, store, hashed
        self.entries: list[Entry] = []
        self.empty_folders: list[str] = []
        self.originals: dict[str, Original] = {}  # of files and folders, by path in the tree
        self._add_folder(source, "", {source: ""}, None)

    def _add_folder(
        self, folder: Path, name: str, taken: Mapping[Path, str], only: set[Path] | None
    ) -> None:
        """`folder` is where it really lies, and `name` its path in the tree.

        `taken` is as for `links.kept_target`. Inside a cache, `only` has what to take of it.
        """
        with os.scandir(folder) as found:
            items = sorted(found, key=lambda item: item.name)
        if not items:
            self.empty_folders.append(name)
            # With `ignore`, a folder may be empty because its ignored files were removed.
            if name and not self._filter.ignore.globs:
                self.entries.append(Entry(name, "folder", ""))
        prefix = f"{name}/" if name else ""
        for item in items:
            if item.name == ".git" or (only is not None and Path(item) not in only):
                continue
            if not item.is_file(follow_symlinks=False):
                self._add(Path(item), prefix + item.name, taken, only)
            elif self._filter.wants(prefix + item.name):
                self._add_file(item.path, prefix + item.name, item.stat(follow_symlinks=False))

    def _add_file(self, path: str, name: str, status: os.stat_result) -> None:
        if entry := tree.entry(self._source, name, status, self._hashed):
            self.entries.append(entry)
            self.originals[name] = Original(path, status.st_mtime_ns)

    def _add(
        self, path: Path, name: str, taken: Mapping[Path, str], only: set[Path] | None
    ) -> None:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            if (target := links.kept_target(path, name, taken)) is not None:
                if self._filter.wants(name):
                    self.entries.append(Entry(name, "link", target))
                return
            path = user_input.real_path(path)
            status, taken, only = path.stat(), {**taken, path: name}, None

        is_folder = stat.S_ISDIR(status.st_mode)
        if not self._filter.wants(name, folder=is_folder):
            return
        if not is_folder:
            self._add_file(str(path), name, status)
        elif path != self._store.root:
            if self._filter.ignore.asks_for(name):
                only = None
            elif only is not None and (path / ".git").exists():
                only = None  # a submodule, of which git tracks the folder alone
            elif _is_a_cache(path, name):
                only = _with_folders(git.tracked(path) or ())  # source, wherever it lies
            if only is None or only:
                self.originals[name] = Original(str(path), status.st_mtime_ns)
                self._add_folder(path, name, taken, only)


def _is_a_cache(folder: Path, name: str) -> bool:
    return name.rpartition("/")[2] in _ENVIRONMENTS or (folder / "CACHEDIR.TAG").exists()


def _with_folders(files: Iterable[Path]) -> set[Path]:
    """The files, and every folder that leads to one."""
    found = set()
    for path in files:
        while path not in found:
            found.add(path)
            path = path.parent
    return found
