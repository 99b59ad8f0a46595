"""Holds what a build took over against make's rules, in the earlier tree and in the new one."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from linkmatrix.execute.incremental.changes import BuildsClean, Changes, in_source
from linkmatrix.execute.incremental.objects import with_companions
from linkmatrix.execute.incremental.start import Start
from linkmatrix.reach import stale
from linkmatrix.reach.compilation import Compilation, Step
from linkmatrix.reach.make.rules import Rules

# Automake's, which read nothing but their arguments.
_WRAPPERS = ("libtool", "compile", "depcomp")
_LIBRARY = re.compile(r"lib(.+?)\.(?:a|la|so)(?:\.\d+)*")


@dataclass(frozen=True)
class CommandCheck:
    start: Start
    before: Rules
    after: Rules
    tree_changes: Changes

    def outdated(self, standing: Sequence[Step], untouched: Collection[str]) -> Iterator[str]:
        """The files that were taken over and left, and that a clean build would not make so."""
        taken, compiled = self.start.taken, self.start.compiled
        yield from (path for path in untouched if path in self.before and not self._holds(path))
        files = stale.outdated_files(compiled, self._changed, self.tree_changes.added)
        for step in (step for step in standing if step.output in taken):
            paths = taken.intersection(with_companions(step.output))
            targets = [path for path in paths if path in self.before]
            if (
                not targets
                or not all(map(self._holds, targets))
                or not step.files.isdisjoint(files)
                or (self.start.data_may_differ and any(self._is_opaque(t, step) for t in targets))
            ):
                yield from paths

    def require_same_order(self, whole: Compilation) -> None:
        """A clean build has nothing before make has made it, not even a folder."""
        for path in self.before.keys() - self.after.keys():
            if self.tree_changes.after.get(path) == ("folder", ""):
                raise BuildsClean(f"make no longer has a rule for {in_source(path)}")
        targets = {*self.before, *self.after}
        known = set(_used_too_soon(self.before, targets, self.start.earlier.compiled))
        for user, used in _used_too_soon(self.after, targets, whole):
            if (user, used) not in known and used in self.tree_changes.after:
                raise BuildsClean(f"make does not make {in_source(used)} before {in_source(user)}")

    @cached_property
    def _changed(self) -> set[str]:
        return {*self.tree_changes.paths, *self.start.earlier.changes.paths}

    def _holds(self, target: str) -> bool:
        rules = self.after.get(target, set())
        named = (path for rule in rules for path in rule.named_files)
        return self.before.get(target) == rules and self._changed.isdisjoint(named)

    def _is_opaque(self, target: str, step: Step) -> bool:
        """Whether its command may take flags from a file that it does not name."""
        known = {self.start.compiled.files[number].path for number in step.files}
        known.update(with_companions(step.output))
        for rule in self.after[target]:
            if rule.runs_unknown_programs:
                return True
            for path in rule.named_files - known:
                kind, _ = self.tree_changes.after.get(path, ("folder", ""))
                if kind != "folder" and posixpath.basename(path) not in (*_WRAPPERS, *step.aliases):
                    return True
        return False


def _used_too_soon(
    rules: Rules, targets: Collection[str], compiled: Compilation
) -> Iterator[tuple[str, str]]:
    """Each target, with those that it uses and that make comes to later or never."""
    places = {target: place for place, target in enumerate(rules)}
    libraries = defaultdict(list)
    for target in targets:
        if library := _LIBRARY.fullmatch(posixpath.basename(target)):
            libraries[library[1]].append(target)
    uses = {target: set[str]().union(*(r.named_files for r in rules[target])) for target in rules}
    generated = {n: seen.path for n, seen in enumerate(compiled.files) if seen.path in targets}
    for step in compiled.steps:
        for target in (path for path in with_companions(step.output) if path in rules):
            uses[target].update(
                step.objects, map(generated.__getitem__, step.files & generated.keys())
            )
    for target, place in places.items():
        for rule in rules[target]:
            uses[target].update(path for name in rule.libraries for path in libraries[name])
        for used in sorted(path for path in uses[target] if path in targets):
            if places.get(used, len(places)) > place:
                yield target, used
