"""Whether a build may start from the finished work tree of another commit, and count."""

import mmap
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.reach import stale
from linkmatrix.reach.compilation import Compilation
from linkmatrix.reach.counterparts import SourceFile
from linkmatrix.sources.path_globs import PathGlobs
from linkmatrix.store import tree
from linkmatrix.store.store import Store


class BuildsClean(Exception):
    """Says why the work tree will not do."""


@dataclass(frozen=True)
class IncrementalBase:
    work_tree: Path
    source: Path
    edited: tuple[str, ...]
    check: Callable[[Compilation | None], None]  # of what the build then compiled

    def apply_edits(self, copy: Path) -> None:
        """To a copy of the work tree. Ninja's log holds real times, so no fixed time will do."""
        now = time.time()
        for name in self.edited:
            (copy / name).write_bytes((self.source / name).read_bytes())
            os.utime(copy / name, (now, now))


def edits(store: Store, base: Path, head: Path, globs: Sequence[str]) -> list[tree.Entry]:
    """Base's entry for each file that differs. make sees edits, but no file come or go."""
    old, new = ({entry.path: entry for entry in store.listing(side)} for side in (base, head))
    changed = sorted(name for name in old | new if old.get(name) != new.get(name))
    promises = PathGlobs(globs)
    for name in changed:
        if name not in old or name not in new:
            raise BuildsClean(f"{name} was {'removed' if name in old else 'added'}")
        if old[name].kind != new[name].kind or old[name].kind == "link":
            raise BuildsClean(f"{name} is a link, or changed its mode")
        if not promises.match(name):
            raise BuildsClean(f"{name} matches no `incremental` glob")
    return [old[name] for name in changed]


def require_untouched(store: Store, work_tree: Path, edited: list[tree.Entry]) -> None:
    if touched := set(edited).difference(store.listing(work_tree)):
        raise BuildsClean(f"the build itself changes {min(touched).path}")


def check_against(
    base: Compilation | None, store: Store, source: Path, edited: list[tree.Entry]
) -> Callable[[Compilation | None], None]:
    """Gives what refuses a build that left undone some work of base's on the edited files."""
    if base is None:
        raise BuildsClean("it is not known what base's build compiled")
    files = [SourceFile(entry.path, (source / entry.path).read_bytes()) for entry in edited]
    tracked = {entry.path for entry in store.listing(source)}
    if reason := stale.why_unverifiable(base, files, tracked):
        raise BuildsClean(reason)

    def check(head: Compilation | None) -> None:
        if head is None:
            raise BuildsClean("it is not known what it compiled")
        if reason := stale.why_stale(base, head, files, tracked):
            raise BuildsClean(reason)

    return check


def require_movable(work_tree: Path, old_folders: Sequence[Path]) -> None:
    """With no container each build has folders of its own, and must not go back to base's."""
    names = [os.fsencode(folder) for folder in old_folders]
    for path, item in tree.walk(work_tree):
        if _mentions(item, names):
            raise BuildsClean(f"there is no container, and {path} names base's $SRC or $OUT")


def _mentions(item: os.DirEntry[str], names: Sequence[bytes]) -> bool:
    if item.is_symlink():
        return any(name in os.fsencode(Path(item).readlink()) for name in names)
    if not item.is_file() or not item.stat().st_size:
        return False
    with Path(item).open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
        return any(data.find(name) >= 0 for name in names)
