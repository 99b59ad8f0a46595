"""The lines of code that a changed file gains and loses, comments apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from linkmatrix.reach.diff import ChangedFile
from linkmatrix.reach.preprocessor import CONDITIONAL


@dataclass
class Edits:
    added: list[int] = field(default_factory=list)  # on head
    removed: list[int] = field(default_factory=list)  # on base, where no added line stands for them
    seams: list[int] = field(default_factory=list)  # on head: the line after each removal


def edits_of(file: ChangedFile) -> Edits:
    old = file.old.code if file.old else [""]
    new = file.new.code if file.new else [""]
    edits = Edits()
    for before, after in _blocks(file, old, new):
        lost = [number for number in before if number < len(old) and old[number]]
        gained = [number for number in after if number < len(new) and new[number]]
        for end in (0, -1):
            while lost and gained and old[lost[end]] == new[gained[end]]:
                del lost[end], gained[end]
        edits.added += gained
        if not gained or any(CONDITIONAL.match(old[number]) for number in lost):
            edits.removed += lost
        if lost and not gained:
            edits.seams.append(after.stop)
    return edits


def kept_lines(file: ChangedFile) -> dict[int, int]:
    """The lines of code that git finds equal: the number on base, by that on head."""
    if not file.old or not file.new:
        return {}
    runs = list(_changed_runs(file))
    old = set(range(1, len(file.old.code))).difference(*(lost for lost, _ in runs))
    new = set(range(1, len(file.new.code))).difference(*(gained for _, gained in runs))
    pairs = zip(sorted(new), sorted(old), strict=False)
    return {after: before for after, before in pairs if file.new.code[after]}


def _blocks(
    file: ChangedFile, old: Sequence[str], new: Sequence[str]
) -> Iterator[tuple[range, range]]:
    """The lines that may differ, on each side. An added `/*` changes lines that git finds equal."""
    old_next = new_next = 1
    for lost, gained in _changed_runs(file):
        equal = lost[0] - old_next if lost else gained[0] - new_next
        yield from _unequal(old, new, old_next, new_next, equal)
        old_next, new_next = old_next + equal, new_next + equal
        yield range(old_next, old_next + len(lost)), range(new_next, new_next + len(gained))
        old_next, new_next = old_next + len(lost), new_next + len(gained)
    yield from _unequal(old, new, old_next, new_next, len(old) - old_next)


def _changed_runs(file: ChangedFile) -> Iterator[tuple[list[int], list[int]]]:
    for hunk in file.diff.hunks:
        for is_context, group in groupby(hunk, lambda line: bool(line.old and line.new)):
            if not is_context:
                lines = list(group)
                yield [n for n, _, _ in lines if n], [n for _, n, _ in lines if n]


def _unequal(
    old: Sequence[str], new: Sequence[str], old_first: int, new_first: int, count: int
) -> Iterator[tuple[range, range]]:
    olds, news = range(old_first, min(old_first + count, len(old))), range(new_first, len(new))
    for before, after in zip(olds, news, strict=False):
        if old[before] != new[after]:
            yield range(before, before + 1), range(after, after + 1)
