"""Locks that hold across threads and processes, and die with their holder.

They are flock(2) itself, since runs and jobs need shared locks as well as exclusive ones.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from linkmatrix.errors import Stopped


@contextmanager
def hold(path: Path, *, shared: bool = False, stop: Event | None = None) -> Iterator[None]:
    """Wait for the lock, or until `stop` is set."""
    pause = 0.001  # most locks are held for less than this
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        while not _take(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
            if (stop or Event()).wait(pause):
                raise Stopped
            pause = min(pause * 1.5, 0.05)
        yield
    finally:
        os.close(descriptor)


def is_held(path: Path) -> bool:
    with path.open("ab+") as file:
        return not _take(file.fileno(), fcntl.LOCK_EX)


def _take(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
