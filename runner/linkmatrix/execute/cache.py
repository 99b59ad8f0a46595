"""Which remembered results a run may use."""

import hashlib
import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from linkmatrix.lock.verify import LockedInputs
from linkmatrix.store.store import Store


@dataclass(frozen=True)
class JobCache:
    store: Store
    no_cache: bool
    refresh: bool
    keep_images: bool
    # What this command has made itself is new enough, as for the two sides of a backport.
    made: set[str] = field(default_factory=set)
    terms: LockedInputs | None = None  # of a locked run
    list_packages: bool = False

    def recall(self, key: str, *, network: bool = False) -> dict[str, Any] | None:
        stale = self.no_cache or (self.refresh and network)
        return None if stale and key not in self.made else self.store.recall(key)

    def remember(self, key: str, record: dict[str, Any]) -> None:
        self.store.remember(key, record)
        self.made.add(key)


@cache
def code_digest() -> str:
    """Of linkmatrix itself: what a corrected rule would find is not in an older record."""
    digest = hashlib.sha256()
    for folder, inner, files in os.walk(Path(__file__).parent.parent):
        inner[:] = sorted(set(inner) - {"__pycache__", "starter"})
        for name in sorted(name for name in files if name.endswith(".py")):
            digest.update(Path(folder, name).read_bytes())
    return digest.hexdigest()
