"""Seeded damage to compiled files, aimed at their structures: most bytes decide nothing."""

import os
import random
import re
import struct
from contextlib import contextmanager
from unittest import mock

FATBIN = struct.pack("<IHH", 0xBA55ED50, 1, 16)
WRAPPER = struct.pack("<I", 0x466243B1)
# The types of the sections of symbols, relocations, hashes, dynamic entries and versions.
TABLES = {2, 11, 4, 5, 0x6FFFFFF6, 6, 0x6FFFFFFD, 0x6FFFFFFE, 0x6FFFFFFF}


def _starts(data, magic):
    return [match.start() for match in re.finditer(re.escape(magic), data)]


def _elves(data):
    """Where each 64-bit ELF file begins: the file itself, its members and its cubins."""
    return [at for at in _starts(data, b"\x7fELF\2\1\1") if data[at + 52 : at + 54] == b"\x40\0"]


def _sections(data, start):
    """Each header's own place, the section's type, and its place."""
    table, count = struct.unpack_from("<Q12xH", data, start + 40)
    for at in range(start + table, start + table + 64 * count, 64):
        kind, offset, size = struct.unpack_from("<4xI16xQQ", data, at)
        yield (at, 64), kind, (start + offset, size)


def section_headers(data):
    """With their names. The loader reads none of this."""
    places = []
    for start in _elves(data):
        sections = list(_sections(data, start))
        (names,) = struct.unpack_from("<H", data, start + 62)
        places += [header for header, _, _ in sections]
        places += [(start + 40, 8), (start + 58, 6), sections[names][2]] * (len(sections) // 8)
    return places


def elf_tables(data):
    places = []
    for start in _elves(data):
        table, count = struct.unpack_from("<Q16xH", data, start + 32)
        places += [(start, 64), (start + table, 56 * count)]
        places += [place for _, kind, place in _sections(data, start) if kind in TABLES]
    return places


def pointers(data):
    """Relocations, and data that is relocated: SYCL's tables are among these."""
    flagged = _sections(data, 0)
    return [
        place for (at, _), kind, place in flagged if kind == 4 or (kind, data[at + 8]) == (1, 3)
    ]


def fatbins(data):
    places = [(at, 24) for at in _starts(data, WRAPPER)]
    for start in _starts(data, FATBIN):
        at, end = start + 16, start + 16 + struct.unpack_from("<Q", data, start + 8)[0]
        places += [(start, 16), (start, end - start)]
        while at < end:
            header, size = struct.unpack_from("<4xIQ", data, at)
            places += [(at, 32), (at + 32, 32), (at + header, 64)]
            at += header + size
    return places


def archive_headers(data):
    """Of a static archive, with its index and long names; or of a zip file."""
    members = [(it.start(), 60) for it in re.finditer(rb"[ -~]{48}\d[\d ]{9}`\n", data)]
    marks = (b"PK\1\2", b"PK\3\4", b"PK\5\6")
    entries = [(at, 56) for mark in marks for at in _starts(data, mark)]
    return [*members, *((at + 60, 32) for at, _ in members), *entries]


def damaged(original, places, seed, count, most=1):
    """Copies in each of which up to `most` of the places have a bad field, or are wiped."""
    rng = random.Random(seed)
    places = [(at, min(size, len(original) - at)) for at, size in places if size]
    for _ in range(count):
        data = bytearray(original)
        for start, size in rng.choices(places, k=rng.randint(1, most)):
            width = min(rng.choice([1, 2, 4, 8]), size)
            at = start + rng.randrange(size // width) * width
            old, top = int.from_bytes(data[at : at + width], "little"), 1 << 8 * width
            near = old + rng.choice([-1, 1]) * rng.choice([1, 8, 10, 24, 32, 64, 4096])
            edges = [0, 1, top - 1, top // 2, old // 2, old * 2, len(data)]
            new = rng.choice([near, near, rng.choice(edges), rng.choice(edges), rng.randrange(top)])
            data[at : at + width] = (new % top).to_bytes(width, "little")
            if rng.random() < 0.05:  # as a crash leaves a block that was never written
                data[start : start + size] = bytes(size)
        yield bytes(data)


@contextmanager
def reading_at_most(size):
    """A loop without end, or a size taken on trust, shows as too much read; no clock is needed."""
    real = os.pread

    def pread(descriptor, count, offset):
        nonlocal size
        size -= max(count, 64)
        assert size > 0, "read without bound"
        return real(descriptor, count, offset)

    with mock.patch("os.pread", pread):
        yield
