"""What a tree in the shared cache consists of."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.shared_cache.entries import Damaged, from_json
from linkmatrix.shared_cache.packs import File
from linkmatrix.store.store import Store
from linkmatrix.store.tree import Entry, entries_digest

FILES = ("file", "executable")


@dataclass(frozen=True)
class Listing:
    sizes: dict[Entry, int]  # of every entry; 0 for a folder or a link

    @classmethod
    def of(cls, folder: Path, store: Store) -> "Listing":
        sizes = dict.fromkeys(store.listing(folder), 0)
        for entry in sizes:
            if entry.kind in FILES:
                sizes[entry] = (folder / entry.path).lstat().st_size
        return cls(sizes)

    @classmethod
    def decode(cls, digest: str, content: bytes) -> "Listing":
        """Only if it has that digest, and all that it names lies within its own folders."""
        rows = from_json(content)
        if not isinstance(rows, list):
            raise Damaged
        listing = cls(dict(map(_row, rows)))
        folders = {entry.path for entry in listing.sizes if entry.kind == "folder"}
        if len({entry.path for entry in listing.sizes}) != len(rows):
            raise Damaged
        for entry in listing.sizes:
            parent, slash, name = entry.path.rpartition("/")
            if name in ("", ".", "..") or (slash and parent not in folders):
                raise Damaged
        if listing.digest != digest:
            raise Damaged
        return listing

    def encode(self) -> bytes:
        return json.dumps([[*entry, size] for entry, size in self.sizes.items()]).encode()

    @property
    def digest(self) -> str:
        return entries_digest(self.sizes)

    def entries(self, *kinds: str) -> list[Entry]:
        """Parents first."""
        return sorted(entry for entry in self.sizes if entry.kind in kinds)

    @property
    def files(self) -> list[File]:
        return [File(each.path, each.content, self.sizes[each]) for each in self.entries(*FILES)]


def _row(row: object) -> tuple[Entry, int]:
    match row:
        case [str(path), "file" | "executable" | "link" | "folder" as kind, str(text), int(size)]:
            if size >= 0 and _is_name(path + text):
                return Entry(path, kind, text), size
    raise Damaged


def _is_name(text: str) -> bool:
    try:
        return b"\0" not in os.fsencode(text)
    except UnicodeError:
        return False
