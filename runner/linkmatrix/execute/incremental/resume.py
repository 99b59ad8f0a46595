"""Runs a build from its start, and checks all that it took over."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.execute.context import JobContext
from linkmatrix.execute.incremental.changes import (
    BuildsClean,
    Changes,
    in_source,
    listing,
)
from linkmatrix.execute.incremental.objects import with_companions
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
        causes, run = self._run(start.lay_out(context.store, context.source.path, self.folder))
        if causes:
            start.require_own_fault(run)
            return causes
        tree.reclaim(self.folder)
        changes = Changes.between(start.earlier.files, listing(context.store, self.folder))
        start.require_complete(run, changes)
        self.standing = [step for step in start.compiled.steps if not run.repetitions(step)]
        whole = start.compiled.followed_by(run)
        context.watch.compilations[context.job.id] = whole
        if start.commands_may_differ and (outdated := set(self._outdated(changes))):
            return self._make_again(whole, outdated)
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

    def _outdated(self, changes: Changes) -> Iterator[str]:
        """The files that it took over and left, and that a clean build would not make so."""
        taken = self.start.taken
        steps = [step for step in self.standing if step.output in taken]
        left = {path for path in taken.intersection(changes.after) if self._is_untouched(path)}
        if not (steps or left):
            return
        before, after = self.rules_of(self.start.earlier.work_tree), self.rules_of(self.folder)
        changed = {*changes.paths, *self.start.earlier.changes.paths}

        def holds(target: str) -> bool:
            named = (path for rule in after.get(target, ()) for path in rule.named_files())
            return before.get(target) == after.get(target) and changed.isdisjoint(named)

        failing = {target for target in left.intersection(before) if not holds(target)}
        yield from failing
        files = stale.outdated_files(self.start.compiled, changed, changes.added)
        for step in steps:
            paths = taken.intersection(with_companions(step.output))
            targets = [path for path in paths if path in before]
            if not targets or not all(map(holds, targets)) or not step.files.isdisjoint(files):
                yield from paths

    def _is_untouched(self, path: str) -> bool:
        file = self.folder / in_source(path)
        return not tree.is_folder(file) and file.lstat().st_mtime == tree.SOURCE_DATE_EPOCH

    def _make_again(self, whole: Compilation, outdated: set[str]) -> list[Cause]:
        names = sorted(map(in_source, outdated))
        self.context.log.say(f"outdated, so the script runs again: {first_few(names, 5)}")
        for file in (self.folder / name for name in names):
            if file.parent.resolve() == file.parent:
                tree.remove(file)
        before = listing(self.context.store, self.folder)
        causes, run = self._run(PreparedTree(is_configured=True))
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

    def _changed_files(self, whole: Compilation, changes: Changes) -> set[int]:
        """A file that was removed and made again may have come out as it was."""
        return {
            number
            for number, seen in enumerate(whole.files)
            if seen.path in changes.paths or seen.path in self.start.taken
            if changes.after.get(seen.path, ("", ""))[1] != seen.digest
        }
