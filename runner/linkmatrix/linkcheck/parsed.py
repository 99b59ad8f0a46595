"""What this process has read of files, so that its checks and threads read each only once."""

import os
import time
from collections.abc import Callable, Hashable
from functools import lru_cache
from threading import Lock
from typing import Any, TypeVar

from linkmatrix.linkcheck.window import Window

KEPT_FILES = 512
SECOND = 10**9
# A file system's clock moves in ticks, and a second write within one leaves the same times.
FINE_TICK, COARSE_TICK = SECOND // 20, 2 * SECOND

Facts = TypeVar("Facts")


def once(read: Callable[..., Facts], file: Window, *arguments: Hashable) -> Facts:
    """`read(file, *arguments)`, which must depend on nothing else. A fault is never kept."""
    now, status = time.time_ns(), os.fstat(file.descriptor)
    tick = FINE_TICK if status.st_ctime_ns % SECOND else COARSE_TICK
    if status.st_ctime_ns > now - tick or status.st_size != file.size:
        return read(file, *arguments)
    # No program can set the ctime back, as `cp -p` and `touch` do the mtime.
    stamp = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    lock, kept = _place(read, stamp, arguments)
    with lock:
        if not kept:
            kept.append(read(file, *arguments))
    facts: Facts = kept[0]
    return facts


@lru_cache(maxsize=KEPT_FILES)
def _place(*key: Hashable) -> tuple[Lock, list[Any]]:
    return Lock(), []
