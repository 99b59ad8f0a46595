"""Whether an incremental build did all the work that its edits call for."""

import math
import re
from collections.abc import Collection, Iterable

from linkmatrix.reach.compilation import Compilation, Step
from linkmatrix.reach.counterparts import SourceFile, counterparts
from linkmatrix.reach.languages import is_fortran, is_source

_NEVER = math.inf
_FORTRAN_MODULE = re.compile(rb"^\s*(sub)?module\b", re.MULTILINE | re.I)
_CPP_MODULE = re.compile(rb"^\s*export\s+module\b", re.MULTILINE)


def why_unverifiable(
    base: Compilation, edited: Iterable[SourceFile], tracked: Collection[str]
) -> str | None:
    """`edited` has the files as they were on base."""
    if base.unwatched:
        return f"it is not known what base's build compiled: {base.unwatched}"
    for file in edited:
        read = {found.file for found in counterparts(file, base, tracked)}
        if not read and not is_source(file.path):
            return f"no compiler read {file.path}, so it cannot be seen what follows from it"
        if any(_makes_a_module(step, base) for step in base.steps if read & step.files):
            return f"{file.path} is part of a module, and it cannot be seen what uses that"
    return None


def _makes_a_module(step: Step, base: Compilation) -> bool:
    sources = (base.files[number] for number in step.files)
    return any(
        (_FORTRAN_MODULE if is_fortran(seen.path) else _CPP_MODULE).search(
            base.content(seen.digest)
        )
        for seen in sources
        if seen.path in step.sources or is_fortran(seen.path)
    )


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
    versions = {base.files[number].version for number in old}
    kept = {number for number, seen in enumerate(head.files) if seen.version in versions}
    # A step that read an old copy of an edited file has done nothing.
    done = {_name(step): n for n, step in enumerate(head.steps) if kept.isdisjoint(step.files)}
    remade: dict[str, float] = {}
    for step in base.steps:
        inputs = [remade[path] for path in step.objects if path in remade]
        if inputs or not old.isdisjoint(step.files):
            place = done.get(_name(step), _NEVER)
            remade[step.output] = place if place > max(inputs, default=-1) else _NEVER
    return [output for output, place in remade.items() if place == _NEVER]


def _name(step: Step) -> tuple[str, ...]:
    return step.output, *step.sources
