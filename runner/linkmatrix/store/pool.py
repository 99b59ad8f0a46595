"""Each stored file once, under the name of its content. The trees hold hard links to these.

Equal files within one tree stay separate, as the first, second and so on of that content. A job
that reads the tree in place could tell otherwise: `cp -a` and tar keep hard links, and the loader
takes two names of one inode for one library.
"""

# Paths are strings here, since making a Path for each file costs more than linking it.
# ruff: noqa: PTH101, PTH105, PTH108

import os
import shutil
import stat
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from linkmatrix.store import tree
from linkmatrix.store.index import Index
from linkmatrix.store.tree import Entry

_MODES = {"file": 0o644, "executable": 0o755}


class Pool:
    """To be used under its lock, which `Store.pool` takes."""

    def __init__(self, folder: Path, index: Index) -> None:
        self._folder, self._index = folder, index

    def hash_of(self, folder: Path, name: str, status: os.stat_result) -> str:
        """The `Hasher` of stored trees."""
        digest = self._index.get(status)
        if digest is None:
            digest = tree.file_digest(folder / name)
            self._index.put(status, digest)
        return digest

    def lend(self, folder: Path, files: Iterable[Entry]) -> list[Entry]:
        """Links the files into a draft that has their folders, and gives those that it lacks.

        Whoever changes such a file must replace it, and never write into it.
        """
        lacking = []
        for entry, name in _named(files):
            target = f"{folder}/{entry.path}"
            if not (self._intact(name, entry) and self._link(name, target, entry.content)):
                lacking.append(entry)
        return lacking

    def share(self, folder: Path, files: dict[Entry, os.stat_result]) -> int:
        """Makes a draft's files the pool's, and gives the bytes of those that are new.

        Each comes with its status when it was hashed.
        """
        added = 0
        tree.make_folder(self._folder)
        spare = f"{folder}/.{os.urandom(8).hex()}"
        for entry, name in _named(files):
            path, hashed = f"{folder}/{entry.path}", files[entry]
            pooled = self._intact(name, entry)
            if pooled and os.path.samestat(pooled, hashed):
                continue
            if pooled and self._link(name, spare, entry.content):
                os.replace(spare, path)
                self._index.put(os.lstat(path), entry.content)
            else:
                self._adopt(path, hashed, entry, name, spare)
                added += hashed.st_size
        return added

    def unlink(self, path: str) -> None:
        """Removes one name of a stored file, so that its other names need no new hash."""
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            digest = self._index.get(os.fstat(descriptor))
            os.unlink(path)
            status = os.fstat(descriptor)
        finally:
            os.close(descriptor)
        if digest and status.st_nlink:
            self._index.put(status, digest)
        else:
            self._index.forget(status)

    def _intact(self, name: str, entry: Entry) -> os.stat_result | None:
        with suppress(OSError):
            status = os.lstat(f"{self._folder}/{name}")
            if (
                status.st_mode == stat.S_IFREG | _MODES[entry.kind]
                and status.st_mtime == tree.SOURCE_DATE_EPOCH
                and self.hash_of(self._folder, name, status) == entry.content
            ):
                return status
        return None

    def _link(self, name: str, target: str, digest: str) -> bool:
        try:
            os.link(f"{self._folder}/{name}", target)
        except OSError:  # the file system has no hard links, or this file has too many
            return False
        self._index.put(os.lstat(target), digest)
        return True

    def _adopt(
        self, path: str, hashed: os.stat_result, entry: Entry, name: str, spare: str
    ) -> None:
        """It takes the place of a file of that name which is damaged, or has too many links."""
        status = os.lstat(path)
        untouched = tree.stamp(status) == tree.stamp(hashed)
        if status.st_nlink > 1:  # a job could write to it by its other name, as in a cache
            shutil.copyfile(path, spare)
            os.replace(spare, path)
            untouched = False
        os.chmod(path, _MODES[entry.kind])
        os.utime(path, (tree.SOURCE_DATE_EPOCH, tree.SOURCE_DATE_EPOCH))
        if not untouched and tree.file_digest(Path(path)) != entry.content:
            raise OSError(f"{entry.path} changed while it was being stored")
        pooled = f"{self._folder}/{name}"
        with suppress(OSError):  # the tree then has a plain copy
            if os.path.lexists(pooled):
                tree.remove(Path(pooled))
            os.link(path, pooled)
        self._index.put(os.lstat(path), entry.content)


def _named(files: Iterable[Entry]) -> Iterator[tuple[Entry, str]]:
    """In the order of their paths, so that `lend` and `share` give a file the same name."""
    seen: Counter[str] = Counter()
    for entry in sorted(files):
        content = f"{entry.content}-{_MODES[entry.kind]:o}"
        seen[content] += 1
        yield entry, f"{content}-{seen[content]}"
