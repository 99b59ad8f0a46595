"""Digests, copies and removal of folder trees."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

# The mtime of everything in $SRC. Not 0, which some tools read as "unset" and zip cannot hold.
SOURCE_DATE_EPOCH = 1_700_000_000


class Entry(NamedTuple):
    """One path of a tree. `content` is a file's SHA-256, a link's target, or empty."""

    path: str
    kind: Literal["file", "executable", "link", "folder"]
    content: str


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def entries_digest(entries: Iterable[Entry]) -> str:
    digest = hashlib.sha256()
    for entry in sorted(entries):
        digest.update(os.fsencode("\0".join(entry)) + b"\0")
    return digest.hexdigest()


def walk(folder: Path, prefix: str = "") -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything below the folder with its relative path, parents first, following no link."""
    with os.scandir(folder) as listing:
        items = sorted(listing, key=lambda item: item.name)
    for item in items:
        yield prefix + item.name, item
        if item.is_dir(follow_symlinks=False):
            yield from walk(Path(item), f"{prefix}{item.name}/")


def entries(folder: Path) -> Iterator[Entry]:
    """The tree's files, links and folders. Sockets, pipes and devices are not part of a tree."""
    for path, item in walk(folder):
        mode = item.stat(follow_symlinks=False).st_mode
        if stat.S_ISLNK(mode):
            yield Entry(path, "link", os.readlink(item))  # noqa: PTH115 - Path would normalize it
        elif stat.S_ISDIR(mode):
            yield Entry(path, "folder", "")
        elif stat.S_ISREG(mode):
            digest = file_digest(Path(item))
            yield Entry(path, "executable" if mode & stat.S_IXUSR else "file", digest)


def tree_digest(folder: Path) -> str:
    """Covers paths, bytes, executable bits and link targets; not times or owners."""
    return entries_digest(entries(folder))


def normalize(folder: Path) -> None:
    """Make all that the digest leaves out the same in every tree: modes, times, special files."""
    folder.chmod(0o755)
    for _, item in walk(folder):
        path, mode = Path(item), item.stat(follow_symlinks=False).st_mode
        if stat.S_ISDIR(mode):
            path.chmod(0o755)
        elif stat.S_ISREG(mode):
            path.chmod(0o755 if mode & stat.S_IXUSR else 0o644)
        elif not stat.S_ISLNK(mode):
            path.unlink()
    for path in [folder, *(Path(item) for _, item in walk(folder))]:
        os.utime(path, (SOURCE_DATE_EPOCH, SOURCE_DATE_EPOCH), follow_symlinks=False)


def copy(source: Path, target: Path) -> None:
    """Copy a tree with its links, modes and times."""
    shutil.copytree(source, target, symlinks=True, copy_function=_copy_file, dirs_exist_ok=True)


def _copy_file(source: str, target: str) -> None:
    if Path(source).is_file():  # not a socket or a pipe
        shutil.copy2(source, target)


def is_folder(path: Path) -> bool:
    """And not a link to one, which a job may have put in its place."""
    return path.is_dir() and not path.is_symlink()


def move(source: Path, target: Path) -> None:
    """Within one file system, even a folder that a job made read-only."""
    reclaim(source)
    source.rename(target)


def remove(folder: Path) -> None:
    """Remove a tree, even one whose folders a job made read-only."""
    if folder.is_symlink():
        folder.unlink()
    elif folder.exists():
        reclaim(folder)
        shutil.rmtree(folder)


def reclaim(folder: Path) -> None:
    """Give the owner back the rights that a job took from a tree: to read it, and to empty it."""
    for path in chain([folder], (Path(item) for _, item in walk(folder))):
        mode = path.lstat().st_mode
        needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
        if mode & needed != needed:
            path.chmod(stat.S_IMODE(mode) | needed)
