"""Frees the store, least recently used first, while runs go on using it."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from linkmatrix.store import layout, usage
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
    size: int


def collect(
    store: Store,
    *,
    unused_seconds: float | None = None,
    max_bytes: int | None = None,
    dry_run: bool = False,
) -> Collected:
    """Removes what killed runs left, what was last used longer ago, and what exceeds the size."""
    with store.lock("gc"):
        entries, now = _entries(store), time.time()
        kept = total = sum(entry.size for entry in entries)
        removed = in_use = 0
        for entry in entries:
            scratch = entry.path.parent == store.root / "scratch"
            old = unused_seconds is not None and max(now - entry.used, 0) >= unused_seconds
            excess = max_bytes is not None and kept > max_bytes and entry.size > 0
            if not (scratch or old or excess):
                continue
            if _remove(store, entry, dry_run=dry_run):
                removed += 1
                kept -= entry.size
            else:
                in_use += entry.size
    return Collected(removed, total - kept, kept, in_use)


def _entries(store: Store) -> list[_Candidate]:
    """Scratch folders, then the least recently used."""
    entries = []
    for folder in layout.ENTRIES:
        for path in layout.entries(store.root, folder):
            with suppress(FileNotFoundError):  # a run has just removed it
                entries.append(_Candidate(path.lstat().st_mtime, path, _size(path)))
    return sorted(entries, key=lambda each: (each.path.parent != store.root / "scratch", each.used))


def _remove(store: Store, entry: _Candidate, *, dry_run: bool) -> bool:
    """Runs wait only for the rename, not for the deletion."""
    with store.scratch() as folder, usage.removing(store.root), suppress(FileNotFoundError):
        if usage.is_in_use(store.root, entry.path) or entry.path.lstat().st_mtime != entry.used:
            return False
        if not dry_run:
            entry.path.rename(folder / "discarded")
    return True


def _size(entry: Path) -> int:
    """Bears with files that a running job removes meanwhile, and with folders without end."""
    size = 0 if entry.is_dir() else entry.lstat().st_size
    with suppress(RecursionError):
        for folder, _, files in os.walk(entry):
            for name in files:
                with suppress(OSError):
                    size += Path(folder, name).lstat().st_size
    return size
