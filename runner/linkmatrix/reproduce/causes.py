"""Why two builds of one file differ. The cause is a guess from the bytes."""

import mmap
import re
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.execute.command import OTHER_HOST_NAME
from linkmatrix.store import tree

MOST_READ = 256 << 20
TEXT = re.compile(rb"[\x20-\x7e]{4,}")
# Looked for, in this order, in the text that only one of the two files has.
SIGNS = (
    (rb"tmpxft_", "nvcc's temporary names; pass --objdir-as-tempdir, or strip the file"),
    (re.escape(OTHER_HOST_NAME.encode()), "the host name"),
    (rb"/tmp/|/scratch/|/cc\w{6}\.", "a temporary path; use a fixed one, or -ffile-prefix-map"),
    (
        rb"\d\d:\d\d:\d\d|\b\d{4}-\d\d-\d\d|(?<!\d)[12]\d{9}(?:\d{3}){0,3}(?!\w)",
        "a timestamp; use $SOURCE_DATE_EPOCH",
    ),
    (rb"(?:-j|--jobs[ =]|JOBS=) ?\d", "the job count"),
    (rb"(?:^|[ =\"])/[\w.-]+/[\w.-]", "a path; use a fixed one, or -ffile-prefix-map"),
)

Member = tuple[str, object]  # a name, and its time


@dataclass(frozen=True)
class Difference:
    file: str
    cause: str


def differences(first: Path, second: Path) -> Iterator[Difference]:
    old, new = ({entry.path: entry for entry in tree.entries(side)} for side in (first, second))
    for path in sorted({*old, *new}):
        a, b = old.get(path), new.get(path)
        if a is None or b is None:
            yield Difference(path, f"only the {'first' if a else 'second'} build made it")
        elif a.kind != b.kind:
            yield Difference(path, f"its kind: {a.kind}, then {b.kind}")
        elif a.content != b.content and a.kind == "link":
            yield Difference(path, f"a path: the link led to {a.content}, then to {b.content}")
        elif a.content != b.content:
            yield Difference(
                path,
                _archive_cause(first / path, second / path) or _cause(first / path, second / path),
            )


def _archive_cause(first: Path, second: Path) -> str | None:
    old, new = _members(first), _members(second)
    names = [[name for name, _ in members] for members in (old, new)]
    if names[0] != names[1] and sorted(names[0]) == sorted(names[1]):
        return "archive order; sort the members"
    if names[0] == names[1] and old != new:
        return "a timestamp on the archive's members; use `ar D`, `tar --mtime` or `jar --date`"
    with first.open("rb") as a, second.open("rb") as b:
        heads = a.read(8), b.read(8)
    if heads[0].startswith(b"\x1f\x8b") and heads[0][4:] != heads[1][4:]:
        return "a timestamp in the gzip header; use `gzip -n`"
    return None


def _members(path: Path) -> list[Member]:
    try:
        with path.open("rb") as file:
            if file.read(8) == b"!<arch>\n":
                members: list[Member] = []
                while len(header := file.read(60)) == 60 and header[48:58].strip().isdigit():
                    size = int(header[48:58])
                    # A long name is an offset into a table, so the size stands in for it.
                    name = f"{size}" if header[:1] == b"/" else header[:16].decode("latin-1")
                    members.append((name, header[16:28]))
                    file.seek(size + size % 2, 1)
                return members
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as packed:
                return [(member.filename, member.date_time) for member in packed.infolist()]
        with tarfile.open(path) as archive:
            return [(member.name, member.mtime) for member in archive]
    except (tarfile.TarError, zipfile.BadZipFile, EOFError):
        return []


def _cause(first: Path, second: Path) -> str:
    old, new = _texts(first), _texts(second)
    # Sorted, so that the same two files always get the same words.
    changed = sorted(old ^ new)
    for sign, cause in SIGNS:
        pattern = re.compile(sign)
        for text in changed:
            if pattern.search(text) and not _stands_in_both(pattern, text, old, new):
                return f"{cause}: {text[:80].decode().strip()!r}"
    if not changed:
        return "unknown: the same text, in another order or among other bytes"
    return f"unknown; only one build has {max(changed, key=len)[:80].decode().strip()!r}"


def _stands_in_both(
    pattern: re.Pattern[bytes], text: bytes, old: set[bytes], new: set[bytes]
) -> bool:
    """A fixed date in a line that changed for another reason is not the cause."""
    word = re.compile(rb"\S*(?:" + pattern.pattern + rb")\S*")
    others = b"\n".join((new - old) if text in old else (old - new))
    return all(found in others for found in word.findall(text[:4096]))


def _texts(path: Path) -> set[bytes]:
    if not path.stat().st_size:
        return set()
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        data = stack.enter_context(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        return set(TEXT.findall(data, 0, MOST_READ))
