"""Decides which records of finished jobs a run may use, and keeps new ones."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from linkmatrix.execute.context import JobContext

Record = dict[str, Any]


def get(context: JobContext, key: str, *, network: bool = False) -> Record | None:
    stale = context.options.no_cache or (context.options.refresh and network)
    if stale and key not in context.fresh_keys:
        return None
    return context.store.get_record(key)


def put(context: JobContext, key: str, record: Record, trees: Sequence[str] = ()) -> None:
    """`trees` are the digests of those that the record names."""
    context.store.put_record(key, record)
    context.fresh_keys.add(key)


def tree(context: JobContext, digest: str) -> Path | None:
    """One that a record names, if it is whole."""
    return context.store.verified_tree(digest)
