"""The entries of the shared cache, each compressed and under a checksum.

v1/trusted/      what trusted runs made; every run reads it
v1/untrusted/    what untrusted runs made; only they read it

Each has `records/<key>`, `listings/<digest of a tree>` and `packs/<name>.<part>`.
"""

import hashlib
import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from threading import Event
from typing import Any, TypeVar

from linkmatrix.shared_cache.address import Address
from linkmatrix.shared_cache.connection import Connection, Unavailable

MOST_BYTES = 256 << 20  # of one entry, unpacked
T = TypeVar("T")


class Damaged(Exception):
    """An entry is not what its name says."""


class SharedCache:
    """One command's use of it."""

    def __init__(self, address: Address) -> None:
        self.connection = Connection(address)
        self.has_damage = False
        self._notes: set[str] = set()

    def note(self, text: str) -> None:
        self._notes.add(text)

    def note_damage(self) -> None:
        self.has_damage = True
        self.note(
            f"The shared cache {self.connection.address} has damaged or incomplete entries. "
            "They were not used."
        )

    @property
    def notes(self) -> list[str]:
        notes = sorted(self._notes)
        if fault := self.connection.fault:
            notes.insert(0, f"The shared cache {self.connection.address} {fault}.")
        return notes


@dataclass(frozen=True)
class Entries:
    """The cache as a trusted or an untrusted job sees it."""

    cache: SharedCache
    trusted: bool
    stop: Event
    overwrite: bool = False

    def read(self, name: str, decode: Callable[[bytes], T]) -> T | None:
        """The first intact copy. `decode` raises `Damaged` for content that it cannot accept."""
        for trusted in self._readable:
            if (found := self._read(trusted, name, decode)) is not None:
                return found
        return None

    def offer(self, name: str, content: bytes) -> None:
        """For an entry that is named by its content."""
        if self.lacks(name):
            self.write(name, content)

    def lacks(self, name: str) -> bool:
        # Where one entry was damaged, it means little that another exists.
        if self.overwrite or self.cache.has_damage:
            return True
        paths = (_path(trusted, name) for trusted in self._readable)
        return not any(self.cache.connection.exists(path, self.stop) for path in paths)

    def write(self, name: str, content: bytes) -> None:
        path, packed = _path(self.trusted, name), zlib.compress(content, level=1)
        self.cache.connection.write(path, _checksum(path, packed) + packed, self.stop)

    def record(self, key: str, *, trusted: bool) -> dict[str, Any] | None:
        """From the one half or the other, since a caller must know who made it."""
        if trusted in self._readable:
            with suppress(Unavailable):
                return self._read(trusted, f"records/{key}", _record)
        return None

    def put_record(self, key: str, record: dict[str, Any]) -> None:
        self.write(f"records/{key}", json.dumps(record).encode())

    def remove_record(self, key: str) -> None:
        with suppress(Unavailable):
            self.cache.connection.remove(_path(self.trusted, f"records/{key}"), self.stop)

    @property
    def _readable(self) -> tuple[bool, ...]:
        return (True,) if self.trusted else (True, False)

    def _read(self, trusted: bool, name: str, decode: Callable[[bytes], T]) -> T | None:
        path = _path(trusted, name)
        stored = self.cache.connection.read(path, self.stop, large=not name.startswith("records/"))
        if stored is None:
            return None
        try:
            return decode(_unpacked(path, stored))
        except Damaged:
            self.cache.note_damage()
            return None


def from_json(content: bytes) -> object:
    try:
        return json.loads(content)
    except (ValueError, RecursionError):
        raise Damaged from None


def _record(content: bytes) -> dict[str, Any]:
    if not isinstance(record := from_json(content), dict):
        raise Damaged
    return record


def _path(trusted: bool, name: str) -> str:
    return f"v1/{'trusted' if trusted else 'untrusted'}/{name}"


def _checksum(path: str, packed: bytes) -> bytes:
    """It covers the path, so that an entry which was copied to another is not believed there."""
    return hashlib.sha256(path.encode() + packed).digest()


def _unpacked(path: str, stored: bytes) -> bytes:
    checksum, packed = stored[:32], stored[32:]
    if checksum != _checksum(path, packed):
        raise Damaged
    try:
        return zlib.decompressobj().decompress(packed, MOST_BYTES)
    except zlib.error:
        raise Damaged from None
