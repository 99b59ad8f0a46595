"""Tells what the running commands use. For `gc`, that is all touched since the oldest began.

Every time here is the file system's own, so the clocks of machines that share a store may differ.
"""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path

from linkmatrix.store import layout, locks, tree

_REMOVAL = "locks/removal"


def touching(root: Path) -> AbstractContextManager[None]:
    """While this is held nothing is removed, so an entry is either marked as used or gone."""
    return locks.hold(root / _REMOVAL, shared=True)


def removing(root: Path) -> AbstractContextManager[None]:
    return locks.hold(root / _REMOVAL)


@contextmanager
def announced(root: Path) -> Iterator[str]:
    """Holds a file whose time is now, and gives its name. A killed command no longer holds it."""
    file = root / "locks" / "running" / os.urandom(6).hex()  # short, as it is a part of $SRC
    with ExitStack() as stack:
        with touching(root):
            file.parent.mkdir(exist_ok=True)
            stack.enter_context(locks.hold(file))
        try:
            yield file.name
        finally:
            with touching(root):
                file.unlink(missing_ok=True)


def is_running(root: Path, user: str) -> bool:
    file = root / "locks" / "running" / user
    return file.exists() and locks.is_held(file)


def sweep(root: Path) -> None:
    """Removes the scratch of killed commands: each piece is named `<user>.<random>`."""
    for piece in layout.entries(root, "scratch"):
        user, has_user, _ = piece.name.partition(".")
        with suppress(OSError):  # a job of theirs still writes there, or another run is sweeping
            if has_user and not is_running(root, user):
                tree.remove(piece)


def is_in_use(root: Path, entry: Path) -> bool:
    """To be asked while `removing`."""
    starts = []
    ours = layout.named(root, "locks/running", layout.COMMAND)
    for file in root.glob("locks/running/*"):
        if file.is_file() and locks.is_held(file):
            starts.append(file.stat().st_mtime_ns)
        elif file in ours:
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
