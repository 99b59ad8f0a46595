"""The compressed formats that linkmatrix reads, known by their first bytes."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable
from typing import Any, Protocol

import zstandard

FAULTS = (OSError, EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError)


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


def _open_zstd(raw: Any) -> Readable:
    return zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)


_DECOMPRESSORS: dict[bytes, Callable[[Any], Readable]] = {
    b"\x1f\x8b\x08": gzip.open,
    **{b"BZh%d" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\0": lzma.open,
    b"\x5d\0\0\x80\0": lzma.open,  # the format before xz, as `lzma` writes it by default
    b"\x28\xb5\x2f\xfd": _open_zstd,
    b"\x50\x2a\x4d\x18": _open_zstd,  # pzstd begins with a frame that is to be skipped
}


def decompressor(head: bytes) -> Callable[[Any], Readable] | None:
    """For a file that begins with these 8 bytes."""
    return next((each for magic, each in _DECOMPRESSORS.items() if head.startswith(magic)), None)
