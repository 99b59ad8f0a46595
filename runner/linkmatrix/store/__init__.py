"""The content-addressed store: trees by digest, and records of finished jobs by key.

trees/<digest>/      sources and build outputs; whole or absent, never changed
records/<key>.json   what is remembered under a key
areas/<area>/<name>/ lasting folders outside any key: caches, downloads, files of images
locks/, scratch/
"""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from linkmatrix.store import tree


def key_of(inputs: object) -> str:
    """The key of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()


class Store:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        for part in ("trees", "records", "areas", "locks", "scratch"):
            (self.root / part).mkdir(parents=True, exist_ok=True)

    def lock(self, name: str) -> FileLock:
        """A lock that holds across threads and processes, and dies with its holder."""
        return FileLock(self.root / "locks" / key_of(name))

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder on the store's file system, removed afterwards."""
        folder = Path(tempfile.mkdtemp(dir=self.root / "scratch"))
        try:
            yield folder
        finally:
            tree.remove(folder)

    def area(self, area: str, name: str) -> Path:
        """A lasting folder, which `gc` may remove between runs."""
        folder = self.root / "areas" / area / name
        folder.mkdir(parents=True, exist_ok=True)
        os.utime(folder)
        return folder

    def put_tree(self, folder: Path) -> str:
        """Move a folder that lies inside a scratch folder into the store, and give its digest."""
        tree.normalize(folder)
        digest = tree.tree_digest(folder)
        with self.lock(digest):
            if self.find_tree(digest) is None:
                entry = self.root / "trees" / digest
                folder.rename(entry)
                os.utime(entry)
        return digest

    def find_tree(self, digest: str) -> Path | None:
        """The tree's folder, if the store holds it. Its own mtime records this use, for `gc`."""
        folder = self.root / "trees" / digest
        try:
            os.utime(folder)
        except FileNotFoundError:
            return None
        return folder

    def remember(self, key: str, record: dict[str, Any]) -> None:
        with self.scratch() as folder:
            (folder / "record").write_text(json.dumps(record), encoding="utf-8")
            (folder / "record").replace(self.root / "records" / f"{key}.json")

    def recall(self, key: str) -> dict[str, Any] | None:
        path = self.root / "records" / f"{key}.json"
        try:
            record: dict[str, Any] = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return None
        os.utime(path)
        return record
