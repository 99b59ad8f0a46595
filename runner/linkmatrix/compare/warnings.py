"""Tells which of a build's compiler warnings on head are new."""

import posixpath
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from linkmatrix.reach.model import FileDiff
from linkmatrix.results.diagnostics import Diagnostic
from linkmatrix.results.log_paths import is_system_file, may_be_one_file


@dataclass(frozen=True, slots=True)
class Located:
    """A warning, with its place in the diff."""

    warning: Diagnostic
    changed_file: str | None  # the path on head of its file, if the diff has that
    # Its line, counting only the lines that both sides have. None on an added or removed line.
    common_line: int | None
    kind: tuple[str, str | None]  # its wording and option

    @property
    def file(self) -> str:
        """The likeliest path."""
        return self.changed_file or (*self.warning.paths, self.warning.file)[0]

    @property
    def is_on_a_changed_line(self) -> bool:
        return bool(self.changed_file and self.warning.line and self.common_line is None)


class Side:
    """The files and lines of a diff, as base or head has them."""

    def __init__(self, diff: Iterable[FileDiff], *, head: bool) -> None:
        self._by_name: dict[str, list[tuple[str, str]]] = {}  # the path here, and that on head
        self._own_lines: dict[str, list[int]] = {}  # those that the other side lacks
        for each in diff:
            path = each.file if head else each.base_file
            self._by_name.setdefault(posixpath.basename(path), []).append((path, each.file))
            lines = [line for hunk in each.hunks for line in hunk]
            if head:
                own = [line.new for line in lines if line.new and not line.old]
            else:
                own = [line.old for line in lines if line.old and not line.new]
            self._own_lines[each.file] = sorted(own)

    def locate(self, warning: Diagnostic) -> Located:
        file, line = self._changed_file(warning), warning.line
        if file and line:
            own = self._own_lines[file]
            before = bisect_left(own, line)
            line = None if own[before : before + 1] == [line] else line - before
        return Located(warning, file, line, (warning.wording, warning.option))

    def _changed_file(self, warning: Diagnostic) -> str | None:
        namesakes = self._by_name.get(warning.name, [])
        if is_system_file(warning.file):
            return None
        for printed in (*warning.paths, warning.file):
            if exact := [on_head for path, on_head in namesakes if path == printed]:
                return exact[0]
        for printed in warning.paths or (warning.file,):
            near = [on_head for path, on_head in namesakes if may_be_one_file(path, printed)]
            if len(near) == 1:
                return near[0]
        return None


def unmatched(
    base: Sequence[Located], head: Sequence[Located], *, whole: bool, has_diff: bool
) -> list[Located]:
    """Head's warnings that base lacks. Each of base's answers for one of head's at most.

    Unless head compiled everything (`whole`), a warning that its log lacks may still be there.
    """

    def same_file(old: Located, new: Located) -> bool:
        if old.changed_file and old.changed_file == new.changed_file:
            return True
        if not whole and old.warning.lies_apart_from(new.warning):
            return False
        return may_be_one_file(old.warning.file, new.warning.file)

    def edited(old: Located, new: Located) -> bool:
        """A warning on a line that stayed as it was does not answer for one in other code."""
        if not same_file(old, new):
            return False
        if not has_diff or old.is_on_a_changed_line:
            return True
        if whole and (not old.changed_file or _is_hard_to_place(old) or _is_hard_to_place(new)):
            return True
        return not _in_other_code(old.warning, new.warning)

    files = [{each.warning.file for each in side} for side in (base, head)]

    def moved(old: Located, new: Located) -> bool:
        if old.warning.function:
            return True
        renamed = old.warning.file not in files[1] and new.warning.file not in files[0]
        return renamed and (not has_diff or old.warning.name == new.warning.name)

    left = _Leftovers(list(base), list(head))
    left.pair(lambda each: (each.common_line, _context(each)), same_file)
    left.pair(_context, same_file)
    left.pair(lambda each: each.common_line, same_file)
    left.pair(lambda each: None, edited)
    if whole:
        left.pair(_context, moved, across_files=True)
        left.pair(_origin, lambda old, new: bool(new.warning.origin), across_files=True)
    # Under `make -j`, the note that names a macro's use can be parted from its warning.
    noted = {(each.kind, _origin(each), bool(each.warning.origin)) for each in base}
    return [e for e in left.head if (e.kind, _origin(e), not e.warning.origin) not in noted]


@dataclass
class _Leftovers:
    base: list[Located]
    head: list[Located]

    def pair(
        self,
        key: Callable[[Located], object],
        fits: Callable[[Located, Located], bool],
        *,
        across_files: bool = False,
    ) -> None:
        """Takes away each pair that is of one kind, has one key, and fits."""

        def keys(each: Located) -> Iterator[object]:
            for name in [""] if across_files else _names(each):
                yield name, each.kind, key(each)

        waiting: dict[object, dict[int, Located]] = {}
        for index, old in enumerate(self.base):
            for each in keys(old):
                waiting.setdefault(each, {})[index] = old
        taken, lone = set(), []
        for new in self.head:
            candidates = (item for each in keys(new) for item in waiting.get(each, {}).items())
            found = next((index for index, old in candidates if fits(old, new)), None)
            if found is None:
                lone.append(new)
                continue
            taken.add(found)
            for each in keys(self.base[found]):
                del waiting[each][found]
        self.base = [old for index, old in enumerate(self.base) if index not in taken]
        self.head = lone


def _names(each: Located) -> list[str]:
    """A renamed file has two."""
    return sorted({each.warning.name, posixpath.basename(each.changed_file or each.warning.name)})


def _context(each: Located) -> tuple[str, str]:
    return each.warning.function, each.warning.quote


def _origin(each: Located) -> tuple[str, str]:
    return each.warning.origin or (each.warning.name, each.warning.quote)


def _is_hard_to_place(each: Located) -> bool:
    """Several makes ran at once, so it may belong to a namesake of its file."""
    return len(each.warning.paths) > 1


def _in_other_code(old: Diagnostic, new: Diagnostic) -> bool:
    if old.function and new.function:
        return old.function != new.function
    return bool(old.quote and new.quote and old.quote != new.quote)
