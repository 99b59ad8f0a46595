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
CAPACITY, LEAST_SIZE = 16 << 20, 32 << 10
SECOND = 10**9
# A file system's clock moves in ticks, and a second write within one leaves the same times.
FINE_TICK, COARSE_TICK = SECOND // 20, 2 * SECOND

Facts = TypeVar("Facts")


class _Slot:
    def __init__(self) -> None:
        self.reading = Lock()
        self.facts: list[Any] = []  # empty until the file is read
        self.size = 0


class _Cache:
    def __init__(self) -> None:
        self._lock = Lock()
        self._slots: OrderedDict[Hashable, _Slot] = OrderedDict()  # the last used comes last
        self._used = 0

    def slot(self, key: Hashable) -> _Slot:
        with self._lock:
            if key not in self._slots:
                self._slots[key] = _Slot()
                self._grow(key, LEAST_SIZE)
            self._slots.move_to_end(key)
            return self._slots[key]

    def put(self, key: Hashable, slot: _Slot, facts: object) -> None:
        slot.facts.append(facts)
        size = facts.symbol_bytes if isinstance(facts, Binary) else 0
        with self._lock:
            if self._slots.get(key) is slot and size > slot.size:
                self._grow(key, size)

    def _grow(self, key: Hashable, size: int) -> None:
        slot = self._slots[key]
        self._used += size - slot.size
        slot.size = size
        if size > CAPACITY:  # it goes first, or it would drive out all the others
            self._slots.move_to_end(key, last=False)
        while self._used > CAPACITY:
            self._used -= self._slots.popitem(last=False)[1].size


_cache = _Cache()


def read_once(read: Callable[..., Facts], file: BoundedReader, *arguments: Hashable) -> Facts:
    """`read(file, *arguments)`, which must depend on nothing else. A fault is never kept."""
    now, status = time.time_ns(), os.fstat(file.descriptor)
    tick = FINE_TICK if status.st_ctime_ns % SECOND else COARSE_TICK
    if status.st_ctime_ns > now - tick or status.st_size != file.size:
        return read(file, *arguments)
    # No program can set the ctime back, as `cp -p` and `touch` do the mtime.
    stamp = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    key = (read, stamp, arguments)
    slot = _cache.slot(key)
    with slot.reading:
        if not slot.facts:
            _cache.put(key, slot, read(file, *arguments))
    facts: Facts = slot.facts[0]
    return facts
