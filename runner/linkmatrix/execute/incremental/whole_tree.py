"""A start from the whole work tree of an earlier build, for edits that make can follow."""

import os
import posixpath
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from linkmatrix.execute.incremental.changes import SOURCE, BuildsClean, Changes, Listing, in_source
from linkmatrix.execute.incremental.start import Earlier, PreparedTree, Start
from linkmatrix.reach import stale
from linkmatrix.reach.compilation import Compilation
from linkmatrix.reach.counterparts import SourceFile, counterparts
from linkmatrix.reach.languages import is_source
from linkmatrix.reach.make.files import is_makefile, lists_headers, may_read
from linkmatrix.sources.path_globs import PathGlobs
from linkmatrix.store import tree
from linkmatrix.store.store import Store
from linkmatrix.text import first_few

FEW_STEPS = 50


class WholeTree(Start):
    data_may_differ = False

    def __init__(self, earlier: Earlier, globs: Sequence[str]) -> None:
        """Raises `BuildsClean` where the changes are not of that kind."""
        self.earlier, self.compiled = earlier, earlier.compiled
        changes = earlier.read_changes
        self.taken = frozenset(earlier.files).difference(changes.before)
        self._outdated: dict[str, set[int]] = {}  # what compilers read of each edited file
        self._uncompiled = []  # edited files that something other than a compiler read
        promises = PathGlobs(globs)
        for path in changes.paths:
            name = in_source(path)
            if not path.startswith(SOURCE) or not changes.is_an_edit(path):
                raise BuildsClean(f"{name} is not just an edited file of the source")
            if not promises.match(name):
                raise BuildsClean(f"{name} matches no `incremental` glob")
        require_untouched(earlier.files, earlier.changes)
        tracked = {in_source(path) for path in changes.before}
        for path in changes.paths:
            name = in_source(path)
            file = SourceFile(name, (earlier.work_tree / name).read_bytes())
            if read := {found.file for found in counterparts(file, self.compiled, tracked)}:
                self._require_no_module(name, read)
                self._outdated[name] = read
            elif is_source(path) or is_makefile(path):
                self._uncompiled.append(path)
            else:
                raise BuildsClean(f"no compiler read {name}")
        self._all_outdated = set[int]().union(*self._outdated.values())
        earlier.require_movable(earlier.files)
        self.mtime = (
            earlier.first_built if self._tracks_system_headers() else tree.SOURCE_DATE_EPOCH
        )
        edited = first_few([in_source(path) for path in changes.paths], 10)
        self.description = f"an earlier work tree, with {edited} edited"

    @property
    def edits_a_makefile(self) -> bool:
        return any(map(is_makefile, self._uncompiled))

    def commands_may_differ(self, run: Compilation) -> bool:
        if self.edits_a_makefile:
            return True
        if self._has_ninja:  # which notices a changed command by itself
            return False
        if self._uncompiled or self._includes_more(run):
            return True
        names = [os.fsencode(posixpath.basename(name)) for name in self._outdated]
        unread = self.compiled.unread
        makefiles = self._contents(lambda path: is_makefile(path) and path not in unread)
        return any(may_read(text, names) for text in makefiles)

    def _includes_more(self, run: Compilation) -> bool:
        """A generated file that is new to a folder may not be there yet in a clean build."""
        return not self._generated_by_folder(run) <= self._generated_by_folder(self.compiled)

    def _generated_by_folder(self, compiled: Compilation) -> set[tuple[str, str]]:
        paths = {n: seen.path for n, seen in enumerate(compiled.files) if seen.path in self.taken}
        return {
            (posixpath.dirname(step.output), paths[number])
            for step in compiled.steps
            for number in step.files & paths.keys()
        }

    @property
    def _has_ninja(self) -> bool:
        return any(path.endswith("/.ninja_log") for path in self.taken)

    def _tracks_system_headers(self) -> bool:
        """They are newer than SOURCE_DATE_EPOCH, so everything would be compiled again."""
        return self._has_ninja or any(b" /usr/" in text for text in self._contents(lists_headers))

    def _contents(self, wanted: Callable[[str], bool]) -> Iterator[bytes]:
        for path, (kind, _) in self.earlier.files.items():
            if kind in ("file", "executable") and wanted(path):
                yield (self.earlier.work_tree / in_source(path)).read_bytes()

    def _require_no_module(self, name: str, read: set[int]) -> None:
        steps = (step for step in self.compiled.steps if read & step.files)
        if any(stale.makes_a_module(step, self.compiled) for step in steps):
            raise BuildsClean(f"{name} is part of a module, and it cannot be seen what uses that")

    def lay_out(self, store: Store, source: Path, folder: Path) -> PreparedTree:
        store.copy_out(self.earlier.work_tree, folder)
        apply(self.earlier.changes, source, folder)
        if self.mtime != tree.SOURCE_DATE_EPOCH:
            for _, item in tree.walk(folder):
                os.utime(item, (self.mtime, self.mtime), follow_symlinks=False)
        now = time.time()  # Ninja's log holds real times, so no fixed time will do
        for path in self.earlier.read_changes.paths:
            os.utime(folder / in_source(path), (now, now))
        steps = sum(not step.files.isdisjoint(self._all_outdated) for step in self.compiled.steps)
        return PreparedTree(is_configured=True, is_small=steps <= FEW_STEPS)

    def require_own_fault(self, run: Compilation, folder: Path) -> None:
        left = stale.stale_outputs(self.compiled, run, self._all_outdated)
        if self._uncompiled or not stale.fails_by_itself(run, left):
            self._require_nothing_stale(run, self._outdated)
            raise BuildsClean("it failed, and the earlier work tree may be the cause")

    def require_complete(self, run: Compilation, tree_changes: Changes) -> None:
        if unread := run.unread.intersection(self._uncompiled):
            raise BuildsClean(f"nothing read {in_source(min(unread))} again")
        outdated = dict(self._outdated)
        generated = self.taken.intersection(tree_changes.paths)
        for number in stale.outdated_files(self.compiled, generated, ()):
            outdated.setdefault(in_source(self.compiled.files[number].path), set()).add(number)
        self._require_nothing_stale(run, outdated)

    def _require_nothing_stale(self, run: Compilation, outdated: Mapping[str, set[int]]) -> None:
        for name, files in outdated.items():
            if left := stale.stale_outputs(self.compiled, run, files):
                raise BuildsClean(f"{in_source(left[0])} was not made again after {name} changed")


def require_untouched(work_tree: Listing, changes: Changes) -> None:
    for path in changes.paths:
        if path.startswith(SOURCE) and work_tree.get(path) != changes.before.get(path):
            raise BuildsClean(f"the build itself changes {in_source(path)}")


def apply(changes: Changes, source: Path, copy: Path) -> None:
    """To a copy of a work tree. The files keep the time of the source."""
    for path in (path for path in changes.paths if path.startswith(SOURCE)):
        name = in_source(path)
        tree.remove(copy / name)
        if path not in changes.after:
            continue
        if changes.after[path][0] == "folder":
            (copy / name).mkdir()
        else:
            shutil.copy2(source / name, copy / name, follow_symlinks=False)
