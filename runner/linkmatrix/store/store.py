"""The content-addressed store: trees by digest, and records of finished jobs by key.

trees/<digest>/      sources and build outputs; whole or absent, never changed
records/<key>.json   what is remembered under a key
areas/files/         the pool: each file of the trees once; they hold hard links to it
areas/<area>/<name>/ lasting folders outside any key: caches, downloads, files of images
locks/, scratch/

Only the store's owner may enter these, since what they hold may have been private.
"""

import errno
import hashlib
import hmac
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any

from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.store import disk_space, layout, locks, tree, usage
from linkmatrix.store.growth import Growth
from linkmatrix.store.index import Index
from linkmatrix.store.pool import Pool
from linkmatrix.store.scratch_hashes import ScratchHashes

IN_USE = "store"  # the lock that runs share, and that `gc --hosts` takes alone


def key_of(inputs: object) -> str:
    """The key of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.user = ""  # the name of this command, while it has the store `in_use`
        self.growth = Growth()
        self._scratch_hashes: dict[Path, ScratchHashes] = {}
        self._index = Index(self.root / f"records/{key_of(tree.boot())}.index", self.write)
        try:
            layout.prepare(self.root)
        except OSError as error:
            fault = InfrastructureError if disk_space.says_full(error) else InputError
            raise fault(f"cannot keep a store in {root}: {error.strerror}") from error

    def public_name(self, key: str) -> str:
        """Stands for a key outside the store. The key itself would let anyone test a guess at
        one of its inputs, such as a password."""
        return hmac.new(self._salt, key.encode(), "sha256").hexdigest()

    @cached_property
    def _salt(self) -> bytes:
        return layout.salt(self.root)

    def lock(
        self, name: str, *, shared: bool = False, stop: Event | None = None
    ) -> AbstractContextManager[None]:
        return locks.hold(self.root / f"locks/{key_of(name)}", shared=shared, stop=stop)

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Until this ends, `gc` leaves every entry that is made or looked up from now on."""
        with self.lock(IN_USE, shared=True), usage.announced(self.root) as user:
            outer, self.user = self.user, user
            usage.sweep(self.root)
            try:
                yield
            finally:
                self.user = outer
                usage.sweep(self.root)  # by now, no container of a killed run writes there

    def is_locked(self, name: str) -> bool:
        return locks.is_held(self.root / f"locks/{key_of(name)}")

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the store's file system, removed afterwards."""
        folder = self._new_scratch()
        folder.mkdir(mode=0o700)
        self._scratch_hashes[folder] = ScratchHashes(folder)
        try:
            yield folder
        finally:
            del self._scratch_hashes[folder]
            tree.remove(folder)

    def _new_scratch(self) -> Path:
        """Named after this command, so that the next one can tell what a killed one left."""
        return self.root / "scratch" / f"{self.user}.{os.urandom(6).hex()}".lstrip(".")

    def area(self, area: str, name: str) -> Path:
        """A lasting folder, which `gc` may remove between runs."""
        folder = self.root / f"areas/{area}/{name}"
        with usage.touching(self.root):
            tree.make_folder(folder)
            if folder.parent.is_symlink():  # the area was moved out from under the private part
                layout.make_private(folder)
            os.utime(folder)
        self.growth.add_area(f"areas/{area}/{name}")
        return folder

    @contextmanager
    def pool(self) -> Iterator[Pool]:
        """One user at a time, since each new link outdates what another knows of a file."""
        with self.lock("pool"):
            self._index.load()
            try:
                yield Pool(self.root / layout.POOL, self._index)
            finally:
                self._index.save()

    def put_tree(self, folder: Path) -> str:
        """Move a folder that lies inside a scratch folder into the store, and give its digest."""
        in_scratch = self._hashes_in_scratch(folder).hasher()

        def hashed(folder: Path, name: str, status: os.stat_result) -> str:
            lent = self._index.get(status) if status.st_nlink > 1 else None
            return lent or in_scratch(folder, name, status)

        found = tree.survey(folder, hashed)
        digest = tree.entries_digest(found)
        with self.lock(digest):
            if self._intact_tree(digest) is None:
                self._move_in(folder, found, digest)
            else:
                self._give_back(folder, found)
        return digest

    def _give_back(self, draft: Path, found: dict[tree.Entry, os.stat_result]) -> None:
        """What the pool lent. Removing it with the draft would outdate the index."""
        with self.pool() as pool:
            for entry, status in found.items():
                if entry.is_file and status.st_nlink > 1:
                    pool.unlink(f"{draft}/{entry.path}")

    def _move_in(self, folder: Path, found: dict[tree.Entry, os.stat_result], digest: str) -> None:
        files = {entry: status for entry, status in found.items() if entry.is_file}
        with self.pool() as pool:
            self.growth.add(pool.share(folder, files))
        for entry, status in found.items():
            if not entry.is_file:
                self.growth.add(status.st_size)
                os.utime(folder / entry.path, (tree.SOURCE_DATE_EPOCH,) * 2, follow_symlinks=False)
        with usage.touching(self.root):
            os.utime(folder.rename(self.tree(digest)))

    def copy_out(self, stored: Path, target: Path) -> None:
        """Fills an empty folder in a scratch folder with a copy of a tree, for a job to change.

        `listing` and `put_tree` of the copy then hash only the files that have changed.
        """
        tree.copy(stored, target)
        os.utime(target, (tree.SOURCE_DATE_EPOCH,) * 2)
        entries = self.listing(stored)  # only now, so that it tells of damage during the copy
        if self._is_tree(stored) and tree.entries_digest(entries) != stored.name:
            raise InfrastructureError(f"{stored} was damaged while in use; run again to mend it")
        self._hashes_in_scratch(target).learn(target, entries)

    def link_out(self, stored: Path, draft: Path) -> None:
        """As `copy_out`, but for `put_tree` and no job: a file must be replaced, not written to."""
        entries = self.listing(stored)
        for entry in entries:
            if entry.kind == "folder":
                (draft / entry.path).mkdir()
            elif entry.kind == "link":
                os.symlink(entry.content, draft / entry.path)  # noqa: PTH211 - Path normalizes it
        with self.pool() as pool:
            lacking = pool.lend(draft, (entry for entry in entries if entry.is_file))
        for entry in lacking:
            shutil.copy2(stored / entry.path, draft / entry.path)

    def _hashes_in_scratch(self, folder: Path) -> ScratchHashes:
        for place in (folder, *folder.parents):
            if hashes := self._scratch_hashes.get(place):
                return hashes
        return ScratchHashes(folder.parent)

    def _is_tree(self, folder: Path) -> bool:
        return folder.parent == self.root / "trees"

    @contextmanager
    def hashes(self, folder: Path, view: object = None) -> Iterator[tree.Hasher]:
        """Hashes only the files of the folder that changed since it was last seen in this view."""
        key = key_of(["hashes", tree.boot(), str(folder), view])
        hashes = tree.Hashes(self.get_record(key) or {})
        yield hashes.of
        if hashes.seen != hashes.known:
            with suppress(OSError):  # they only save time
                self.put_record(key, hashes.seen)

    def listing(self, folder: Path) -> list[tree.Entry]:
        if self._is_tree(folder):
            with suppress(OSError):
                os.utime(self._index.file)  # so that `gc` takes it for as recent as the tree
            with self.pool() as pool:
                return list(tree.entries(folder, pool.hash_of))
        if folder.is_relative_to(self.root / "scratch"):
            return list(tree.entries(folder, self._hashes_in_scratch(folder).hasher()))
        with self.hashes(folder) as hashed:
            return list(tree.entries(folder, hashed))

    def digest(self, folder: Path) -> str:
        return tree.entries_digest(self.listing(folder))

    def holds(self, folder: Path, digest: str) -> bool:
        try:
            return tree.is_folder(folder) and self.digest(folder) == digest
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EIO):
                raise
            return False

    def tree(self, digest: str) -> Path:
        return self.root / "trees" / digest

    def find_tree(self, digest: str) -> Path | None:
        """The tree's folder, if the store holds it. Its own mtime records this use, for `gc`."""
        folder = self.tree(digest)
        try:
            with usage.touching(self.root):
                os.utime(folder, follow_symlinks=False)
        except FileNotFoundError:
            return None
        return folder

    def verified_tree(self, digest: str) -> Path | None:
        """As `find_tree`, but a tree that no longer has its digest is dropped."""
        with self.lock(digest):
            return self._intact_tree(digest)

    def _intact_tree(self, digest: str) -> Path | None:
        folder = self.find_tree(digest)
        if folder is None or self.holds(folder, digest):
            return folder
        self.discard(folder)
        return None

    def discard(self, entry: Path) -> None:
        """Remove a part of the store at once, so that no half of it is ever seen."""
        with self.scratch() as folder:
            tree.move(entry, folder / "discarded")

    def write(self, path: Path, content: bytes) -> None:
        """A reader finds all of it or none."""
        draft = self._new_scratch()
        try:
            draft.write_bytes(content)
            if path.is_dir():
                tree.remove(path)
            self.growth.add(len(content))
            with suppress(FileNotFoundError):
                self.growth.add(-path.lstat().st_size)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def put_record(self, key: str, record: dict[str, Any]) -> None:
        self.write(self._record(key), _with_checksum(key, json.dumps(record).encode()))

    def remove_record(self, key: str) -> None:
        tree.remove(self._record(key))

    def _record(self, key: str) -> Path:
        return self.root / f"records/{key}.json"

    def get_record(self, key: str) -> dict[str, Any] | None:
        path = self._record(key)
        try:
            with usage.touching(self.root):
                stored = path.read_bytes()
                os.utime(path)
        except OSError:
            return None
        text = stored.partition(b"\n")[2].removesuffix(b"}")
        return dict(json.loads(text)) if stored == _with_checksum(key, text) else None


def _with_checksum(key: str, text: bytes) -> bytes:
    """So that a damaged record, or that of another key, is never believed."""
    checksum = hashlib.sha256(key.encode() + text).hexdigest().encode()
    return b'{"seal": "%s", "record":\n%s}' % (checksum, text)
