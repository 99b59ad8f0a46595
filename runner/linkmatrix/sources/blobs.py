"""Writes the blobs of a repository as files. One that the store has is linked, and not read."""

import io
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path
from typing import IO

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.git import EXECUTABLE, LINK, TreeItem
from linkmatrix.sources import lfs
from linkmatrix.sources.safe_write import Writer
from linkmatrix.store.store import Store, key_of
from linkmatrix.store.tree import Entry

# Of a repository's other commits, so that taking turns between two branches reads neither again.
_MOST_OTHER_BLOBS = 50_000


class Blobs:
    """`objects` is where they are read, and `repository` what the user calls that."""

    def __init__(self, repository: Path, objects: Path, store: Store) -> None:
        self._repository, self._objects, self._store = repository, objects, store

    def link_or_write(
        self, items: Sequence[TreeItem], prefix: str, writer: Writer
    ) -> dict[str, lfs.Pointer]:
        """Into a draft of a tree. Gives those that read as Git LFS pointers."""
        key = key_of(["blobs", str(self._repository)])
        known: dict[str, str] = self._store.get_record(key) or {}
        stored, others = {}, []
        for item in items:
            if item.mode != LINK and item.object in known:
                stored[_entry(prefix, item, known[item.object])] = item
            else:
                others.append(item)
        hashes: dict[str, str] = {}
        pointers = self.write(others, prefix, writer, hashes)
        # Only now, when the writer knows each link that a path must not pass through.
        writer.make_room(entry.path for entry in stored)
        with self._store.pool() as pool:
            lacking = pool.lend(writer.root, stored)
        self.write([stored[entry] for entry in lacking], prefix, writer, hashes)
        if hashes.keys() - known.keys():
            hashes |= {item.object: entry.content for entry, item in stored.items()}
            older = [pair for pair in known.items() if pair[0] not in hashes]
            with suppress(OSError):  # they only save time
                self._store.put_record(key, dict(older[-_MOST_OTHER_BLOBS:]) | hashes)
        return pointers

    def write(
        self, items: Sequence[TreeItem], prefix: str, writer: Writer, hashes: dict[str, str]
    ) -> dict[str, lfs.Pointer]:
        """Gives the pointers, and adds the SHA-256 of each other file to `hashes`, by blob id."""
        pointers: dict[str, lfs.Pointer] = {}
        if not items:
            return pointers
        with self._stream(items) as stream:
            for item in items:
                content = self._next(stream, item)
                if item.mode == LINK:
                    writer.link(prefix + item.path, os.fsdecode(content))
                    continue
                executable = item.mode == EXECUTABLE
                writer.file(prefix + item.path, io.BytesIO(content), executable=executable)
                if pointer := lfs.parse(content):
                    pointers[item.path] = pointer
                else:
                    hashes[item.object] = sha256(content).hexdigest()
        return pointers

    def _next(self, stream: IO[bytes], item: TreeItem) -> bytes:
        header = stream.readline().split()
        size = int(header[2]) if len(header) == 3 else 0
        content = stream.read(size) if size else b""
        if len(header) != 3 or len(content) != size or stream.read(1) != b"\n":
            raise InputError(
                f"{self._repository} lacks the content of {item.path}: it is damaged, or is "
                "a partial clone, made with --filter"
            )
        return content

    @contextmanager
    def _stream(self, items: Sequence[TreeItem]) -> Iterator[IO[bytes]]:
        # Asking for all at once spares two task switches a file, which a busy machine makes slow.
        with tempfile.TemporaryFile() as wanted:
            wanted.writelines(f"{item.object}\n".encode() for item in items)
            wanted.seek(0)
            with subprocess.Popen(
                git.command(self._objects, "cat-file", "--batch", "--buffer"),
                stdin=wanted,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=git.environment(),
            ) as reader:
                assert reader.stdout
                yield reader.stdout


def _entry(prefix: str, item: TreeItem, digest: str) -> Entry:
    return Entry(prefix + item.path, "executable" if item.mode == EXECUTABLE else "file", digest)
