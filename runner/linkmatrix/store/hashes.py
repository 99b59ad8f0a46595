"""File hashes, remembered as git's index remembers them."""

import os
import time
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from linkmatrix.store.tree import SOURCE_DATE_EPOCH, file_digest

# A file can change again within one tick of its file system's clock and keep its times, so the
# hash of one this young is not remembered. The coarsest clock in use is FAT's.
_RACY_NANOSECONDS = 2_000_000_000


class Hashes:
    """Of the files of one folder: by their names in it, a stamp and a hash."""

    def __init__(self, known: Mapping[str, object]) -> None:
        self.known = known
        self.seen: dict[str, list[str]] = {}
        self._settled = time.time_ns() - _RACY_NANOSECONDS

    def of(self, folder: Path, name: str, status: os.stat_result) -> str:
        now = stamp(status)
        match self.known.get(name):
            case [known_stamp, str(digest)] if known_stamp == now:
                pass
            case _:
                digest = file_digest(folder / name)
        # No write leaves a stored file its constant time, so such a file is never too young.
        is_stored = status.st_mtime == SOURCE_DATE_EPOCH
        if is_stored or max(status.st_mtime_ns, status.st_ctime_ns) < self._settled:
            self.seen[name] = [now, digest]
        return digest


def stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@cache
def boot() -> str:
    """A power cut can leave a file its stamp and not its bytes, so no hash outlasts a boot."""
    return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii")
