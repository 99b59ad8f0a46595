"""One folder of a commit as a source.

A commit's files, straight from git's objects and those of Git LFS: no filter or hook runs.
"""

import io
import os
import posixpath
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO
from urllib.parse import unquote, urlsplit

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.git import EXECUTABLE, LINK, SUBMODULE, TreeItem
from linkmatrix.sources import lfs, remote, submodules
from linkmatrix.sources.ignore import Ignore
from linkmatrix.sources.prepare import SourceFilter, stored_tree
from linkmatrix.sources.safe_write import Writer
from linkmatrix.sources.submodules import Repository
from linkmatrix.store import tree
from linkmatrix.store.store import Store


def commit_tree(
    repository: Repository, commit: str, source_filter: SourceFilter, store: Store
) -> str:
    """The digest of the commit's tree. Commits that differ in ignored files are read but once."""

    def fill(root: Path) -> None:
        export(repository, commit, "", Writer(root, f"commit {commit[:12]}"), source_filter, store)

    items = _items(repository, commit)
    identity = ["git", _wanted(items, "", source_filter), _attribute_files(items)]
    return stored_tree(store, source_filter, identity, fill)


def export(
    repository: Repository,
    commit: str,
    prefix: str,
    writer: Writer,
    source_filter: SourceFilter,
    store: Store,
) -> None:
    """Write the commit's files below `prefix`, with those of its submodules."""
    every = _items(repository, commit)
    items = _wanted(every, prefix, source_filter)
    blobs = [item for item in items if item.mode != SUBMODULE]
    if pointers := _write_blobs(repository, blobs, prefix, writer):
        with store.scratch() as folder:
            attributes = Writer(folder, f"commit {commit[:12]}")
            _write_blobs(repository, _attribute_files(every), "", attributes)
            filtered = lfs.filtered_in_folder(folder, pointers, store)
        objects, remedy = _lfs_objects(repository, commit)
        for path in filtered:
            lfs.replace_pointer(writer.root, prefix + path, pointers[path], objects, remedy)
    for item in items:
        if item.mode == SUBMODULE:
            declared = git.attempt(repository.path, "cat-file", "blob", f"{commit}:.gitmodules")
            module = submodules.locate(repository, declared.stdout, item.path, item.object, store)
            if module:
                export(module, item.object, f"{prefix}{item.path}/", writer, source_filter, store)


def _items(repository: Repository, commit: str) -> list[TreeItem]:
    items = git.tree_items(repository.path, commit)
    return [item for item in items if ".git" not in item.path.split("/")]


def _wanted(items: Sequence[TreeItem], prefix: str, source_filter: SourceFilter) -> list[TreeItem]:
    return [
        item
        for item in items
        if source_filter.wants(prefix + item.path, folder=item.mode == SUBMODULE)
    ]


def _attribute_files(items: Sequence[TreeItem]) -> list[TreeItem]:
    """They say which files Git LFS keeps, even if they are ignored."""
    named = [item for item in items if item.path.rpartition("/")[2] == ".gitattributes"]
    return [item for item in named if item.mode not in (SUBMODULE, LINK)]


def _lfs_objects(repository: Repository, commit: str) -> tuple[list[Path], str]:
    """Where they may lie on this machine, and how to get one that does not."""
    fetch = f"`git lfs fetch origin {commit}`"
    if repository.url is None:
        path = repository.path
    elif repository.url.startswith("file://"):
        path = Path(unquote(urlsplit(repository.url).path))
    else:
        path = Path(repository.url)
    if path.is_absolute() and git.is_repository(path):
        return lfs.object_folders(path), f"Run {fetch} in {path}"
    url = remote.without_credentials(repository.url or str(path))
    return [], f"Clone {url}, run {fetch} there, and name the clone as the source"


def _write_blobs(
    repository: Repository, items: Sequence[TreeItem], prefix: str, writer: Writer
) -> dict[str, lfs.Pointer]:
    """Gives those that read as Git LFS pointers."""
    pointers = {}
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
            if item.mode == LINK:
                writer.link(prefix + item.path, os.fsdecode(content))
            else:
                executable = item.mode == EXECUTABLE
                writer.file(prefix + item.path, io.BytesIO(content), executable=executable)
                if pointer := lfs.parse(content):
                    pointers[item.path] = pointer
    return pointers


@contextmanager
def _blob_stream(repository: Repository, items: Sequence[TreeItem]) -> Iterator[IO[bytes]]:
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


@dataclass(frozen=True, slots=True)
class _Below(SourceFilter):
    """Wants one path of a commit, and the submodules on the way to it."""

    top: str

    def wants(self, path: str, *, folder: bool = False) -> bool:
        if path.startswith(f"{self.top}/"):
            return SourceFilter.wants(self, path.removeprefix(f"{self.top}/"), folder=folder)
        return path == self.top or (folder and self.top.startswith(f"{path}/"))


def subdir_tree(
    repository: Repository, commit: str, subdir: str, source_filter: SourceFilter, store: Store
) -> str:
    """As in a `dir` source, a link to another part of the commit is replaced by a copy of it."""

    def take(wanted: _Below, target: Path, through: tuple[str, ...]) -> None:
        with store.scratch() as whole:
            writer = Writer(whole, f"commit {commit[:12]}")
            export(repository, commit, "", writer, wanted, store)
            if not os.path.lexists(whole / wanted.top):
                return
            tree.remove(target)
            (whole / wanted.top).rename(target)
        for link, path in _outward_links(target, wanted.top):
            # A link to a folder on its own way would be copied without end.
            if not any(PurePosixPath(step).is_relative_to(path) for step in through):
                take(_Below(Ignore(()), (), path), link, (*through, path))

    def fill(root: Path) -> None:
        root.rmdir()
        take(_Below(source_filter.ignore, source_filter.patches, subdir), root, (subdir,))
        if not tree.is_folder(root):
            raise InputError(f"commit {commit[:12]} has no folder {subdir}")

    return stored_tree(store, source_filter, ["git subdir", commit, subdir], fill)


def _outward_links(taken: Path, path: str) -> list[tuple[Path, str]]:
    """The links that leave what was taken from `path`, each with its target in the commit."""
    entries = {path: taken}
    if tree.is_folder(taken):
        entries = {f"{path}/{name}": Path(item) for name, item in tree.walk(taken)}
    found = []
    for name, entry in entries.items():
        if not entry.is_symlink():
            continue
        target = posixpath.normpath(PurePosixPath(name).parent / entry.readlink())
        in_the_commit = target.split("/")[0] not in ("", ".", "..")
        if in_the_commit and not PurePosixPath(target).is_relative_to(path):
            found.append((entry, target))
    return found
