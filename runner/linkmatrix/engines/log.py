"""A job's log, of bounded size."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from linkmatrix.store.disk_space import says_full

HEAD_BYTES = 60 << 20
TAIL_BYTES = 4 << 20
CUT_BYTES = 64 << 10  # what is left of one that fills its disk


class Log:
    """Keeps the start and the end of what is written, and says how much lay between."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self._room = HEAD_BYTES
        self._tail = bytearray()
        self.dropped = 0

    def write(self, data: bytes) -> None:
        head, rest = data[: self._room], data[self._room :]
        self._room -= len(head)
        self._put(head)
        self._tail += rest
        excess = max(len(self._tail) - TAIL_BYTES, 0)
        del self._tail[:excess]
        self.dropped += excess

    def say(self, text: str) -> None:
        start = "" if self._last_byte() in b"\n" else "\n"
        self.write(f"{start}linkmatrix: {text}\n".encode(errors="backslashreplace"))

    def _last_byte(self) -> bytes:
        """Read from the file, since several writers append to one log."""
        if self._tail or not (self.file.readable() and self.file.seek(0, os.SEEK_END)):
            return bytes(self._tail[-1:])
        self.file.seek(-1, os.SEEK_END)
        return self.file.read(1)

    def finish(self) -> None:
        if self.dropped:
            self._put(f"\nlinkmatrix: {self.dropped} bytes left out here\n".encode())
        self._put(bytes(self._tail))

    def _put(self, data: bytes) -> None:
        """A nearly full disk takes a part and says nothing. The reports will need room on it."""
        try:
            while data:
                data = data[self.file.write(data) :]
        except OSError as error:
            if not says_full(error):
                raise
            self.file.truncate(min(self.file.seek(0, os.SEEK_END), CUT_BYTES))
            self._tail.clear()
            raise OSError(error.errno, error.strerror, str(self.file.name)) from None


def is_abridged(output: Path) -> bool:
    """Of what one writer left: only the line about a gap takes it past the limit."""
    return output.stat().st_size > HEAD_BYTES + TAIL_BYTES


@contextmanager
def open_log(path: Path) -> Iterator[Log]:
    # Unbuffered, so that the log of a running job can be followed.
    with path.open("ab+", buffering=0) as file:
        log = Log(file)
        try:
            yield log
        finally:
            log.finish()
