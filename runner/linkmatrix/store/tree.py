"""Folder trees: their digests, the remembered hashes of their files, copies and removal."""

import hashlib
import mmap
import os
import shutil
import stat
import subprocess
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

# The mtime of everything in $SRC. Not 0, which some tools read as "unset" and zip cannot hold.
SOURCE_DATE_EPOCH = 1_700_000_000

# A file can change again within one tick of its file system's clock and keep its times, so the
# hash of one this young is not remembered. The coarsest clock in use is FAT's.
_RACY_NANOSECONDS = 2_000_000_000


class Entry(NamedTuple):
    """One path of a tree. `content` is a file's SHA-256, a link's target, or empty."""

    path: str
    kind: Literal["file", "executable", "link", "folder"]
    content: str

    @property
    def is_file(self) -> bool:
        return self.kind in ("file", "executable")


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_if_readable(path: Path) -> str | None:
    try:
        return file_digest(path) if path.is_file() else None
    except OSError:
        return None


# Gives the digest of a file from its tree's folder, its path in that, and its status.
Hasher = Callable[[Path, str, os.stat_result], str]


def _hash_anew(folder: Path, path: str, status: os.stat_result) -> str:
    return file_digest(folder / path)


class Hashes:
    """Of the files of one folder: by their names, a stamp and a hash, as in git's index."""

    def __init__(self, known: Mapping[str, object]) -> None:
        self.known = known
        self.seen: dict[str, list[str]] = {}
        self._settled = time.time_ns() - _RACY_NANOSECONDS

    def of(self, folder: Path, name: str, status: os.stat_result) -> str:
        now = stamp(status)
        match self.known.get(name):
            case [known_stamp, str(digest)] if known_stamp == now:
                pass
            case _:
                digest = file_digest(folder / name)
        # No write leaves a stored file its constant time, so such a file is never too young.
        is_stored = status.st_mtime == SOURCE_DATE_EPOCH
        if is_stored or max(status.st_mtime_ns, status.st_ctime_ns) < self._settled:
            self.seen[name] = [now, digest]
        return digest


def stamp(status: os.stat_result) -> str:
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


@cache
def boot() -> str:
    """A power cut can leave a file its stamp and not its bytes, so no hash outlasts a boot."""
    return Path("/proc/sys/kernel/random/boot_id").read_text(encoding="ascii")


def entries_digest(entries: Iterable[Entry]) -> str:
    """Covers paths, bytes, executable bits and link targets; not times or owners."""
    digest = hashlib.sha256()
    for entry in sorted(entries):
        digest.update(os.fsencode("\0".join(entry)) + b"\0")
    return digest.hexdigest()


def walk(
    folder: Path | os.DirEntry[str], prefix: str = ""
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Everything below the folder with its relative path, parents first, following no link."""
    with os.scandir(folder) as listing:
        items = sorted(listing, key=lambda item: item.name)
    for item in items:
        yield prefix + item.name, item
        if item.is_dir(follow_symlinks=False):
            yield from walk(item, f"{prefix}{item.name}/")


def entries(folder: Path, hashed: Hasher = _hash_anew) -> Iterator[Entry]:
    """The tree's files, links and folders. Sockets, pipes and devices are not part of a tree."""
    for path, item in walk(folder):
        if found := entry(folder, path, item.stat(follow_symlinks=False), hashed):
            yield found


def entry(
    folder: Path, path: str, status: os.stat_result, hashed: Hasher = _hash_anew
) -> Entry | None:
    mode = status.st_mode
    if stat.S_ISREG(mode):
        kind: Literal["file", "executable"] = "executable" if mode & stat.S_IXUSR else "file"
        return Entry(path, kind, hashed(folder, path, status))
    if stat.S_ISLNK(mode):
        return Entry(path, "link", os.readlink(folder / path))  # noqa: PTH115 - Path normalizes it
    return Entry(path, "folder", "") if stat.S_ISDIR(mode) else None


def survey(draft: Path, hashed: Hasher) -> dict[Entry, os.stat_result]:
    """The entries of a future tree. Its folders get their mode, and special files are removed."""
    draft.chmod(0o755)
    found = {}
    for path, item in walk(draft):
        status = item.stat(follow_symlinks=False)
        if stat.S_ISDIR(status.st_mode) and stat.S_IMODE(status.st_mode) != 0o755:
            Path(item).chmod(0o755)
        elif stat.S_ISREG(status.st_mode) and not status.st_mode & stat.S_IRUSR:
            Path(item).chmod(stat.S_IMODE(status.st_mode) | stat.S_IRUSR)
            status = os.lstat(item)
        if each := entry(draft, path, status, hashed):
            found[each] = status
        else:
            Path(item).unlink()
    return found


def copy(source: Path, target: Path) -> None:
    """With its links, modes and times. cp is faster than Python, and shares blocks if it can."""
    _run("cp", "-RPp", "--", f"{source}/.", str(target))


def mentions(path: Path, names: Sequence[bytes]) -> bool:
    """Whether the bytes of a file, or the target of a link, hold one of the names."""
    if path.is_symlink():
        return any(name in os.fsencode(path.readlink()) for name in names)
    if not path.is_file() or not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        return any(data.find(name) >= 0 for name in names)


def is_folder(path: Path) -> bool:
    """And not a link to one, which a job may have put in its place."""
    return path.is_dir() and not path.is_symlink()


def make_folder(path: Path) -> None:
    """In place of whatever else lies there, or on the way."""
    try:
        path.mkdir(parents=True, exist_ok=True)
    except FileExistsError:
        path.unlink()
        path.mkdir(exist_ok=True)
    except NotADirectoryError:
        make_folder(path.parent)
        path.mkdir(exist_ok=True)


def move(source: Path, target: Path) -> None:
    """Within one file system, even a folder that a job made read-only."""
    if is_folder(source):
        reclaim(source)
    source.rename(target)


def remove(path: Path) -> None:
    """Remove a file or a tree, even one whose folders a job made read-only."""
    if not is_folder(path):
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path, ignore_errors=True)
        if path.exists():
            reclaim(path)
            shutil.rmtree(path)
    except RecursionError:  # nested deeper than Python goes
        _run("rm", "-rf", "--", str(path))


def reclaim(folder: Path) -> None:
    """Give the owner back the rights that a job took from a tree: to read it, and to empty it."""
    for path in chain([folder], (Path(item) for _, item in walk(folder))):
        mode = path.lstat().st_mode
        needed = stat.S_IRWXU if stat.S_ISDIR(mode) else stat.S_IRUSR
        if mode & needed != needed:
            path.chmod(stat.S_IMODE(mode) | needed)


def _run(*words: str) -> None:
    # In a session of its own, or Ctrl-C would turn into a fault.
    done = subprocess.run(words, capture_output=True, start_new_session=True)
    if done.returncode:
        raise OSError(os.fsdecode(done.stderr).partition("\n")[0])
