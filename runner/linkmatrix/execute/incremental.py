"""Whether a build may start from the finished work tree of another commit, and count."""

import mmap
import os
import time
from collections.abc import Sequence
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
    edited: tuple[SourceFile, ...]  # as they were on base
    tracked: frozenset[str]  # all paths of the source
    compiled: Compilation

    def require_verifiable(self) -> None:
        if reason := stale.why_unverifiable(self.compiled, self.edited, self.tracked):
            raise BuildsClean(reason)

    def require_complete(self, head: Compilation | None, *, failed: bool) -> None:
        """Refuses a build that left out some of base's work on the edited files."""
        if head is None:
            raise BuildsClean("it is not known what it compiled")
        if failed and stale.fails_by_itself(self.compiled, head, self.edited, self.tracked):
            return
        if reason := stale.why_stale(self.compiled, head, self.edited, self.tracked):
            raise BuildsClean(reason)

    def apply_edits(self, copy: Path) -> None:
        """To a copy of the work tree. Ninja's log holds real times, so no fixed time will do."""
        now = time.time()
        for name in (file.path for file in self.edited):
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
