"""How many bytes the store's entries take. A file that several of them share counts once."""

import os
import stat
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_Inode = tuple[int, int]  # a device, and a number on it


class Sizes:
    def __init__(self) -> None:
        self.total = 0
        self._own: dict[Path, int] = {}  # bytes that have no other name
        self._linked: dict[Path, list[_Inode]] = {}
        self._shared: dict[_Inode, tuple[_Inode, int]] = {}
        self._names: Counter[_Inode] = Counter()

    def add(self, entry: Path) -> None:
        own, linked = 0, []
        for status in _statuses(entry):
            if status.st_nlink == 1 or stat.S_ISDIR(status.st_mode):
                own += status.st_size
                continue
            inode = (status.st_dev, status.st_ino)
            if inode not in self._shared:
                self._shared[inode] = (inode, status.st_size)
                self.total += status.st_size
            linked.append(self._shared[inode][0])  # one object for all trees, to spare memory
        self._names.update(linked)
        self._own[entry], self._linked[entry] = own, linked
        self.total += own

    def is_empty(self, entry: Path) -> bool:
        return not self._own[entry] and not self._linked[entry]

    def subtract(self, entry: Path) -> None:
        self.total -= self._own[entry]
        for inode in self._linked[entry]:
            self._names[inode] -= 1
            if not self._names[inode]:
                self.total -= self._shared[inode][1]

    def has_counted(self, status: os.stat_result) -> bool:
        return (status.st_dev, status.st_ino) in self._shared


def size_of(entry: Path) -> int:
    return sum(status.st_size for status in _statuses(entry))


def _statuses(entry: Path) -> Iterator[os.stat_result]:
    """Of a file, or of all in a folder. Bears with what a running job removes meanwhile."""
    if not entry.is_dir():
        yield entry.lstat()
        return
    waiting = [str(entry)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as items:
            for item in items:
                with suppress(OSError):
                    yield item.stat(follow_symlinks=False)
                if item.is_dir(follow_symlinks=False):
                    waiting.append(item.path)
