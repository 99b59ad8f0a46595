"""The hashes of the files in one scratch folder. They are in memory, and end with the folder."""

import os
import time
from collections.abc import Iterable
from pathlib import Path

from linkmatrix.store import tree

# Longer than a tick of Linux's clock. A file system with a coarser one is not waited for.
_TICK_SECONDS = 0.02


class ScratchHashes:
    """A file can change again within one tick of its file system's clock and keep its stamp. So
    a hash is remembered only if that clock has moved on since the file last changed."""

    def __init__(self, scratch: Path) -> None:
        self._scratch = scratch
        self._by_stamp: dict[str, str] = {}

    def hasher(self) -> tree.Hasher:
        now = self._clock()

        def hashed(folder: Path, name: str, status: os.stat_result) -> str:
            stamp = tree.stamp(status)
            digest = self._by_stamp.get(stamp) or tree.file_digest(folder / name)
            if status.st_ctime_ns < now:
                self._by_stamp[stamp] = digest
            return digest

        return hashed

    def learn(self, copy: Path, entries: Iterable[tree.Entry]) -> None:
        """Takes the hashes of a tree for those of a copy that nothing has touched yet."""
        copied, deadline = self._clock(), time.monotonic() + _TICK_SECONDS
        while (now := self._clock()) == copied and time.monotonic() < deadline:
            time.sleep(0.001)
        for entry in entries:
            if entry.is_file:
                status = os.lstat(f"{copy}/{entry.path}")
                if status.st_ctime_ns < now:
                    self._by_stamp[tree.stamp(status)] = entry.content

    def _clock(self) -> int:
        os.utime(self._scratch)
        return self._scratch.stat().st_ctime_ns
