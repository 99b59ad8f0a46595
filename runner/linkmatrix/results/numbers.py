"""A number in a line of a log, and whether a pattern's group holds the whole of it."""

import math
import re
from dataclasses import dataclass

Span = tuple[int, int]

_REACH = 40  # characters on each side of a group that may belong to its number
_THOUSANDS = r"\d{1,3}(?:,\d\d)*(?:,\d{3})+"
# Where a run of digits, commas and points is none of these, it is a list of numbers.
_WITH_COMMAS = re.compile(rf"{_THOUSANDS}(?:\.\d+)?|\d+,\d+|\d{{1,3}}(?:\.\d{{3}})+,\d+")
_SURELY_THOUSANDS = re.compile(rf"[-+]?(?:{_THOUSANDS}\.\d+|\d{{1,3}}(?:,\d{{3}}){{2,}})")
_EXPONENT = r"(?:[eE][-+]?|[dD][-+])"
_GROUP_MARK = "['_\u2019\u00a0\u2009\u202f]"

# Each is tried at an edge of the group.
_SURELY_BEGINS_EARLIER = re.compile(rf"\d$|\d\.?{_EXPONENT}$")
_SURELY_GOES_ON = re.compile(rf"\d|\.?{_EXPONENT}\d|(?<=\b0)[xX][0-9a-fA-F]")
_MAY_BEGIN_EARLIER = re.compile(
    r"(?<![^\W\d])(?<!\.)\.(?=\d)"  # a decimal point, but not No.5 or a row of dots
    r"|(?<![\w+/)\]-])[-\u2212](?=[\d.])"  # a sign, but not size-5, 3-5 or +/-5
    rf"|(?<=\d){_GROUP_MARK}(?=\d{{3}}(?!\d))"
    r"|(?<=\d):(?=[0-5]\d(?!\d))"
)
_MAY_GO_ON = re.compile(rf"\.\d|{_GROUP_MARK}\d{{3}}(?!\d)|:[0-5]\d(?!\d)")
_MULTIPLIER = re.compile(r"[kKMG]\b")
_NOTATION = re.compile(rf"(?<=\d){_EXPONENT}(?=\d{{1,3}}(?![\da-f]))|(?<=\d),(?=\d{{3}}(?!\d))")
_NUMBER = re.compile(
    r"(?<![\w.])[-+\u2212]?(?:(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d+)?(?!\.?\d)|(?:nan|inf|infinity)\b)",
    re.IGNORECASE,
)

# A duration in parts, such as bash's 1m23.4s.
_LARGER_PART = r"\d+ ?(?:d|h|min|m) ?"
_SMALLER_PART = r"\d[\d.]* ?(?:h|min|m|sec|s)(?![a-z])"
_DURATION = re.compile(rf"(?<![\w.])((?:{_LARGER_PART}){{1,3}}){_SMALLER_PART}")

_UNIT = re.compile(
    r" ?(?:(?P<time>[num\u00b5\u03bc]?s)(?:ecs?|econds?)?|(?P<word>nano|micro|milli)seconds?"
    r"|(?P<long>m|h)(?:ins?|inutes?|rs?|ours?)?|(?P<size>(?:[kmgt]i?)?b)(?:ytes?|its?|ps)?)\b",
    re.IGNORECASE,
)
_SAME_UNITS = {"nano": "ns", "micro": "us", "milli": "ms", "\u00b5s": "us", "\u03bcs": "us"}


@dataclass(frozen=True, slots=True)
class Cut:
    """A number goes on beyond a group, unless the pattern spells out the marks that join them.

    With no marks, it goes on whatever the pattern says.
    """

    marks: tuple[int, ...] = ()  # positions in the line


def trimmed(line: str, span: Span) -> Span:
    """The group without the spaces around it, or the punctuation that follows its number."""
    start, end = span
    text = line[start:end]
    start += len(text) - len(text.lstrip())
    return start, start + len(re.sub(r"(?<=\d)[.,;]$", "", text.strip()))


def value_of(text: str) -> float | None:
    """None unless it is a finite number. 1,234 is none: its comma may be a decimal one."""
    if _SURELY_THOUSANDS.fullmatch(text):
        text = text.replace(",", "")
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def cuts(line: str, span: Span, match_end: int, unit: str) -> list[Cut]:
    """Each way in which the number in `span` may be only a part of the one that was printed."""
    start, end = span
    before = line[max(0, start - _REACH) : start]
    if line[start] in "+-":
        begins_earlier = re.search(r"\d\.?[eEdD]$", before)
    else:
        begins_earlier = _SURELY_BEGINS_EARLIER.search(before)
    if begins_earlier or _SURELY_GOES_ON.match(line, end) or _is_part_of_duration(line, span):
        return [Cut()]
    found = []
    if start and _MAY_BEGIN_EARLIER.match(line, start - 1):
        found.append(Cut((start - 1,)))
    if _MAY_GO_ON.match(line, end):
        # A pattern that ends with a point expects a full stop there.
        is_taken_for_a_stop = line[end] == "." and match_end <= end + 1
        found.append(Cut() if is_taken_for_a_stop else Cut((end,)))
    if _MULTIPLIER.match(line, end) and not unit.lower().startswith(line[end].lower()):
        found.append(Cut((end,)))
    if commas := _commas_around(line, span):
        found.append(Cut(commas))
    return found


def plainer_forms(line: str) -> set[str]:
    """The line, as long as before, with its numbers written as decimals, and as whole numbers."""

    def as_decimal(number: re.Match[str]) -> str:
        return re.sub(r"[^\d.]", "0", re.sub("(?i)nan|inf", "0.0", number[0]))

    decimals = _NOTATION.sub(lambda mark: "0" * len(mark[0]), line)
    decimals = _DURATION.sub(lambda time: re.sub(r"\d", "0", time[0]), decimals)
    decimals = _NUMBER.sub(as_decimal, decimals)
    whole = _NUMBER.sub(lambda number: number[0].replace(".", "0"), decimals)
    return {decimals, whole} - {line}


def spans_in(line: str) -> list[Span]:
    return [number.span() for number in _NUMBER.finditer(line)]


def layout(line: str) -> str:
    """What the rows of one table have in common."""
    return " ".join(_NUMBER.sub("0", line).split())


def unit_at(line: str, at: int) -> str | None:
    """The unit of time or size that stands there, in one spelling."""
    found = _UNIT.match(line, at)
    if not found:
        return None
    unit = (found["time"] or found["word"] or found["long"] or found["size"]).lower()
    return _SAME_UNITS.get(unit, unit)


def word_around(line: str, span: Span) -> str:
    start, end = span
    before = re.split(r"[ \t]", line[max(0, start - _REACH) : start])[-1]
    after = re.split(r"[ \t]", line[end : end + _REACH])[0]
    return before + line[start:end] + after


def _commas_around(line: str, span: Span) -> tuple[int, ...]:
    """Those outside the group, if with it they could be part of one number."""
    start, end = span
    marks = "0123456789.,"
    before, after = line[max(0, start - _REACH) : start], line[end : end + _REACH]
    first = start - (len(before) - len(before.rstrip(marks)))
    last = end + (len(after) - len(after.lstrip(marks)))
    run = line[first:last].strip(".,+-")
    if run == line[start:end].strip(".+-") or not _WITH_COMMAS.fullmatch(run):
        return ()
    outside = (*range(first, start), *range(end, last))
    return tuple(at for at in outside if line[at] == ",")


def _is_part_of_duration(line: str, span: Span) -> bool:
    """The seconds of 0m23.4s are the whole of it."""
    start, end = span
    for duration in _DURATION.finditer(line, max(0, start - _REACH), end + _REACH):
        if duration.start() <= start < duration.end():
            return start < duration.end(1) or bool(re.search("[1-9]", duration[1]))
    return False
