"""What one job compiled and linked, as the watcher saw it.

A path starts with the variable of the job's folder that holds it, as in `$SRC/lib.c`, so that it
is the same on both sides and on every engine.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

FORMAT = 2  # a stored compilation of another format is made again
_INDEX = "index.json"

Version = tuple[str, str]  # a path and a digest


@dataclass(frozen=True, slots=True)
class SeenFile:
    """One version of a file that a compiler read."""

    path: str  # with links resolved
    digest: str
    printed: frozenset[int]  # the lines of which the preprocessor left code
    emptied: frozenset[int]  # those of which it left only an empty statement
    drops: frozenset[str]  # the macros that it calls and that never kept an argument

    @property
    def version(self) -> Version:
        return self.path, self.digest


@dataclass(frozen=True, slots=True)
class Step:
    """One run of a compiler, linker or archiver, or of a program that the job made."""

    output: str
    sources: tuple[str, ...]  # on its command line
    objects: tuple[str, ...]  # and static libraries
    units: tuple[tuple[int, ...], ...]  # each translation unit, as places in `Compilation.files`
    aliases: Mapping[str, int]  # the names of the files that it reached through a link
    notes: Mapping[str, str]  # gcov's files, if it was instrumented: their digests, by path
    failed: bool

    @property
    def files(self) -> frozenset[int]:
        return frozenset().union(*self.units)


class Compilation:
    """A zip file with an index, and the content of each file under its digest."""

    def __init__(self, packed: bytes) -> None:
        self.packed = packed
        self._archive = zipfile.ZipFile(io.BytesIO(packed))

    @classmethod
    def of(
        cls,
        files: list[SeenFile],
        steps: list[Step],
        contents: Mapping[str, bytes],
        unwatched: str | None,
    ) -> "Compilation":
        index = {
            "unwatched": unwatched,
            "files": [
                [f.path, f.digest, sorted(f.printed), sorted(f.emptied), sorted(f.drops)]
                for f in files
            ],
            "steps": [asdict(step) for step in steps],
        }
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.writestr(_INDEX, json.dumps(index))
            for digest, content in contents.items():
                archive.writestr(digest, content)
        return cls(packed.getvalue())

    def content(self, digest: str) -> bytes:
        return self._archive.read(digest)

    @cached_property
    def _index(self) -> dict[str, Any]:
        return dict(json.loads(self._archive.read(_INDEX)))

    @property
    def unwatched(self) -> str | None:
        """Why the job may have compiled more than is listed here."""
        reason = self._index["unwatched"]
        return str(reason) if reason else None

    @cached_property
    def files(self) -> list[SeenFile]:
        return [
            SeenFile(path, digest, frozenset(printed), frozenset(emptied), frozenset(drops))
            for path, digest, printed, emptied, drops in self._index["files"]
        ]

    def beside(self, file: int) -> list[int]:
        """The files that share a translation unit with it."""
        units = (unit for step in self.steps for unit in step.units if file in unit)
        return sorted(frozenset().union(*units))

    @cached_property
    def steps(self) -> list[Step]:
        return [
            Step(
                step["output"],
                tuple(step["sources"]),
                tuple(step["objects"]),
                tuple(map(tuple, step["units"])),
                step["aliases"],
                step["notes"],
                step["failed"],
            )
            for step in self._index["steps"]
        ]
