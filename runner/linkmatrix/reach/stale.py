"""Whether a build that started from earlier work has done all that its changes call for."""

import math
import posixpath
import re
from collections.abc import Collection, Iterable

from linkmatrix.reach.compilation import Compilation, Step, files_of
from linkmatrix.reach.languages import is_fortran, is_source

_NEVER = math.inf
_FORTRAN_MODULE = re.compile(rb"^\s*(sub)?module\b", re.MULTILINE | re.I)
_CPP_MODULE = re.compile(rb"^\s*export\s+module\b", re.MULTILINE)


def makes_a_module(step: Step, compiled: Compilation) -> bool:
    """No preprocessor shows what uses it."""
    for seen in (compiled.files[number] for number in step.files):
        if seen.path in step.sources or is_fortran(seen.path):
            sign = _FORTRAN_MODULE if is_fortran(seen.path) else _CPP_MODULE
            if sign.search(compiled.content(seen.digest)):
                return True
    return False


def outdated_files(
    compiled: Compilation, changed: Collection[str], added: Iterable[str]
) -> set[int]:
    """Those that changed, and those whose `#include` may now find an added file instead."""
    found = {number for number, seen in enumerate(compiled.files) if seen.path in changed}
    names = {posixpath.basename(path) for path in added if is_source(path) or "." not in path}
    if not names:
        return found
    either = "|".join(map(re.escape, names)).encode(errors="surrogateescape")
    mention = re.compile(rb'[<"/](?:%b)[">]' % either)
    for number in files_of(compiled.steps):
        if mention.search(compiled.content(compiled.files[number].digest)):
            found.add(number)
    return found


def stale_outputs(
    earlier: Compilation,
    later: Compilation,
    outdated: Collection[int],
    discarded: Collection[str] = (),
) -> list[str]:
    """What still holds something of an `outdated` file of the earlier build, or of a discarded
    output. The later build must repeat each such step, after those that feed it."""
    versions = {earlier.files[number].version for number in outdated}
    # A step that read an old copy of an edited file has done nothing.
    old_copies = {number for number, seen in enumerate(later.files) if seen.version in versions}
    remade: dict[str, float] = {}
    for step in earlier.steps:
        inputs = [remade[path] for path in step.objects if path in remade]
        if not (inputs or step.output in discarded or not step.files.isdisjoint(outdated)):
            continue
        places = [n for n in later.repetitions(step) if old_copies.isdisjoint(later.steps[n].files)]
        if places and places[-1] > max(inputs, default=-1):
            remade[step.output] = places[-1]
        elif step.output in discarded and not places:
            remade[step.output] = -1  # it is no longer part of the build
        else:
            remade[step.output] = _NEVER
    return [output for output, place in remade.items() if place == _NEVER]


def fails_by_itself(later: Compilation, stale: Collection[str]) -> bool:
    """Whether a compiler or linker of a failed build refused input that was not stale."""
    return any(step.failed and set(step.objects).isdisjoint(stale) for step in later.steps)
