"""Frees the store, least recently used first, while runs go on using it."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from linkmatrix.store import layout, tree, usage
from linkmatrix.store.sizes import Sizes
from linkmatrix.store.store import Store


@dataclass(frozen=True)
class Collected:
    removed: int
    freed_bytes: int
    kept_bytes: int
    in_use_bytes: int  # of the kept: what would have gone, but for a run that may be using it


class _Candidate(NamedTuple):
    used: float
    path: Path


def collect(
    store: Store,
    *,
    unused_seconds: float | None = None,
    max_bytes: int | None = None,
    only_above: int = 0,
    spared: Callable[[Path], bool] = lambda _: False,
    dry_run: bool = False,
) -> Collected:
    """Removes what killed runs left, what was last used longer ago, and what exceeds the size.

    The size binds only a store that is larger than `only_above`.
    """
    with store.lock("gc"):
        sizes, now = Sizes(), time.time()
        entries = _entries(store, sizes)
        total, removed, in_use = sizes.total, 0, []
        if total <= only_above:
            max_bytes = None
        with store.scratch() as trash:
            for entry in filter(lambda entry: not spared(entry.path), entries):
                scratch = entry.path.parent == store.root / "scratch"
                old = unused_seconds is not None and max(now - entry.used, 0) >= unused_seconds
                excess = max_bytes is not None and sizes.total > max_bytes
                if not (scratch or old or (excess and not sizes.is_empty(entry.path))):
                    continue
                if _discard(store, entry, trash, dry_run=dry_run):
                    removed += 1
                    sizes.subtract(entry.path)
                else:
                    in_use.append(entry.path)
            _unlink_trees(store, trash)
        strays = _sweep_pool(store, sizes, dry_run=dry_run)
    kept = sizes.total
    for path in in_use:
        sizes.subtract(path)
    return Collected(removed, total - kept + strays, kept, kept - sizes.total)


def _entries(store: Store, sizes: Sizes) -> list[_Candidate]:
    """Scratch folders, then the least recently used."""
    entries = []
    for folder in layout.ENTRIES:
        for path in layout.entries(store.root, folder):
            with suppress(FileNotFoundError):  # a run has just removed it
                used = path.lstat().st_mtime
                sizes.add(path)
                entries.append(_Candidate(used, path))
    return sorted(entries, key=lambda each: (each.path.parent != store.root / "scratch", each.used))


def _discard(store: Store, entry: _Candidate, trash: Path, *, dry_run: bool) -> bool:
    """Runs wait only for the rename, not for the deletion."""
    with usage.removing(store.root), suppress(FileNotFoundError):
        if usage.is_in_use(store.root, entry.path) or entry.path.lstat().st_mtime != entry.used:
            return False
        if not dry_run:
            entry.path.rename(trash / f"{entry.path.parent.name}-{entry.path.name}")
    return True


def _unlink_trees(store: Store, trash: Path) -> None:
    """Through the pool, or the next run would hash each file that they shared with others."""
    for folder in trash.glob("trees-*"):
        # What a damaged tree keeps goes with the trash.
        with store.pool() as pool, suppress(OSError):
            for _, item in tree.walk(folder):
                if item.is_file(follow_symlinks=False):
                    pool.unlink(item.path)


def _sweep_pool(store: Store, sizes: Sizes, *, dry_run: bool) -> int:
    """Removes the files that no tree has. Gives the bytes of those that no entry had before."""
    folder, strays = store.root / layout.POOL, 0
    if folder.resolve() != folder or not folder.is_dir():
        return 0
    with store.pool() as pool, os.scandir(folder) as items:
        for item in items:
            if re.fullmatch(layout.POOLED, item.name) and item.is_file(follow_symlinks=False):
                status = item.stat(follow_symlinks=False)
                if status.st_nlink > 1:
                    continue
                if not sizes.has_counted(status):
                    strays += status.st_size
                if not dry_run:
                    pool.unlink(item.path)
    return strays
