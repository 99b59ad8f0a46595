"""The members of a static archive, ordinary or thin."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path

from linkmatrix.linkcheck.window import Unreadable, Window, open_window, text

MAGIC, THIN_MAGIC = b"!<arch>\n", b"!<thin>\n"
HEADER = 60
MAX_MEMBERS = 200_000
INDEXES = {b"/": ">I", b"/SYM64/": ">Q"}


def members(archive: Window, beside: Callable[[str], Path | None]) -> Iterator[tuple[str, Window]]:
    """Each name with its bytes, which can be read until the next member is asked for."""
    thin = archive.head(8) == THIN_MAGIC
    at, count, long_names = len(MAGIC), 0, b""
    while at < archive.size:
        count += 1
        if count > MAX_MEMBERS:
            raise Unreadable(f"it has more than {MAX_MEMBERS} members, which is the limit")
        field, digits, end = archive.unpack("16s32x10s2s", at)
        if end != b"`\n" or not digits.strip().isdigit():
            raise Unreadable(f"the member header at offset {at} is corrupt")
        field, size = field.rstrip(), int(digits)
        at += HEADER
        if field in INDEXES:
            _check_index(archive.part(at, size), INDEXES[field], archive.size)
        elif field == b"//":
            long_names = archive.read(at, size)
        elif thin:
            name = _name(field, long_names)
            local = beside(os.fsdecode(name)) if b"\0" not in name else None
            if local is None:
                raise Unreadable(f"the thin archive's member {text(name)} is missing")
            with open_window(local) as contents:
                yield text(name), contents
            continue
        elif field.startswith(b"#1/") and field[3:].isdigit():  # BSD: the name leads the data
            length = int(field[3:])
            contents = archive.part(at + length, size - length)
            yield text(archive.read(at, min(length, 4096)).rstrip(b"\0")), contents
        else:
            yield text(_name(field, long_names)), archive.part(at, size)
        at += size + size % 2


def _name(field: bytes, long_names: bytes) -> bytes:
    offset = field[1:].rstrip(b" /")
    if field.startswith(b"/") and offset.isdigit():
        field = long_names[int(offset) : int(offset) + 4096].partition(b"\n")[0]
    return field.removesuffix(b"/")


def _check_index(index: Window, layout: str, archive_size: int) -> None:
    """An archive that was cut between two members looks whole, but for its index."""
    width = 4 if layout == ">I" else 8
    count = index.unpack(layout, 0)[0] if index.size else 0
    if width * (count + 1) > index.size:
        return  # a Windows import library's second index, which is laid out otherwise
    if any(at >= archive_size for (at,) in index.part(width, width * count).records(layout)):
        raise Unreadable("its index names a member beyond the end")
