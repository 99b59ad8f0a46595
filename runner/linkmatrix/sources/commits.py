"""A commit's files, straight from git's objects: no attribute, filter or hook has a say."""

import io
import os
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

from linkmatrix.errors import InputError
from linkmatrix.sources import git, submodules
from linkmatrix.sources.recipe import Recipe, stored_tree
from linkmatrix.sources.submodules import Repository
from linkmatrix.sources.writer import Writer
from linkmatrix.store import Store

SUBMODULE = "160000"
_LINK = "120000"
_EXECUTABLE = "100755"


class _Item(NamedTuple):
    mode: str
    object: str
    path: str


def commit_tree(repository: Repository, commit: str, recipe: Recipe, store: Store) -> str:
    """The digest of the commit's tree. Commits that differ in ignored files are read but once."""

    def fill(root: Path) -> None:
        export(repository, commit, "", Writer(root, f"commit {commit[:12]}"), recipe, store)

    return stored_tree(store, recipe, ["git", _items(repository, commit, "", recipe)], fill)


def export(
    repository: Repository, commit: str, prefix: str, writer: Writer, recipe: Recipe, store: Store
) -> None:
    """Write the commit's files below `prefix`, with those of its submodules."""
    items = _items(repository, commit, prefix, recipe)
    _write_blobs(repository, [item for item in items if item.mode != SUBMODULE], prefix, writer)
    for item in items:
        if item.mode == SUBMODULE:
            declared = git.attempt(repository.path, "cat-file", "blob", f"{commit}:.gitmodules")
            module = submodules.locate(repository, declared.stdout, item.path, item.object, store)
            if module:
                export(module, item.object, f"{prefix}{item.path}/", writer, recipe, store)


def _items(repository: Repository, commit: str, prefix: str, recipe: Recipe) -> list[_Item]:
    listing = os.fsdecode(git.output(repository.path, "ls-tree", "-rz", "--full-tree", commit))
    items = []
    for record in filter(None, listing.split("\0")):
        facts, _, path = record.partition("\t")
        mode, _, name = facts.split()
        if ".git" not in path.split("/") and recipe.wants(prefix + path, folder=mode == SUBMODULE):
            items.append(_Item(mode, name, path))
    return items


def _write_blobs(
    repository: Repository, items: Sequence[_Item], prefix: str, writer: Writer
) -> None:
    with _blob_stream(repository, items) as stream:
        for item in items:
            header = stream.readline().split()
            size = int(header[2]) if len(header) == 3 else 0
            content = stream.read(size) if size else b""
            if len(header) != 3 or len(content) != size or stream.read(1) != b"\n":
                raise InputError(
                    f"{repository.path} lacks the content of {item.path}: it is damaged, or is "
                    "a partial clone, made with --filter"
                )
            if item.mode == _LINK:
                writer.link(prefix + item.path, os.fsdecode(content))
            else:
                executable = item.mode == _EXECUTABLE
                writer.file(prefix + item.path, io.BytesIO(content), executable=executable)


@contextmanager
def _blob_stream(repository: Repository, items: Sequence[_Item]) -> Iterator[IO[bytes]]:
    # Asking for all at once spares two task switches a file, which a busy machine makes slow.
    with tempfile.TemporaryFile() as wanted:
        wanted.writelines(f"{item.object}\n".encode() for item in items)
        wanted.seek(0)
        with subprocess.Popen(
            git.command(repository.path, "cat-file", "--batch", "--buffer"),
            stdin=wanted,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=git.environment(),
        ) as reader:
            assert reader.stdout
            yield reader.stdout
