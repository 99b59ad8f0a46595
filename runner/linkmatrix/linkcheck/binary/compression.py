"""Unpacks a fatbin's images with the system's libzstd and liblz4, as Python has neither."""

import ctypes
from ctypes import c_char_p, c_int, c_size_t

from linkmatrix.linkcheck.binary.reader import MAX_READ, Unreadable

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"


def unpack(packed: bytes, size: int) -> bytes:
    """CUDA 13 uses Zstandard, and earlier releases bare LZ4 blocks."""
    if size > MAX_READ:
        raise Unreadable(f"an image of {size} bytes is past the limit of {MAX_READ >> 20} MiB")
    buffer = ctypes.create_string_buffer(size)
    if packed.startswith(ZSTD_MAGIC):
        zstd = _library("libzstd.so.1").ZSTD_decompress
        zstd.argtypes, zstd.restype = [c_char_p, c_size_t, c_char_p, c_size_t], c_size_t
        written = zstd(buffer, size, packed, len(packed))
    else:
        lz4 = _library("liblz4.so.1").LZ4_decompress_safe
        lz4.argtypes, lz4.restype = [c_char_p, c_char_p, c_int, c_int], c_int
        written = lz4(packed, buffer, len(packed), size)
    if written != size:
        raise Unreadable("a compressed image is corrupt, or of an unknown format")
    return buffer.raw


def _library(name: str) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(name)
    except OSError:
        raise Unreadable(f"its images are compressed, and this machine has no {name}") from None
