"""The changed functions that no test entered."""

import posixpath
from collections.abc import Callable, Iterator, Sequence

from linkmatrix.reach.counterparts import Counterpart, SourceFile
from linkmatrix.reach.coverage import Extent, FileCoverage
from linkmatrix.reach.edits import Edits
from linkmatrix.reach.functions import functions
from linkmatrix.reach.languages import has_braces
from linkmatrix.reach.model import Function
from linkmatrix.reach.preprocessor import is_directive, statements
from linkmatrix.reach.watched import Found, WatchedJob, compiling

_Entered = Iterator[tuple[int, str, bool]]  # a function's first changed line and its name


def not_entered(file: SourceFile, edits: Edits, found: Found) -> Iterator[Function]:
    """The instances of a template, or of a file that is compiled twice, are one function."""
    entered: dict[int, bool] = {}
    names: dict[int, str] = {}
    for line, name, ran in (*_measured(file, edits, found), *_without_code(file, edits, found)):
        entered[line] = entered.get(line, False) or ran
        names.setdefault(line, name)
    return (Function(file.path, line, names[line]) for line in sorted(entered) if not entered[line])


def _measured(file: SourceFile, edits: Edits, found: Found) -> _Entered:
    for job, counterpart in found:
        covered = job.coverage_of(counterpart) or FileCoverage()
        for extent, tests in covered.functions.items():
            if line := _first_edit(extent, edits, counterpart.lines_for):
                yield line, extent.name, bool(tests)
        # Such as a grammar's actions, whose function begins in another file.
        loose = {line for line in covered.lines if not covered.in_a_function(line)}
        if edited := [n for n in edits.added if loose.intersection(counterpart.lines_for(n))]:
            ran = any(covered.lines[line] for line in loose)
            yield edited[0], posixpath.basename(file.path), ran


def _without_code(file: SourceFile, edits: Edits, found: Found) -> _Entered:
    """Such as a template that nothing instantiates, or what only an untested build compiles."""
    asked = any(job.untested or job.coverage_of(part) for job, part in found)
    if not asked or not has_braces(file.path):
        return
    code = (each for each in statements(file.code) if not is_directive(each.text))
    for extent in functions(each for each in code if compiling(each.numbers.start, found)):
        line = _first_edit(extent, edits, lambda number: [number])
        if not line or any(_has_code(extent, *each) for each in found):
            continue
        compilers = compiling(extent.first, found)
        measured = [(job, part) for job, part in compilers if job.coverage_of(part)]
        is_unused = measured and all(_is_unused(extent.name, *each) for each in measured)
        if is_unused or all(job.untested for job, _ in compilers):
            yield line, extent.name, False


def _is_unused(name: str, job: WatchedJob, counterpart: Counterpart) -> bool:
    """One that is called may also have no code: the optimizer folded it, or it runs on a GPU."""
    return name.isidentifier() and job.compiled.is_named_once(name, counterpart.file)


def _has_code(extent: Extent, job: WatchedJob, counterpart: Counterpart) -> bool:
    covered = job.coverage_of(counterpart) or FileCoverage()
    lines = [n for old in range(extent.first, extent.last + 1) for n in counterpart.lines_for(old)]
    return any(line in covered.lines or covered.in_a_function(line) for line in lines)


def _first_edit(
    function: Extent, edits: Edits, lines_for: Callable[[int], Sequence[int]]
) -> int | None:
    def lies_in(number: int, first: int) -> bool:
        return any(first <= line <= function.last for line in lines_for(number))

    added = [number for number in edits.added if lies_in(number, function.first)]
    seams = [number for number in edits.seams if lies_in(number, function.first + 1)]
    return min([*added, *seams], default=None)
