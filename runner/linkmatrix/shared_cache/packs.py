"""A pack is the bytes of some files, end to end. It travels in parts of bounded size."""

import hashlib
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from linkmatrix.shared_cache.entries import Damaged, Entries
from linkmatrix.store.store import key_of

PART_BYTES = 8 << 20
LARGE_FILE_BYTES = 1 << 20
USUAL_FILES = 256


class File(NamedTuple):
    path: str
    sha256: str
    size: int


@dataclass(frozen=True)
class Pack:
    files: tuple[File, ...]

    @cached_property
    def name(self) -> str:
        return key_of(self.files)

    @property
    def parts(self) -> list[str]:
        size = sum(file.size for file in self.files)
        return [f"packs/{self.name}.{start // PART_BYTES}" for start in range(0, size, PART_BYTES)]


def divide(files: Iterable[File]) -> list[Pack]:
    """A file's path alone decides whether a pack ends there, so an edit changes only one pack."""
    packs, small = [], []
    for file in sorted(files):
        if file.size >= LARGE_FILE_BYTES:
            packs.append(Pack((file,)))
            continue
        small.append(file)
        if zlib.crc32(os.fsencode(file.path)) % USUAL_FILES == 0:
            packs.append(Pack(tuple(small)))
            small = []
    if small:
        packs.append(Pack(tuple(small)))
    return packs


def upload(entries: Entries, pack: Pack, folder: Path) -> None:
    if any(entries.lacks(part) for part in pack.parts):
        for part, content in zip(pack.parts, _contents(pack, folder), strict=False):
            entries.write(part, content)


def fetch(entries: Entries, pack: Pack, folder: Path) -> None:
    """The files' folders must be there, and the files must not."""
    parts, held = iter(pack.parts), memoryview(b"")
    for file in pack.files:
        digest, wanted = hashlib.sha256(), file.size
        with (folder / file.path).open("xb") as target:
            while wanted:
                held = held or memoryview(_part(entries, next(parts, None)))
                piece, held = held[:wanted], held[wanted:]
                target.write(piece)
                digest.update(piece)
                wanted -= len(piece)
        if digest.hexdigest() != file.sha256:
            raise Damaged


def _part(entries: Entries, name: str | None) -> bytes:
    if not name or not (content := entries.read(name, bytes)):
        raise Damaged
    return content


def _contents(pack: Pack, folder: Path) -> Iterator[bytes]:
    part = bytearray()
    for file in pack.files:
        with (folder / file.path).open("rb") as source:
            while piece := source.read(PART_BYTES - len(part)):
                part += piece
                if len(part) == PART_BYTES:
                    yield bytes(part)
                    part.clear()
    if part:
        yield bytes(part)
