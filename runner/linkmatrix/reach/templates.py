"""Matches the lines of a template, or of a file that a build patched, with what was compiled."""

import re
from collections.abc import Container, Iterator, Sequence
from difflib import SequenceMatcher

_PLACEHOLDER = re.compile(r"@\w+@|\$\{\w+\}|\{\{.*?\}\}")
_SETTING = re.compile(r"\s*#\s*(?:undef|cmakedefine\w*|mesondefine)\s+(\w+)")


def aligned(
    template: Sequence[str], made: Sequence[str], names: Container[str] | None
) -> dict[int, list[int]]:
    """The lines of `made` that each line of the template became.

    `names` has the words of a generated file, comments included. Without it, lines must be equal.
    A template may be filled in several times in one file, so what is left is matched again.
    """
    ours = [number for number, line in enumerate(template) if line]
    theirs = [number for number, line in enumerate(made) if line]
    found: dict[int, list[int]] = {}
    while theirs:
        pairs = list(_pairs(template, ours, made, theirs, names))
        if not pairs or (found and 2 * len(dict(pairs)) < len(ours)):
            break
        for our, their in pairs:
            found.setdefault(our, []).append(their)
        if names is None:
            break
        used = {their for _, their in pairs}
        theirs = [number for number in theirs if number not in used]
    return found


def _pairs(
    template: Sequence[str],
    ours: Sequence[int],
    made: Sequence[str],
    theirs: Sequence[int],
    names: Container[str] | None,
) -> Iterator[tuple[int, int]]:
    sides = [template[number] for number in ours], [made[number] for number in theirs]
    for verb, start, end, low, high in SequenceMatcher(None, *sides, autojunk=False).get_opcodes():
        if verb == "equal":
            yield from zip(ours[start:end], theirs[low:high], strict=True)
        elif names is not None:
            # A line that vanished, as `#undef X` may, shares the fate of the line beside it.
            block = theirs[low:high] or theirs[max(low - 1, 0) :][:1]
            for our in ours[start:end]:
                if filled := _filled_in(template[our], made, block, names):
                    yield our, filled


def _filled_in(
    line: str, made: Sequence[str], block: Sequence[int], names: Container[str]
) -> int | None:
    """The line of the block that has the most of this one's words, if they are enough."""
    setting = _SETTING.match(line)
    words = re.findall(r"\w+", _PLACEHOLDER.sub(" ", setting[1] if setting else line).lower())
    shared = {number: sum(word in made[number].lower() for word in words) for number in block}
    best = max(shared, key=shared.__getitem__)
    if setting:
        enough = setting[1] in names
    elif _PLACEHOLDER.search(line):
        enough = shared[best] == len(words)
    else:  # a generator has rewritten it
        enough = 2 * shared[best] >= len(words) > 0
    return best if enough else None
