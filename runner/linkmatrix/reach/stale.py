"""Whether an incremental build did all the work that its edits call for."""

import math
from collections.abc import Collection, Iterable

from linkmatrix.reach.compilation import Compilation, Step
from linkmatrix.reach.counterparts import SourceFile, counterparts
from linkmatrix.reach.languages import is_source

_NEVER = math.inf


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
        if stale := _stale_outputs(base, head, [file], tracked):
            return f"{stale[0].removeprefix('$SRC/')} was not made again after {file.path} changed"
    return None


def fails_by_itself(
    base: Compilation, head: Compilation, edited: Iterable[SourceFile], tracked: Collection[str]
) -> bool:
    """Whether a compiler or linker of a failed build refused input that was not stale."""
    stale = set(_stale_outputs(base, head, edited, tracked))
    return any(step.failed and stale.isdisjoint(step.objects) for step in head.steps)


def _stale_outputs(
    base: Compilation, head: Compilation, edited: Iterable[SourceFile], tracked: Collection[str]
) -> list[str]:
    """Follows base's steps in their order. Head must repeat each after those that feed it."""
    old = {found.file for file in edited for found in counterparts(file, base, tracked)}
    done = {_name(step): place for place, step in enumerate(head.steps)}
    remade: dict[str, float] = {}
    for step in base.steps:
        inputs = [remade[path] for path in step.objects if path in remade]
        if inputs or not old.isdisjoint(step.files):
            place = done.get(_name(step), _NEVER)
            remade[step.output] = place if place > max(inputs, default=-1) else _NEVER
    return [output for output, place in remade.items() if place == _NEVER]


def _name(step: Step) -> tuple[str, ...]:
    return step.output, *step.sources
