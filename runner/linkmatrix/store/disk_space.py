"""Watches the free space of a disk, since work that runs out of it fails in every possible way."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

from linkmatrix.errors import InfrastructureError, InputError

# File systems refuse writes a little before they count nothing as free.
FULL_BYTES, FULL_FILES = 256 << 10, 8
LOOK_SECONDS = 0.25


class DiskFull(InfrastructureError):
    def __init__(self, which: str) -> None:
        super().__init__(f"the disk is full: {which}")


def says_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


class Room:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.least: float = float("inf")  # bytes, of all the times that it was looked at

    def look(self) -> None:
        with suppress(OSError):
            disk = os.statvfs(self._folder)
            # One that keeps no count of its blocks or files says that it has none.
            if disk.f_files and disk.f_ffree < FULL_FILES:
                self.least = 0
            elif disk.f_blocks:
                blocks = disk.f_bavail if os.geteuid() else disk.f_bfree
                self.least = min(self.least, blocks * disk.f_frsize)

    def refuse_if_below(self, size: int) -> None:
        self.look()
        if self.least < size:
            raise DiskFull(f"that of the store {self._folder}")


@contextmanager
def watched(store_root: Path) -> Iterator[Room]:
    """Whatever the work in here came to, it is `DiskFull` if the disk was full meanwhile."""
    space, over = Room(store_root), Event()

    def watch() -> None:
        while not over.wait(LOOK_SECONDS):
            space.look()

    Thread(target=watch, daemon=True).start()
    try:
        yield space
    except (InputError, OSError):
        space.refuse_if_below(FULL_BYTES)
        raise
    finally:
        over.set()
    space.refuse_if_below(FULL_BYTES)
