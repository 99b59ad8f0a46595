"""Decides which records of finished jobs a run may use, and keeps new ones.

They come from the store, or else from the shared cache. Each is kept with its `Origin`, which a
job also takes on from every record that `get` gives it.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.execute import sharing
from linkmatrix.execute.context import JobContext
from linkmatrix.execute.origin import Origin, Record
from linkmatrix.shared_cache import trees as shared_trees
from linkmatrix.store.layout import HASH
from linkmatrix.store.store import key_of

_KEPT = "kept with"  # the field of a stored record that holds the rest of `_Kept`


@dataclass(frozen=True)
class _Kept:
    record: Record
    origin: Origin
    trees: Sequence[str] = ()
    made_here: bool = False


def get(context: JobContext, key: str, *, network: bool = False) -> Record | None:
    stale = context.options.no_cache or (context.options.refresh and network)
    if stale and key not in context.fresh_keys:
        return None
    if not (kept := _find(context, key)):
        return None
    context.origins.add(kept.origin)
    if kept.made_here and key not in context.fresh_keys:
        sharing.upload_if_absent(context, key, kept.record, kept.trees, kept.origin)
    return kept.record


def peek(context: JobContext, key: str) -> Record | None:
    """For choosing among records. The job must `get` the one that it goes on to use."""
    kept = _find(context, key)
    return kept.record if kept else None


def start_clean(context: JobContext) -> None:
    """What the job makes from here on owes nothing to the records that it was given."""
    context.origins.clear()


def get_all(context: JobContext, key: str) -> list[Record]:
    """Every version of a record that `put` overwrites, the store's first.

    Untrusted runs may have written some. So they are only hints of which keys to `get`.
    """
    versions = [kept.record for kept in _in_store(context, key)]
    for _, record in sharing.fetch(context, key):
        if record not in versions:
            versions.append(record)
    return versions


def put(context: JobContext, key: str, record: Record, trees: Sequence[str] = ()) -> None:
    """`trees` are the digests of those that the record names."""
    own = Origin.UNTRUSTED if context.options.untrusted else Origin.TRUSTED
    origin = max([own, *context.origins])
    _keep(context, key, _Kept(record, origin, trees, made_here=True))
    context.fresh_keys.add(key)
    if context.shared:
        context.store.remove_record(_failed_key(key))
        sharing.upload(context, key, record, trees, origin)


def remove(context: JobContext, key: str) -> None:
    """So that an older pass does not answer for a failure, here or on another machine."""
    context.store.remove_record(key)
    context.store.remove_record(_foreign_key(key))
    if context.shared:
        # The cache may be read-only, or down just now.
        context.store.put_record(_failed_key(key), {"failed": True})
        sharing.remove(context, key)


def tree(context: JobContext, digest: str) -> Path | None:
    """One that a record names, if it is whole."""
    store = context.store
    if not re.fullmatch(HASH, digest):  # the record may come from another machine
        return None
    if (found := store.verified_tree(digest)) or not (entries := sharing.entries(context)):
        return found
    with shared_trees.best_effort(entries.cache):
        shared_trees.fetch(entries, store, digest)
    return store.verified_tree(digest)


def _find(context: JobContext, key: str) -> _Kept | None:
    if kept := next(_in_store(context, key), None):
        return kept
    if not context.shared or context.store.get_record(_failed_key(key)):
        return None
    for origin, record in sharing.fetch(context, key):
        kept = _Kept(record, origin)
        _keep(context, key, kept)
        return kept
    return None


def _in_store(context: JobContext, key: str) -> Iterator[_Kept]:
    for place in (_foreign_key(key), key) if context.options.untrusted else (key,):
        if record := context.store.get_record(place):
            # Nobody knows who made a record that an earlier version left.
            origin, trees, made_here = record.pop(_KEPT, (Origin.UNTRUSTED, (), False))
            yield _Kept(record, Origin(origin), trees, made_here)


def _keep(context: JobContext, key: str, kept: _Kept) -> None:
    if kept.origin == Origin.FOREIGN:
        key = _foreign_key(key)
    else:
        context.store.remove_record(_foreign_key(key))  # it would hide this newer one
    context.store.put_record(key, {**kept.record, _KEPT: [kept.origin, kept.trees, kept.made_here]})


def _foreign_key(key: str) -> str:
    """No trusted run looks there."""
    return key_of(["from an untrusted run elsewhere", key])


def _failed_key(key: str) -> str:
    return key_of(["failed here", key])
