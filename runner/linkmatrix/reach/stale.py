"""Whether an incremental build did all the work that its edits call for."""

from collections.abc import Collection, Iterable

from linkmatrix.reach.compilation import Compilation, Step
from linkmatrix.reach.counterparts import SourceFile, counterparts
from linkmatrix.reach.languages import is_source


def why_unverifiable(
    base: Compilation, edited: Iterable[SourceFile], tracked: Collection[str]
) -> str | None:
    """`edited` has the files as they were on base."""
    if base.unwatched:
        return f"it is not known what base's build compiled: {base.unwatched}"
    for file in edited:
        if not is_source(file.path) and not any(counterparts(file, base, tracked)):
            return f"no compiler read {file.path}, so it cannot be seen what follows from it"
    return None


def why_stale(
    base: Compilation, head: Compilation, edited: Iterable[SourceFile], tracked: Collection[str]
) -> str | None:
    """Names a file that still holds what base's version of an edited file put into it."""
    if head.unwatched:
        return f"it is not known what it compiled: {head.unwatched}"
    for file in edited:
        old = {counterpart.file for counterpart in counterparts(file, base, tracked)}
        if output := _first_stale(base, head, old):
            return f"{output.removeprefix('$SRC/')} was not made again after {file.path} changed"
    return None


def _first_stale(base: Compilation, head: Compilation, old: set[int]) -> str | None:
    """Follows base's steps in their order. Head must repeat each after those that feed it."""
    done = {_name(step): place for place, step in enumerate(head.steps)}
    remade: dict[str, int] = {}
    for step in base.steps:
        inputs = [remade[path] for path in step.objects if path in remade]
        if inputs or not old.isdisjoint(step.files):
            place = done.get(_name(step), -1)
            if place < max(inputs, default=0):
                return step.output
            remade[step.output] = place
    return None


def _name(step: Step) -> tuple[str, ...]:
    return step.output, *step.sources
