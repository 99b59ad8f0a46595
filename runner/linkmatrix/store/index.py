"""The hashes of the stored trees' files, by inode.

Only its ctime tells that a file was written and given its old mtime back. But each new or removed
hard link changes the ctime too, in every tree that has the file. So all trees share one index,
and whoever links or unlinks a file notes its new ctime there.
"""

import hashlib
import os
import struct
from collections.abc import Callable
from contextlib import suppress
from itertools import starmap
from pathlib import Path

from linkmatrix.store import tree

_STAMP = struct.Struct("<Qq")  # size and ctime
_HASH_BYTES = 32
_ROW = struct.Struct(f"<Q{_STAMP.size + _HASH_BYTES}s")  # an inode, then its stamp and hash
_MTIME = tree.SOURCE_DATE_EPOCH * 10**9


class Index:
    """Only `get` may be called without the pool's lock."""

    def __init__(self, file: Path, write: Callable[[Path, bytes], None]) -> None:
        self.file, self._write = file, write
        self._rows: dict[int, bytes] = {}
        self._checksum = b""  # of the file, when it was last read or written
        self._changed = False

    def get(self, status: os.stat_result) -> str | None:
        row = self._rows.get(status.st_ino)
        if row and status.st_mtime_ns == _MTIME and row.startswith(_stamp(status)):
            return row[_STAMP.size :].hex()
        return None

    def put(self, status: os.stat_result, digest: str) -> None:
        if status.st_mtime_ns == _MTIME:
            self._rows[status.st_ino] = _stamp(status) + bytes.fromhex(digest)
            self._changed = True

    def forget(self, status: os.stat_result) -> None:
        if self._rows.pop(status.st_ino, None):
            self._changed = True

    def load(self) -> None:
        """An index that is gone or damaged is empty."""
        checksum = rows = b""
        with suppress(OSError), self.file.open("rb") as file:
            checksum = file.read(_HASH_BYTES)
            if checksum == self._checksum:
                return
            rows = file.read()
        if checksum != self._checksum_of(rows):
            checksum = rows = b""
        self._rows, self._checksum = dict(_ROW.iter_unpack(rows)), checksum

    def save(self) -> None:
        if not self._changed:
            return
        rows = b"".join(starmap(_ROW.pack, self._rows.items()))
        checksum = self._checksum_of(rows)
        with suppress(OSError):  # it only saves time
            self._write(self.file, checksum + rows)
            self._checksum, self._changed = checksum, False

    def _checksum_of(self, rows: bytes) -> bytes:
        return hashlib.sha256(self.file.name.encode() + rows).digest()


def _stamp(status: os.stat_result) -> bytes:
    return _STAMP.pack(status.st_size, status.st_ctime_ns)
