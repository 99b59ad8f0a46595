"""Reads compressed data from its start to its end, a piece at a time."""

import io
from typing import Any

from linkmatrix.compression import FAULTS, Readable, decompressor
from linkmatrix.linkcheck.archives.limits import Meter
from linkmatrix.linkcheck.binary.reader import CHUNK, BoundedReader, Unreadable

MAX_HEADER = 16 << 20


class Range(io.RawIOBase):
    """A part of a file, as a file."""

    def __init__(self, part: BoundedReader) -> None:
        self._part, self._at = part, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._part.read(self._at, min(len(buffer), self._part.size - self._at))
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)


class Stream:
    """The data, decompressed if it is compressed. Each byte is charged to the meter."""

    def __init__(self, raw: Any, meter: Meter) -> None:
        self._meter, self._at = meter, 0
        self.last = b""  # what was read last
        buffered = io.BufferedReader(raw)
        decompress = decompressor(buffered.peek(8))
        self._source: Readable = decompress(buffered) if decompress else buffered

    def read(self, size: int) -> bytes:
        # Contents are read in chunks. Only a header is read whole, however large it claims to be.
        if not 0 <= size <= MAX_HEADER:
            raise Unreadable(f"a header of {size} bytes is past the limit of 16 MiB")
        try:
            self.last = self._source.read(size)
        except FAULTS as fault:
            raise Unreadable(f"its compressed data is corrupt or cut short ({fault})") from None
        self._meter.spend(size=len(self.last))
        self._at += len(self.last)
        return self.last

    def exactly(self, size: int) -> bytes:
        data = self.read(size)
        if len(data) < size:
            raise Unreadable("it is cut short")
        return data

    def tell(self) -> int:
        return self._at

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int) -> None:
        if offset < self._at:
            raise Unreadable("its members overlap")
        while self._at < offset:
            self.exactly(min(CHUNK, offset - self._at))

    def finish(self) -> None:
        """A compressed stream's checksum is at its end, after the archive's padding."""
        while data := self.read(CHUNK):
            if data.count(0) < len(data):
                raise Unreadable("data follows the mark of its end")
