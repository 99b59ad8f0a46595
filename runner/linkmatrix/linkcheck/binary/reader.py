"""Bounded reads from a file, so that no size that a broken file claims is ever believed."""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

CHUNK = 1 << 18  # small enough to be searched while it is in the processor's cache
MAX_READ = 256 << 20


class Unreadable(Exception):
    """The file is truncated, corrupt or past a limit. The text says how."""


class BoundedReader(NamedTuple):
    """A range of an open file. Offsets count from the start of the range."""

    descriptor: int
    start: int
    size: int

    def part(self, offset: int, size: int) -> "BoundedReader":
        self._check(offset, size)
        return BoundedReader(self.descriptor, self.start + offset, size)

    def read(self, offset: int, size: int) -> bytes:
        self._check(offset, size)
        if size > MAX_READ:
            raise Unreadable(f"a table of {size} bytes is past the limit of {MAX_READ >> 20} MiB")
        data = os.pread(self.descriptor, size, self.start + offset)
        if len(data) != size:
            raise Unreadable("the file shrank while it was read")
        return data

    def head(self, size: int) -> bytes:
        """The first bytes, or as many as there are."""
        return self.read(0, min(size, self.size))

    def unpack(self, layout: str, offset: int) -> tuple[Any, ...]:
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def records(self, layout: str) -> Iterator[tuple[Any, ...]]:
        """The whole range as a table, a chunk at a time."""
        width = struct.calcsize(layout)
        end, step = self.size - self.size % width, CHUNK - CHUNK % width
        for offset in range(0, end, step):
            yield from struct.iter_unpack(layout, self.read(offset, min(step, end - offset)))

    def find_all(self, needle: bytes) -> Iterator[int]:
        """The offset of each occurrence, a chunk at a time."""
        for offset in range(0, self.size, CHUNK):
            data = self.read(offset, min(CHUNK + len(needle) - 1, self.size - offset))
            at = data.find(needle)
            while at >= 0:
                yield offset + at
                at = data.find(needle, at + 1)

    def _check(self, offset: int, size: int) -> None:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise Unreadable(f"{size} bytes at offset {offset} lie beyond the end at {self.size}")


@contextmanager
def open_reader(path: str) -> Iterator[BoundedReader]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield BoundedReader(descriptor, 0, os.fstat(descriptor).st_size)
    finally:
        os.close(descriptor)


def text(data: bytes) -> str:
    """A name from a file. Bytes that are not UTF-8 stay visible, as escapes."""
    return data.decode("utf-8", "backslashreplace")


def string_at(table: bytes, offset: int) -> str:
    end = table.find(b"\0", offset)
    if end < 0:
        raise Unreadable(f"a name at offset {offset} lies outside its string table")
    return text(table[offset:end])
