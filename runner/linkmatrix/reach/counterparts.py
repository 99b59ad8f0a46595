"""Finds a file of the source among those that a job compiled.

Content decides, since a build may copy or install a file first, or make it from a template.
"""

import hashlib
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property

from linkmatrix.reach.compilation import Compilation
from linkmatrix.reach.languages import code_lines, is_template

_PLACEHOLDER = re.compile(r"@\w+@|\$\{\w+\}|\{\{.*?\}\}|#\s*(?:undef|cmakedefine\w*)")


@dataclass(frozen=True)
class SourceFile:
    path: str
    content: bytes
    # Other files that a copy could stem from: those of equal content, or templates of one name.
    rivals: tuple[str, ...] = ()

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()

    @cached_property
    def code(self) -> list[str]:
        return code_lines(self.path, self.content)


@dataclass(frozen=True)
class Counterpart:
    file: int  # its place in `Compilation.files`
    lines: Mapping[int, Sequence[int]] | None = None  # what became of each line; None for a copy

    def lines_for(self, number: int) -> Sequence[int]:
        return (number,) if self.lines is None else self.lines.get(number, ())


def counterparts(
    source: SourceFile, compiled: Compilation, tracked: Collection[str], subdir: str | None = None
) -> Iterator[Counterpart]:
    """`tracked` has the paths of all source files. `subdir` is the one that was the job's $SRC."""
    stem = posixpath.basename(source.path).partition(".")[0]
    for number, seen in enumerate(compiled.files):
        if seen.digest != source.digest and not posixpath.basename(seen.path).startswith(stem):
            continue
        path = re.sub(r"^\$(SRC|TREE_\w+)/", lambda _: f"{subdir}/" if subdir else "", seen.path)
        if any(_nearness(rival, path) > _nearness(source.path, path) for rival in source.rivals):
            continue
        if seen.digest == source.digest:
            yield Counterpart(number)
        elif path == source.path or is_template(source.path):
            made = code_lines(seen.path, compiled.content(seen.digest))
            # A file that is itself in the source may have been made from an older template.
            lines = _aligned(source.code, made, generated=path not in tracked)
            if 2 * len(lines) >= sum(map(bool, source.code)):
                yield Counterpart(number, lines)


def common_ending(one: Sequence[str], other: Sequence[str]) -> int:
    """How many of their last parts two paths share."""
    return len(posixpath.commonprefix([list(reversed(one)), list(reversed(other))]))


def _nearness(original: str, copy: str) -> int:
    """How alike two paths are, from their ends: the file's name counts for less than a folder."""
    (*ours, our_name), (*theirs, their_name) = original.split("/"), copy.split("/")
    return 4 * common_ending(ours, theirs) + 2 * (ours == theirs) + (our_name == their_name)


def _aligned(
    template: Sequence[str], made: Sequence[str], *, generated: bool
) -> dict[int, list[int]]:
    """A template may be filled in several times in one file, so what is left is matched again."""
    ours = [number for number, line in enumerate(template) if line]
    theirs = [number for number, line in enumerate(made) if line]
    found: dict[int, list[int]] = {}
    while theirs:
        pairs = list(_pairs(template, ours, made, theirs, generated=generated))
        if not pairs or (found and 2 * len(dict(pairs)) < len(ours)):
            break
        for our, their in pairs:
            found.setdefault(our, []).append(their)
        if not generated:
            break
        used = {their for _, their in pairs}
        theirs = [number for number in theirs if number not in used]
    return found


def _pairs(
    template: Sequence[str],
    ours: Sequence[int],
    made: Sequence[str],
    theirs: Sequence[int],
    *,
    generated: bool,
) -> Iterator[tuple[int, int]]:
    sides = [template[number] for number in ours], [made[number] for number in theirs]
    for verb, start, end, low, high in SequenceMatcher(None, *sides, autojunk=False).get_opcodes():
        if verb == "equal":
            yield from zip(ours[start:end], theirs[low:high], strict=True)
        elif generated:
            # A line that vanished, as `#undef X` may, shares the fate of the line beside it.
            block = theirs[low:high] or theirs[max(low - 1, 0) :][:1]
            for our in ours[start:end]:
                if filled := _filled_in(template[our], made, block):
                    yield our, filled


def _filled_in(line: str, made: Sequence[str], block: Sequence[int]) -> int | None:
    """The line of the block that has most of this one's words, if that is half of them."""
    words = re.findall(r"\w+", _PLACEHOLDER.sub(" ", line).lower())
    shared = {number: sum(word in made[number].lower() for word in words) for number in block}
    best = max(shared, key=shared.__getitem__)
    if _PLACEHOLDER.search(line) and (not words or line.lstrip().startswith("#")):
        return best
    return best if words and 2 * shared[best] >= len(words) else None
