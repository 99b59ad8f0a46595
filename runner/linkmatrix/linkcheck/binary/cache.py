"""What this process has read of files, so that its checks and threads read each only once."""

import os
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import Lock
from typing import Any, TypeVar

from linkmatrix.linkcheck.binary.model import Binary
from linkmatrix.linkcheck.binary.reader import BoundedReader

# Counted in bytes of symbol tables, which take 10 to 20 times that once they are decoded.
ROOM, LEAST_SIZE = 16 << 20, 32 << 10
SECOND = 10**9
# A file system's clock moves in ticks, and a second write within one leaves the same times.
FINE_TICK, COARSE_TICK = SECOND // 20, 2 * SECOND

Facts = TypeVar("Facts")


class _Place:
    def __init__(self) -> None:
        self.reading = Lock()
        self.facts: list[Any] = []  # empty until the file is read
        self.size = 0


class _Memory:
    def __init__(self) -> None:
        self._lock = Lock()
        self._places: OrderedDict[Hashable, _Place] = OrderedDict()  # the last used comes last
        self._used = 0

    def place(self, key: Hashable) -> _Place:
        with self._lock:
            if key not in self._places:
                self._places[key] = _Place()
                self._grow(key, LEAST_SIZE)
            self._places.move_to_end(key)
            return self._places[key]

    def fill(self, key: Hashable, place: _Place, facts: object) -> None:
        place.facts.append(facts)
        size = facts.symbol_bytes if isinstance(facts, Binary) else 0
        with self._lock:
            if self._places.get(key) is place and size > place.size:
                self._grow(key, size)

    def _grow(self, key: Hashable, size: int) -> None:
        place = self._places[key]
        self._used, place.size = self._used + size - place.size, size
        if size > ROOM:  # it goes first, or it would drive out all the others
            self._places.move_to_end(key, last=False)
        while self._used > ROOM:
            self._used -= self._places.popitem(last=False)[1].size


_memory = _Memory()


def once(read: Callable[..., Facts], file: BoundedReader, *arguments: Hashable) -> Facts:
    """`read(file, *arguments)`, which must depend on nothing else. A fault is never kept."""
    now, status = time.time_ns(), os.fstat(file.descriptor)
    tick = FINE_TICK if status.st_ctime_ns % SECOND else COARSE_TICK
    if status.st_ctime_ns > now - tick or status.st_size != file.size:
        return read(file, *arguments)
    # No program can set the ctime back, as `cp -p` and `touch` do the mtime.
    stamp = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    place = _memory.place(key := (read, stamp, arguments))
    with place.reading:
        if not place.facts:
            _memory.fill(key, place, read(file, *arguments))
    facts: Facts = place.facts[0]
    return facts
