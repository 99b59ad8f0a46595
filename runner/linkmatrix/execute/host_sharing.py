"""Shares builds of the host engine, which are made in place, between stores.

Their keys name the store. That is left out of the shared key, so only a build whose files do not
name the store either may go under it.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from linkmatrix.execute import cache
from linkmatrix.execute.context import JobContext
from linkmatrix.shared_cache import trees as shared_trees
from linkmatrix.shared_cache.entries import Damaged, Entries, SharedCache
from linkmatrix.spec.model import Build
from linkmatrix.store import tree
from linkmatrix.store.layout import HASH
from linkmatrix.store.store import key_of

# How gzip, zip, xz, zstd, bzip2, lz4, deb and rpm files begin. A path in one cannot be seen.
_COMPRESSED = (
    *(b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"BZh", b"\x04\x22\x4d\x18"),
    *(b"!<arch>\ndebian", b"\xed\xab\xee\xdb"),
)


def portable_key(context: JobContext, key: str) -> str | None:
    """Only a clean, plain build has one. What a check finds depends on where the files lie."""
    if not isinstance(context.job.spec, Build):
        return None
    inputs = cache.build_inputs(context, context.job.spec)
    if key_of(inputs) != key:
        return None
    needs = {need.name: need.digest for need in context.outputs.values()}
    return key_of({**inputs, "engine": {**inputs["engine"], "store": None}, "needs": needs})


def movable_output(context: JobContext, shared: SharedCache, record: dict[str, Any]) -> Path | None:
    """The build's output, if it and the work tree would be the same in another store."""
    store, output = context.store, _prefix(context, record["prefix"])
    if not store.holds(output, record["output"]):
        return None
    # A relative path to a prefix has only the name of its folder.
    prefixes = [output, *(need.folder for need in context.outputs.values())]
    names = [prefix.parent.name for prefix in prefixes]
    # Debug information names the scratch folder, which is gone in this store too.
    obstacle = _first_naming(output, [*names, f"{store.root}/areas", f"{store.root}/trees"])
    if not obstacle and record["tree"] and (work_tree := store.verified_tree(record["tree"])):
        obstacle = _first_naming(work_tree, [*names, str(store.root)])
    if obstacle:
        shared.note(
            f"The build {context.job.name} is not shared: it was made with no container, "
            f"and its file {obstacle} may name a path in this store."
        )
        return None
    return output


def installed(
    context: JobContext, shared: Entries, key: str, record: dict[str, Any]
) -> dict[str, Any] | None:
    """The fetched record, once its output lies at a prefix of this store."""
    store, digest = context.store, str(record.get("output"))
    name = store.public_name(key_of(["fetched", key, digest]))
    with shared_trees.best_effort(shared.cache), store.lock(name, stop=context.stop):
        if not re.fullmatch(HASH, digest):
            raise Damaged
        shared_trees.fetch(shared, store, digest)
        if not store.holds(prefix := _prefix(context, name), digest):
            with store.scratch() as scratch:
                (scratch / "out").mkdir()
                store.copy_out(store.tree(digest), scratch / "out")
                tree.remove(prefix)
                (scratch / "out").rename(prefix)
        return {**record, "prefix": name}
    return None


def _prefix(context: JobContext, name: str) -> Path:
    return context.store.area("outputs", name) / context.job.name


def _first_naming(folder: Path, paths: Sequence[str]) -> str | None:
    encoded = [os.fsencode(path) for path in paths]
    for name, item in tree.walk(folder):
        if any(path in name for path in paths) or _is_compressed(item):
            return name
        if tree.mentions(Path(item), encoded):
            return name
    return None


def _is_compressed(item: os.DirEntry[str]) -> bool:
    if not item.is_file(follow_symlinks=False):
        return False
    with Path(item).open("rb") as file:
        return file.read(16).startswith(_COMPRESSED)
