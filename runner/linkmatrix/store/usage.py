"""Tells `gc` what the running commands use: whatever was touched since the oldest of them began.

Every time here is the file system's own, so the clocks of machines that share a store may differ.
"""

import os
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from linkmatrix.store import locks


def touching(root: Path) -> AbstractContextManager[None]:
    """While this is held nothing is removed, so an entry is either marked as used or gone."""
    return locks.hold(root / "locks" / "removal", shared=True)


def removing(root: Path) -> AbstractContextManager[None]:
    return locks.hold(root / "locks" / "removal")


@contextmanager
def announced(root: Path) -> Iterator[None]:
    """Holds a file whose time is now. A killed command leaves it, but no longer holds it."""
    file = root / "locks" / "running" / uuid.uuid4().hex
    with ExitStack() as stack:
        with touching(root):
            file.parent.mkdir(exist_ok=True)
            stack.enter_context(locks.hold(file))
        try:
            yield
        finally:
            with touching(root):
                file.unlink(missing_ok=True)


def is_in_use(root: Path, entry: Path) -> bool:
    """To be asked while `removing`."""
    starts = []
    for file in root.glob("locks/running/*"):
        if locks.is_held(file):
            starts.append(file.stat().st_mtime_ns)
        else:
            file.unlink()
    return bool(starts) and _changed(entry) >= min(starts)


def _changed(entry: Path) -> int:
    """The ctime, since a job can set back the mtime of its cache. Opening defeats NFS's cache."""
    try:
        descriptor = os.open(entry, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return entry.lstat().st_ctime_ns
    try:
        return os.fstat(descriptor).st_ctime_ns
    finally:
        os.close(descriptor)
