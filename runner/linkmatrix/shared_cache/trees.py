"""Moves trees between the store and the shared cache, less the packs that the other side has."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

from linkmatrix.shared_cache import packs
from linkmatrix.shared_cache.connection import Unavailable
from linkmatrix.shared_cache.entries import Damaged, Entries, SharedCache
from linkmatrix.shared_cache.listing import Listing
from linkmatrix.shared_cache.packs import Pack
from linkmatrix.store.store import Store, key_of

PACKS_AT_ONCE = 4


@contextmanager
def best_effort(shared: SharedCache) -> Iterator[None]:
    """A transfer that fails is left unfinished, with a note. It never fails a job."""
    try:
        yield
    except Unavailable:
        pass  # the connection has its note
    except Damaged:
        shared.note_damage()
    except OSError as error:
        shared.note(f"A transfer with the shared cache failed on this machine: {error.strerror}.")


def upload(entries: Entries, store: Store, folder: Path) -> None:
    listing = Listing.of(folder, store)
    digest, all_packs = listing.digest, packs.divide(listing.files)
    _each(lambda pack: packs.upload(entries, pack, folder), all_packs)
    entries.offer(f"listings/{digest}", listing.encode())
    _remember(store, all_packs, digest)


def fetch(entries: Entries, store: Store, digest: str) -> None:
    """Puts the tree in the store, unless it is there by now."""
    with store.lock(f"fetching {digest}", stop=entries.stop):
        if not store.verified_tree(digest):
            _assemble(entries, store, digest)


def _assemble(entries: Entries, store: Store, digest: str) -> None:
    listing = entries.read(f"listings/{digest}", partial(Listing.decode, digest))
    if listing is None:
        raise Damaged
    all_packs = packs.divide(listing.files)
    with store.scratch() as scratch:
        folder = scratch / "tree"
        folder.mkdir()
        for entry in listing.entries("folder"):
            (folder / entry.path).mkdir()
        lacking = _copy_from_store(store, all_packs, folder)
        _each(lambda pack: packs.fetch(entries, pack, folder), lacking)
        for entry in listing.entries("executable"):
            (folder / entry.path).chmod(0o755)
        for entry in listing.entries("link"):  # last, so that nothing is written through one
            (folder / entry.path).symlink_to(entry.content)
        if store.put_tree(folder) != digest:
            raise Damaged
    _remember(store, all_packs, digest)


def _copy_from_store(store: Store, wanted: Sequence[Pack], folder: Path) -> list[Pack]:
    """Gives the packs that no tree of the store has."""
    verified_tree, lacking = cache(store.verified_tree), []
    for pack in wanted:
        holder = store.get_record(_holder_key(pack))
        if holder and (source := verified_tree(holder["tree"])):
            for file in pack.files:
                shutil.copyfile(source / file.path, folder / file.path)
        else:
            lacking.append(pack)
    return lacking


def _remember(store: Store, held: Sequence[Pack], digest: str) -> None:
    for pack in held:
        store.put_record(_holder_key(pack), {"tree": digest})


def _holder_key(pack: Pack) -> str:
    return key_of(["tree with the pack", pack.name])


def _each(transfer: Callable[[Pack], None], some: Sequence[Pack]) -> None:
    with ThreadPoolExecutor(PACKS_AT_ONCE) as pool:
        list(pool.map(transfer, some))
