"""The members of a static archive, ordinary or thin."""

import os
import struct
from collections.abc import Callable, Iterator

from linkmatrix.linkcheck.binary.reader import CHUNK, BoundedReader, Unreadable, open_reader, text

MAGIC, THIN_MAGIC = b"!<arch>\n", b"!<thin>\n"
HEADER = 60
MAX_MEMBERS = 200_000
INDEXES = {b"/": ">I", b"/SYM64/": ">Q"}

Beside = Callable[[str], str | None]  # finds a thin archive's member on this machine


def members(archive: BoundedReader, beside: Beside) -> Iterator[tuple[str, BoundedReader]]:
    """Each name with its bytes, which can be read until the next member is asked for."""
    thin = archive.head(8) == THIN_MAGIC
    at, count, long_names = len(MAGIC), 0, b""
    indexed: set[int] = set()
    opened: set[str] = set()  # a small thin archive may name one large file without end
    while at < archive.size:
        count += 1
        if count > MAX_MEMBERS:
            raise Unreadable(f"it has more than {MAX_MEMBERS} members, which is the limit")
        field, digits, end = archive.unpack("16s32x10s2s", at)
        if end != b"`\n" or not digits.strip().isdigit():
            raise Unreadable(f"the member header at offset {at} is corrupt")
        field, size = field.rstrip(), int(digits)
        if field not in (*INDEXES, b"//"):
            indexed.discard(at)
        at += HEADER
        if field in INDEXES:
            indexed |= _indexed(archive.part(at, size), INDEXES[field])
        elif field == b"//":
            long_names = archive.read(at, size)
        elif thin:
            name = _name(field, long_names)
            local = beside(os.fsdecode(name)) if b"\0" not in name else None
            if local is None:
                raise Unreadable(f"the thin archive's member {text(name)} is missing")
            if local not in opened:
                opened.add(local)
                with open_reader(local) as contents:
                    yield text(name), contents
            continue
        elif field.startswith(b"#1/") and field[3:].isdigit():  # BSD: the name leads the data
            length = int(field[3:])
            contents = archive.part(at + length, size - length)
            yield text(archive.read(at, min(length, 4096)).rstrip(b"\0")), contents
        else:
            yield text(_name(field, long_names)), archive.part(at, size)
        at += size + size % 2
    # An archive that was cut between two members looks whole, but for its index.
    if indexed:
        raise Unreadable("its index names a member that is not there")


def indexed_names(archive: BoundedReader) -> list[str]:
    """The symbols in its index, which is its first member."""
    if archive.size == len(MAGIC):
        return []
    field, digits = archive.unpack("16s32x10s", len(MAGIC))
    layout = INDEXES.get(field.rstrip())
    if not layout or not digits.strip().isdigit():
        return []
    index = archive.part(len(MAGIC) + HEADER, int(digits))
    start = struct.calcsize(layout) * (index.unpack(layout, 0)[0] + 1)
    return [text(name) for name in index.read(start, index.size - start).split(b"\0") if name]


def _name(field: bytes, long_names: bytes) -> bytes:
    offset = field[1:].rstrip(b" /")
    if field.startswith(b"/") and offset.isdigit():
        field = long_names[int(offset) : int(offset) + 4096].partition(b"\n")[0]
    return field.removesuffix(b"/")


def _indexed(index: BoundedReader, layout: str) -> set[int]:
    """The offsets of the members that define a symbol."""
    width = 4 if layout == ">I" else 8
    count = index.unpack(layout, 0)[0] if index.size else 0
    if width * (count + 1) > index.size:
        return set()  # a Windows import library's second index, which is laid out otherwise
    offsets: set[int] = set()
    for start in range(0, count, CHUNK):
        step = min(CHUNK, count - start)
        offsets.update(index.unpack(f">{step}{layout[1]}", width * (start + 1)))
        if len(offsets) > MAX_MEMBERS:
            raise Unreadable(f"its index names more than {MAX_MEMBERS} members, the limit")
    return offsets
