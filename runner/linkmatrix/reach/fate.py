"""Joins a diff with what each side compiled and what head's tests ran."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from linkmatrix.reach.counterparts import SourceFile
from linkmatrix.reach.diff import ChangedFile, Diff
from linkmatrix.reach.edits import edits_of, kept_lines
from linkmatrix.reach.entered import not_entered
from linkmatrix.reach.model import FileDiff, Function, Lines, Reach, Unwatched
from linkmatrix.reach.preprocessor import directive_lines, is_directive
from linkmatrix.reach.watched import Found, WatchedJob, compiling


def fate(diff: Diff, base: Sequence[WatchedJob], head: Sequence[WatchedJob]) -> Reach:
    listed: list[FileDiff] = []
    lines: list[Lines] = []
    functions: list[Function] = []
    for file in diff.files:
        on_base, on_head = _find(file.old, base, diff), _find(file.new, head, diff)
        if file.diff.kind == "other" and not (on_base or on_head):
            listed.append(file.diff)
            continue
        # Whatever its name, a file that a compiler read is source.
        listed.append(replace(file.diff, kind="source"))
        edits = edits_of(file)
        lines += _runs(file.diff.base_file, edits.removed, on_base, removed=True)
        changed = sorted({*edits.added, *_changed_in_effect(file, on_base, on_head)})
        lines += _runs(file.diff.file, changed, on_head, removed=False)
        functions += not_entered(file.new, edits, on_head) if file.new else ()
    lines += _dangling(diff, head, lines)
    reasons = {job.id: job.compilation.unwatched for job in (*base, *head)}
    unwatched = (Unwatched(job, reason) for job, reason in reasons.items() if reason)
    return Reach(tuple(listed), tuple(lines), tuple(unwatched), tuple(functions))


def _find(file: SourceFile | None, jobs: Iterable[WatchedJob], diff: Diff) -> Found:
    if file is None:
        return []
    return [(job, counterpart) for job in jobs for counterpart in job.counterparts(file, diff)]


def _changed_in_effect(file: ChangedFile, on_base: Found, on_head: Found) -> Iterator[int]:
    """The equal lines of a renamed file that nothing reads, and those that an `#if` takes away."""
    if not file.new:
        return
    if not on_head and file.diff.is_renamed:
        yield from kept_lines(file)
    texts = (line.text for hunk in file.diff.hunks for line in hunk if not (line.old and line.new))
    if not any(map(is_directive, texts)):
        return
    readers = {job.id for job, _ in on_head}
    directives = directive_lines(file.new.code)
    for new, old in kept_lines(file).items():
        is_off = new not in directives and not _compilers(new, on_head)
        if is_off and readers.intersection(_compilers(old, on_base)):
            yield new


def _dangling(diff: Diff, head: Sequence[WatchedJob], known: Sequence[Lines]) -> list[Lines]:
    """Equal lines that include what the change takes away, unless a build found it elsewhere."""
    found, counted = set[str](), set[tuple[str, int]]()
    for file, names in diff.dangling:
        readers = _find(file, head, diff)
        found.update(name for line, name in names.items() if compiling(line, readers))
        runs = (run for run in known if run.file == file.path and not run.removed)
        counted.update((file.path, n) for run in runs for n in range(run.first, run.last + 1))
    return [
        Lines(file.path, line, line, ())
        for file, names in diff.dangling
        for line, name in names.items()
        if name not in found and (file.path, line) not in counted
    ]


def _runs(path: str, numbers: Iterable[int], found: Found, *, removed: bool) -> list[Lines]:
    runs: list[Lines] = []
    for number in numbers:
        compiled = _compilers(number, found)
        run = _tests(number, found) if compiled else None
        line = Lines(path, number, number, compiled, run, removed)
        if runs and runs[-1] == replace(line, first=runs[-1].first, last=number - 1):
            line = replace(line, first=runs.pop().first)
        runs.append(line)
    return runs


def _compilers(number: int, found: Found) -> tuple[str, ...]:
    return tuple(dict.fromkeys(job.id for job, _ in compiling(number, found)))


def _tests(number: int, found: Found) -> tuple[str, ...] | None:
    measured = []
    for job, counterpart in found:
        if covered := job.coverage_of(counterpart):
            lines = counterpart.lines_for(number)
            measured += [covered.lines[line] for line in lines if line in covered.lines]
    return tuple(sorted(set().union(*measured))) if measured else None
