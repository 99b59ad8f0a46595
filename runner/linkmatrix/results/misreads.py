"""Finds where a metric's pattern reads only part of a number, or misses one for its notation."""

from collections.abc import Iterable, Iterator, Sequence

from linkmatrix.results import numbers
from linkmatrix.results.log import shorten
from linkmatrix.results.matching import Match, first_matches


def misreads(pattern: str, unit: str, log: Iterable[str], found: Sequence[Match]) -> Iterator[str]:
    """What is wrong with the matches that were `found` in the log. TimeoutError past the limit."""
    yield from _read_in_part(pattern, unit, found)
    yield from _passed_over(pattern, log, found)


def _read_in_part(pattern: str, unit: str, found: Sequence[Match]) -> Iterator[str]:
    """A mark such as the comma of 12,13 parts two numbers only if the pattern spells it out.

    The pattern does so if it no longer finds the same group once the mark is blotted out.
    """
    doubts: list[tuple[Match, str]] = []
    blotted = []
    for match in found:
        for group in _groups(match):
            span = numbers.trimmed(match.line, match.spans[group])
            for cut in numbers.cuts(match.line, span, match.end, unit if group == "value" else ""):
                if cut.marks:
                    doubts.append((match, group))
                    blotted.append(_blot(match.line, cut.marks))
                else:
                    yield _only_a_part(match, group)
    if doubts:
        for again in first_matches(pattern, blotted, len(blotted)):
            match, group = doubts[again.number - 1]
            if again.spans.get(group) == match.spans[group]:
                yield _only_a_part(match, group)


def _passed_over(pattern: str, log: Iterable[str], found: Sequence[Match]) -> Iterator[str]:
    """printf's %g turns to an exponent for just the largest values, which must not go missing."""
    matched = {match.number for match in found}
    originals: list[tuple[int, str]] = []
    plain = []
    for number, line in enumerate(log, 1):
        if number not in matched and (changed := numbers.in_plain_digits(line)) != line:
            originals.append((number, line))
            plain.append(changed)
    if not plain:
        return
    for match in first_matches(pattern, plain, len(plain)):
        number, line = originals[match.number - 1]
        start, end = match.spans.get("value", (0, 0))
        if line[start:end] != match.line[start:end]:
            yield (
                f"its pattern misses line {number} of the log only for the way that "
                rf"{shorten(line[start:end], 60)!r} is written; take any number, as "
                r"(?P<value>\S+) does"
            )


def _groups(match: Match) -> list[str]:
    return [group for group in ("value", "x") if group in match.spans]


def _blot(line: str, marks: Iterable[int]) -> str:
    for at in marks:
        line = f"{line[:at]}\x01{line[at + 1 :]}"  # only a wildcard matches it
    return line


def _only_a_part(match: Match, group: str) -> str:
    start, end = span = match.spans[group]
    part, whole = match.line[start:end], numbers.word_around(match.line, span)
    return (
        f"in line {match.number} of the log, its pattern reads {shorten(part, 60)!r} out of "
        rf"{shorten(whole, 60)!r}; take the whole number, as (?P<{group}>\S+) does with no greedy "
        ".* before it, or spell out what stands beside the number"
    )
