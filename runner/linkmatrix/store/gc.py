"""Frees the space of what no run has used lately."""

import time
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.store import IN_USE, Store, tree


@dataclass(frozen=True)
class Collected:
    removed: int
    freed_bytes: int
    kept_bytes: int


def collect(store: Store, unused_seconds: float, *, dry_run: bool = False) -> Collected:
    """Remove each entry last used longer ago than that. Waits until no run uses the store."""
    removed = freed = kept = 0
    with store.lock(IN_USE):
        horizon = time.time() - unused_seconds
        left_by_killed_runs = list(store.root.glob("scratch/*"))
        entries = [p for g in ("records/*", "trees/*", "areas/*/*") for p in store.root.glob(g)]
        for entry in [*left_by_killed_runs, *entries]:
            size = _size(entry)
            if entry.parent.name != "scratch" and entry.stat().st_mtime > horizon:
                kept += size
                continue
            removed, freed = removed + 1, freed + size
            if not dry_run:
                store.discard(entry)
    return Collected(removed, freed, kept)


def _size(entry: Path) -> int:
    return tree.size(entry) if entry.is_dir() else entry.stat().st_size
