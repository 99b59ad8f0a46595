"""How the files that a build is given differ from those of an earlier build."""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.execute.context import JobContext
from linkmatrix.spec.fields import environment_name
from linkmatrix.store.store import Store

SOURCE = "$SRC/"
_EMPTY = hashlib.sha256().hexdigest()
Listing = Mapping[str, tuple[str, str]]  # the kind and content of each path, as in `$SRC/lib.c`


class BuildsClean(Exception):
    """Says why the earlier build will not do."""


@dataclass(frozen=True)
class Changes:
    before: Listing
    after: Listing
    paths: tuple[str, ...]

    @classmethod
    def between(cls, before: Listing, after: Listing) -> "Changes":
        paths = {path for path, _ in before.items() ^ after.items()}
        return cls(before, after, tuple(sorted(paths)))

    @property
    def added(self) -> list[str]:
        return [path for path in self.paths if path not in self.before]

    def is_an_edit(self, path: str) -> bool:
        """Only the bytes of a file differ."""
        kinds = {side[path][0] if path in side else None for side in (self.before, self.after)}
        return kinds in ({"file"}, {"executable"})

    def without(self, paths: Iterable[str]) -> "Changes":
        return Changes(self.before, self.after, tuple(sorted(set(self.paths).difference(paths))))


def listing(store: Store, folder: Path, top: str = SOURCE) -> dict[str, tuple[str, str]]:
    return {top + entry.path: (entry.kind, entry.content) for entry in store.listing(folder)}


def given_files(context: JobContext) -> Listing:
    """Those of its source, and of the outputs that it needs."""
    files: dict[str, tuple[str, str]] = {}
    for top, folder in _given_folders(context).items():
        files |= listing(context.store, folder, top)
    return files


def _given_folders(context: JobContext) -> dict[str, Path]:
    outputs = context.outputs.values()
    folders = {f"$OUT_{environment_name(each.name)}/": each.folder for each in outputs}
    return {SOURCE: context.source.path, **folders} if context.source else folders


def in_source(path: str) -> str:
    return path.removeprefix(SOURCE)


def unseen(changes: Changes, unread: frozenset[str], context: JobContext, script: str) -> set[str]:
    """The changed paths that would have made no difference to the earlier build.

    A file can come or go unseen only in a folder that was not opened. A build may still ask
    whether it exists, but then something that the build reads has its name.
    Nor does `test -s` open a file, so an edit from or to an empty one always counts.
    """
    edits = (path for path in changes.paths if changes.is_an_edit(path) and path in unread)
    found = {
        path for path in edits if _EMPTY not in (changes.before[path][1], changes.after[path][1])
    }
    names: dict[str, bytes] = {}
    for path in changes.paths:
        if (path in changes.before) != (path in changes.after):
            folder, name = _in_lasting_folder(path, changes)
            if folder in unread and (path in unread or path not in changes.before):
                names[path] = os.fsencode(name)
    if not names:
        return found
    unnamed = {name for name in names.values() if name not in os.fsencode(script)}
    for content in _read_contents(changes, unread, context):
        unnamed = {name for name in unnamed if name not in content}
    return found | {path for path, name in names.items() if name in unnamed}


def _in_lasting_folder(path: str, changes: Changes) -> tuple[str, str]:
    """The innermost folder that both sides have, and the name in it that leads to the path."""
    folder, name = posixpath.split(path)
    while "/" in folder and not (folder in changes.before and folder in changes.after):
        folder, name = posixpath.split(folder)
    return folder, name


def _read_contents(
    changes: Changes, unread: frozenset[str], context: JobContext
) -> Iterator[bytes]:
    for top, folder in _given_folders(context).items():
        for path, (kind, content) in changes.after.items():
            if not path.startswith(top) or path in unread or path not in changes.before:
                continue
            if kind == "link":
                yield os.fsencode(content)
            elif kind != "folder":
                yield (folder / path.removeprefix(top)).read_bytes()
