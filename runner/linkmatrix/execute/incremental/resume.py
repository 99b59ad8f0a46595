"""Runs a build from its start, and checks all that it took over."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix.execute.context import JobContext
from linkmatrix.execute.incremental.changes import (
    BuildsClean,
    Changes,
    in_source,
    listing,
)
from linkmatrix.execute.incremental.commands import CommandCheck
from linkmatrix.execute.incremental.start import PreparedTree, Start
from linkmatrix.reach import stale
from linkmatrix.reach.compilation import Compilation, Step
from linkmatrix.reach.make.rules import Rules
from linkmatrix.results.model import Cause
from linkmatrix.store import tree
from linkmatrix.text import first_few


@dataclass
class Resumed:
    context: JobContext
    start: Start
    folder: Path  # its $SRC, which does not exist yet
    run_script: Callable[[PreparedTree], list[Cause]]
    rules_of: Callable[[Path], Rules]
    standing: Sequence[Step] = ()  # the steps of `start.compiled` that were not repeated

    def build(self) -> list[Cause]:
        """Gives why it failed, if it did. Raises `BuildsClean` where its result may not count."""
        context, start = self.context, self.start
        assert context.source
        context.log.say(f"incremental: {start.description}")
        self.folder.mkdir()
        prepared = start.lay_out(context.store, context.source.path, self.folder)
        causes, run = self._run(prepared)
        if causes:
            start.require_own_fault(run, self.folder)
            return causes
        tree.reclaim(self.folder)
        changes = Changes.between(start.earlier.files, listing(context.store, self.folder))
        start.require_complete(run, changes)
        self.standing = [step for step in start.compiled.steps if not run.repetitions(step)]
        whole = start.compiled.followed_by(run)
        context.watch.compilations[context.job.id] = whole
        if start.commands_may_differ(run) and (outdated := self._outdated(changes, whole)):
            return self._make_again(whole, outdated, prepared)
        return []

    def _run(self, prepared: PreparedTree) -> tuple[list[Cause], Compilation]:
        compilations = self.context.watch.compilations
        compilations.pop(self.context.job.id, None)
        causes = self.run_script(prepared)
        if not (run := compilations.get(self.context.job.id)):
            raise BuildsClean("it is not known what it compiled")
        if run.unwatched:
            raise BuildsClean(f"it is not known what it compiled: {run.unwatched}")
        return causes, run

    def _outdated(self, changes: Changes, whole: Compilation) -> set[str]:
        start = self.start
        untouched = set(filter(self._is_untouched, start.taken.intersection(changes.after)))
        with ThreadPoolExecutor(2) as pool:
            before, after = pool.map(self.rules_of, (start.earlier.work_tree, self.folder))
        check = CommandCheck(start, before, after, changes)
        check.require_same_order(whole)
        return set(check.outdated(self.standing, untouched))

    def _is_untouched(self, path: str) -> bool:
        file = self.folder / in_source(path)
        return not tree.is_folder(file) and file.lstat().st_mtime == self.start.mtime

    def _make_again(
        self, whole: Compilation, outdated: set[str], first: PreparedTree
    ) -> list[Cause]:
        names = sorted(map(in_source, outdated))
        self.context.log.say(f"outdated, so the script runs again: {first_few(names, 5)}")
        for file in (self.folder / name for name in names):
            if file.parent.resolve() == file.parent:
                tree.remove(file)
                self._remove_if_empty(file.parent)
        before = listing(self.context.store, self.folder)
        causes, run = self._run(replace(first, is_configured=True, is_small=True))
        tree.reclaim(self.folder)
        changes = Changes.between(before, listing(self.context.store, self.folder))
        files = self._changed_files(whole, changes)
        left = stale.stale_outputs(whole, run, files, outdated)
        if causes and not stale.fails_by_itself(run, left):
            raise BuildsClean("it failed, and the earlier work may be the cause")
        if left and not causes:
            raise BuildsClean(f"{in_source(left[0])} was not made again")
        self.standing = [
            step
            for step in self.standing
            if step.output not in outdated and not run.repetitions(step)
        ]
        self.context.watch.compilations[self.context.job.id] = whole.followed_by(run, outdated)
        return causes

    def _remove_if_empty(self, folder: Path) -> None:
        """It may be the new command that has to make it."""
        with suppress(OSError):
            while folder != self.folder:
                folder.rmdir()
                folder = folder.parent

    def _changed_files(self, whole: Compilation, changes: Changes) -> set[int]:
        """A file that was removed and made again may have come out as it was."""
        return {
            number
            for number, seen in enumerate(whole.files)
            if seen.path in changes.paths or seen.path in self.start.taken
            if changes.after.get(seen.path, ("", ""))[1] != seen.digest
        }
