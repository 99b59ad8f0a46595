"""Reads a job's log as plain text, in bounded memory whatever its size."""

import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

LONGEST_LINE = 65_536

# Colours and cursor moves, then hyperlinks and titles, then any other control character.
_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)


def plain(text: str) -> str:
    """The text without what only a terminal understands."""
    if text.isprintable():
        return text
    return _TERMINAL_CODES.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def visible(text: str) -> str:
    """The text with an escape for each character that a terminal or a page would swallow."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def lines(log: Path, start: int = 0) -> Iterator[str]:
    """Every line from the byte `start` on, cut at LONGEST_LINE characters."""
    with log.open("rb") as file:
        file.seek(start)
        stream = io.TextIOWrapper(file, encoding="utf-8-sig", errors="replace")
        at_line_start = True
        while piece := stream.readline(LONGEST_LINE):
            if at_line_start:
                yield plain(piece.removesuffix("\n"))
            at_line_start = piece.endswith("\n")


def abridged(log: Path, limit: int) -> str:
    """The whole log, or `limit` bytes of it: a quarter from the start, the rest from the end."""
    with log.open("rb") as stream:
        size = os.fstat(stream.fileno()).st_size
        if size <= limit:
            data = stream.read(limit)
        else:
            head = stream.read(limit // 4)
            stream.seek(size - (limit - len(head)))
            gap = f"\n[… {size - limit:,} bytes left out …]\n".encode()
            data = head + gap + stream.read(limit - len(head))
    return plain(data.decode("utf-8-sig", errors="replace"))


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters. Both ends are kept, since a cause may stand at either."""
    if len(text) <= limit:
        return text
    half = (limit - 3) // 2
    return f"{text[:half]} … {text[-half:]}"
