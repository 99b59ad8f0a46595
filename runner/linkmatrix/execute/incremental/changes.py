"""How the files that a build is given differ from those of an earlier build."""

import hashlib
import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from linkmatrix.execute.context import JobContext
from linkmatrix.reach.languages import is_source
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
    whether it exists, but then something that it reads names the file or the folder.
    Nor does `test -s` open a file, so an edit from or to an empty one always counts.
    """
    found, places = set(), {}
    for path in changes.paths:
        old, new = changes.before.get(path), changes.after.get(path)
        if old and new:
            if changes.is_an_edit(path) and path in unread and _EMPTY not in (old[1], new[1]):
                found.add(path)
        elif (place := _in_lasting_folder(path, changes))[0] in unread and (new or path in unread):
            places[path] = os.fsencode(posixpath.basename(place[0])), os.fsencode(place[1])
    if not places:
        return found
    unnamed = set(places.values())
    for path, content in chain([("", os.fsencode(script))], _read_files(changes, unread, context)):
        unnamed = {
            (folder, name)
            for folder, name in unnamed
            if name not in content and (is_source(path) or folder not in content)
        }
    return found | {path for path, place in places.items() if place in unnamed}


def _in_lasting_folder(path: str, changes: Changes) -> tuple[str, str]:
    """The innermost folder that both sides have, and the name in it that leads to the path."""
    folder, name = posixpath.split(path)
    while "/" in folder and not (folder in changes.before and folder in changes.after):
        folder, name = posixpath.split(folder)
    return folder, name


def _read_files(
    changes: Changes, unread: frozenset[str], context: JobContext
) -> Iterator[tuple[str, bytes]]:
    for top, folder in _given_folders(context).items():
        for path, (kind, content) in changes.after.items():
            if not path.startswith(top) or path in unread or path not in changes.before:
                continue
            if kind == "link":
                yield path, os.fsencode(content)
            elif kind != "folder":
                yield path, (folder / path.removeprefix(top)).read_bytes()
