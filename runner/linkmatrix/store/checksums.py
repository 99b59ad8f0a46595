"""Single files in the store's areas, each with checksums that tell if it is as it was put.

`<name>.seal` holds two, a line each. The first is of the file's place and content. The second is
of its stamp, which spares reading a file that nothing has touched.
"""

import os
from collections.abc import Callable
from pathlib import Path

from linkmatrix.store import tree
from linkmatrix.store.store import Store, key_of


def provide(store: Store, place: Path, make: Callable[[Path], object], lock: str) -> Path:
    """Unless the place is intact, `make` writes it anew at the path that it is given.

    That may be a file, a link, an empty folder or nothing.
    """
    if not is_intact(store, place):
        with store.lock(lock), store.scratch() as scratch:
            if not is_intact(store, place):
                make(scratch / "draft")
                put(store, scratch / "draft", place)
    return place


def put(store: Store, draft: Path, place: Path) -> None:
    """Moves in a draft that lies in a scratch folder."""
    tree.make_folder(place.parent)
    content = _content(store, place, draft)
    if not (draft.is_file() and place.is_file()):  # a reader must not find a file gone
        tree.remove(place)
    if os.path.lexists(draft):
        # Any later write then changes its stamp, even within one tick of the clock.
        os.utime(draft, (tree.SOURCE_DATE_EPOCH,) * 2, follow_symlinks=False)
        draft.replace(place)
    store.write(_checksum_file(place), content + b"\n" + _stamp(place))


def is_intact(store: Store, place: Path) -> bool:
    try:
        content, _, known = _checksum_file(place).read_bytes().partition(b"\n")
        if known == (now := _stamp(place)):
            return True
        if content != _content(store, place, place):
            return False
    except OSError:
        return False
    store.write(_checksum_file(place), content + b"\n" + now)
    return True


def _checksum_file(place: Path) -> Path:
    return place.with_name(f"{place.name}.seal")


def _content(store: Store, place: Path, file: Path) -> bytes:
    entry = os.path.lexists(file) and tree.entry(file.parent, file.name, file.lstat())
    content = entry and [entry.kind, entry.content]
    return key_of([str(place.relative_to(store.root)), content]).encode()


def _stamp(place: Path) -> bytes:
    found = os.path.lexists(place) and tree.stamp(place.lstat())
    return key_of([tree.boot(), str(place), found]).encode()
