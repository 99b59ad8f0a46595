"""Keeps a store under a size.

To measure a store is to look at each file of each tree, which takes too long for every run. So a
ledger holds the last measurement and what commands have added since.
"""

import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from linkmatrix.store.gc import Collected, collect
from linkmatrix.store.sizes import size_of
from linkmatrix.store.store import Store, key_of

_LEDGER = key_of("ledger")
# Freeing a little more than is needed spares the next runs a measurement.
_SHARE_TO_KEEP = 0.8
# A store that cannot get under its size is not measured again for each new record.
_SHARE_WORTH_MEASURING = 0.01
# A command that is killed adds nothing to the ledger.
_TRUSTED_SECONDS = 86400

# What `images load` brought may be the only copy, and a failed job's files wait for `shell`.
_SPARED_AREAS = ("images", "downloads", "git", "failed", "on-hosts")
# A saved image is found by its record. Only remembered hashes are larger than this.
_SPARED_RECORD_BYTES = 16 << 10


@dataclass
class _Ledger:
    measured: int = 0
    measured_at: float = 0
    measured_for: int = 0  # the limit at that time
    added: int = 0
    areas: dict[str, int] = field(default_factory=dict)  # the size of each, when last used

    def calls_for_measuring(self, limit: int) -> bool:
        if limit != self.measured_for:
            return True
        if self.added > 0 and time.time() - self.measured_at > _TRUSTED_SECONDS:
            return True
        if self.measured > limit:
            return self.added > limit * _SHARE_WORTH_MEASURING
        return self.measured + self.added > limit


def enforce(store: Store, limit: int) -> Collected | None:
    """For the end of a command, while it has the store in use. None if nothing was measured."""
    with store.lock(_LEDGER):
        ledger = _Ledger(**store.get_record(_LEDGER) or {})
        _enter_growth(ledger, store)
        collected = None
        if ledger.calls_for_measuring(limit):
            target = int(limit * _SHARE_TO_KEEP)
            collected = collect(store, max_bytes=target, only_above=limit, spared=_is_spared)
            areas = {name: n for name, n in ledger.areas.items() if (store.root / name).exists()}
            ledger = _Ledger(collected.kept_bytes, time.time(), limit, areas=areas)
        store.put_record(_LEDGER, asdict(ledger))
    return collected


def forget(store: Store) -> None:
    """For a command that has no limit, since it keeps no ledger."""
    store.remove_record(_LEDGER)


def _enter_growth(ledger: _Ledger, store: Store) -> None:
    added, areas = store.growth.take()
    ledger.added += added
    for name in areas:
        with suppress(FileNotFoundError):
            size = size_of(store.root / name)
            ledger.added += max(size - ledger.areas.get(name, 0), 0)
            ledger.areas[name] = size


def _is_spared(entry: Path) -> bool:
    if entry.parent.name == "records":
        with suppress(FileNotFoundError):
            return entry.stat().st_size <= _SPARED_RECORD_BYTES
    return entry.parent.name in _SPARED_AREAS
