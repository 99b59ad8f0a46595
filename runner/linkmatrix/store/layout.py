"""Tells a store from other folders, and its entries from other files that lie in it."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.store import locks, tree

MARK = "LINKMATRIX-STORE.TAG"
PARTS = ("trees", "records", "areas", "locks", "scratch")
CACHE_TAG = "CACHEDIR.TAG"
CACHE_SIGNATURE = b"Signature: 8a477f597d28d172789f06886806bc55\n"

HASH = "[0-9a-f]{64}"
COMMAND = "[0-9a-f]{12}"  # the name of a running command
_CACHE = r"[A-Za-z0-9_][A-Za-z0-9_.-]*"

POOL, POOLED = "areas/files", rf"{HASH}-(644|755)-\d+"

# The names that linkmatrix gives in each folder. Nothing of another name is ever removed.
ENTRIES = {
    "scratch": rf"({COMMAND}\.)?[0-9a-f]{{12}}",
    "records": rf"{HASH}\.(json|index)",
    "trees": HASH,
    "areas/accounts": rf"{HASH}-\d+-\d+",
    "areas/archive-files": HASH,
    "areas/caches": _CACHE,
    "areas/downloads": HASH,
    "areas/failed": HASH,
    "areas/git": HASH,
    "areas/image-files": HASH,
    "areas/images": HASH,
    "areas/logs": f"{HASH}|images",
    "areas/on-hosts": f"{HASH}|cache-{_CACHE}",
    "areas/outputs": rf"{HASH}(-\d+)?",
    "areas/sif": HASH,
}


def prepare(root: Path) -> None:
    """Makes a new store, or readies one that is there. Any other folder is left as it is."""
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Listed first: another command that is making this store marks it before all else.
    held = sorted(path.name for path in root.iterdir() if path.name != "lost+found")
    if not (root / MARK).is_file():
        if held and not _is_unmarked_store(root, held):
            shown = next((name for name in held if name != CACHE_TAG), CACHE_TAG)
            raise InputError(
                f"{root} is not a store, and holds {shown!r}; name a new or empty folder"
            )
        (root / MARK).touch(mode=0o600)
    mark_as_output(root)
    # Not the root, which may be a mount point that belongs to someone else.
    for part in PARTS:
        tree.make_folder(root / part)
        make_private(root / part)


def make_private(folder: Path) -> None:
    mode = stat.S_IMODE(folder.stat().st_mode)
    if mode & 0o077:
        folder.chmod(mode & ~0o077)


def mark_as_output(folder: Path) -> None:
    """Keep a folder out of any `dir` source that it lies in, and out of backups."""
    tag = folder / CACHE_TAG
    if not tag.exists():
        tag.write_bytes(CACHE_SIGNATURE)


def is_output(folder: Path) -> bool:
    """Whether linkmatrix tagged it. Other tools put more than the signature in their tags."""
    try:
        return (folder / CACHE_TAG).read_bytes() == CACHE_SIGNATURE
    except OSError:
        return False


def salt(root: Path) -> bytes:
    """Random bytes of this store's own. Its mark holds them."""
    mark = root / MARK
    with locks.hold(root / "locks" / "salt"):
        if not mark.stat().st_size:
            mark.chmod(0o600)
            mark.write_text(f"This is a linkmatrix store: {os.urandom(32).hex()}\n", "ascii")
        return mark.read_bytes()


def entries(root: Path, folder: str) -> Iterator[Path]:
    """What linkmatrix made in one of the folders of `ENTRIES`."""
    for path in named(root, folder, ENTRIES[folder]):
        # Nearly any name can be a cache's, but a cache is a folder.
        if folder != "areas/caches" or path.is_dir():
            yield path


def named(root: Path, folder: str, pattern: str) -> list[Path]:
    """Never a link or what lies behind one, since linkmatrix makes none there."""
    parent = root / folder
    if parent.resolve() != parent:
        return []
    matching = (path for path in parent.glob("*") if re.fullmatch(pattern, path.name))
    return [path for path in matching if not path.is_symlink()]


def _is_unmarked_store(root: Path, held: list[str]) -> bool:
    """Version 0.1 gave a store no mark, so it is known by what only linkmatrix writes."""
    if (root / "locks" / "removal").is_file() and named(root, "locks", HASH):
        return True
    if any(_has_checksum(record) for record in entries(root, "records")):
        return True
    # Or it holds nothing yet. Its parts are made in order, and a kill may have cut that short.
    parts = PARTS[: len(held) - 1]
    if set(held) != {CACHE_TAG, *parts} or not is_output(root):
        return False
    return all(_holds_only_locks(root, part) for part in parts)


def _has_checksum(record: Path) -> bool:
    return record.is_file() and record.read_bytes().startswith(b'{"seal": "')


def _holds_only_locks(root: Path, part: str) -> bool:
    if not tree.is_folder(root / part):
        return False
    return set((root / part).iterdir()) <= set(named(root, "locks", HASH))
