"""The order behind `<` and `>` in a condition, and the values that have none in common."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

Key = tuple[tuple[int, int, str], ...]

_VERSION = re.compile(r"([^0-9]*)([0-9]+(?:[._-][0-9]+)*)(.*)", re.DOTALL)
_COMMIT = re.compile(r"(?=.*[a-f])[0-9a-f]{7,40}")
_UNIT = re.compile(r" ?([kmgt]i?b?|[num]?s|min|h|e[-+]?[0-9]+)")
_PRE_RELEASE = re.compile(r"[._~-]?(dev|alpha|a(?=[0-9])|beta|b(?=[0-9])|pre|rc)[._-]?([0-9]*)")
_STAGES = {"dev": 0, "alpha": 1, "a": 1, "beta": 2, "b": 2, "pre": 3, "rc": 3}
_RELEASED = 4

_DECIMAL = re.compile(r"([0-9]+\.[0-9]+)([^.0-9].*)?")
# Python's 3.12 follows its 3.9, so most such numbers are versions. These are as likely fractions.
_LIKE_A_FRACTION = re.compile(r"0\.[0-9]+|[0-9]+\.(0[0-9]+|[0-9]*[27]5)")
_COMPUTE_CAPABILITY = re.compile(r"(?:sm_?|compute_?)?([3-9]|1[0-2])\.?([0-9])([af]?)(?:-\w+)?")
_AMD_GPU = re.compile(r"gfx([0-9a-f]{3,4})(:.*)?")
_STANDARD = re.compile(r"(?:c|gnu|c\+\+|gnu\+\+|cxx|cpp|c_std_|cxx_std_|f)([0-9][0-9a-z])")
_BARE_STANDARDS = ("98", "99", "03", "11", "14", "17", "20", "23", "26")


class Reading(NamedTuple):
    name: str  # what two values are taken for, such as "years"
    rank: int  # as `compare` gives it


@dataclass(frozen=True, slots=True)
class _Version:
    """`gcc-14.0rc1` has the prefix `gcc-`, the numbers 14 and 0, and the suffix `rc1`."""

    prefix: str
    numbers: tuple[str, ...]  # with no leading zeros, so 0 is empty
    suffix: str

    @property
    def unit(self) -> str:
        """As in 4k or 1.5ms. OpenSSL's 1.1.1k has none."""
        if len(self.numbers) <= 2 and _UNIT.fullmatch(self.suffix):
            return self.suffix.strip()
        return ""

    @property
    def key(self) -> tuple[Key, int, Key]:
        ranks = [(1, len(number), number) for number in self.numbers]
        while ranks and ranks[-1] == (1, 0, ""):  # 13.0 is 13
            ranks.pop()
        numbers = tuple(ranks)
        if early := _PRE_RELEASE.fullmatch(self.suffix):
            return numbers, _STAGES[early[1]], _natural(early[2])
        return numbers, _RELEASED, _natural(self.suffix)

    def spans(self, other: "_Version") -> bool:
        """Whether it names a series, such as 5.0.x, within which the other lies."""
        count = len(self.numbers)
        is_series = self.suffix in (".x", ".*")
        return is_series and other.numbers[:count] == self.numbers and any(other.numbers[count:])


@lru_cache(maxsize=4096)
def compare(left: str, right: str) -> int | None:
    """-1, 0 or 1 as `left` ranks below, with or above `right`. None if they share no order."""
    if left == right:
        return 0
    first, second = _read(left), _read(right)
    if first is None or second is None:
        return None
    if first.prefix != second.prefix or first.unit != second.unit:
        return None
    if first.spans(second) or second.spans(first):
        return None
    return (first.key > second.key) - (first.key < second.key)


@lru_cache(maxsize=4096)
def other_reading(left: str, right: str) -> Reading | None:
    """What else two versions may be, and how `left` then ranks."""
    pair = left.strip().lower(), right.strip().lower()
    if decimals := _both(_DECIMAL, pair):
        has_unit = _UNIT.fullmatch(decimals[0][2] or "")
        if has_unit or any(_LIKE_A_FRACTION.fullmatch(text) for text in pair):
            return Reading("decimals", _rank([float(each[1]) for each in decimals]))
    elif gpus := _both(_COMPUTE_CAPABILITY, pair):
        if any("." in text for text in pair):
            return Reading("compute capabilities", _rank([int(gpu[1] + gpu[2]) for gpu in gpus]))
    elif gpus := _both(_AMD_GPU, pair):
        return Reading("AMD GPUs", _rank([int(gpu[1], 16) for gpu in gpus]))
    elif standards := _both(_STANDARD, pair):
        return Reading("years", _rank([_year(each[1]) for each in standards]))
    elif all(text in _BARE_STANDARDS for text in pair):
        return Reading("years", _rank([_year(text) for text in pair]))
    return None


@lru_cache(maxsize=4096)
def is_within(value: str, series: str) -> bool:
    """Whether the value is a later release of the series, as 12.4 is of 12 and of 12.x."""
    release, head = _read(value), _read(series)
    if release is None or head is None or release.prefix != head.prefix or not any(head.numbers):
        return False
    return replace(head, suffix=head.suffix or ".x").spans(release)


def _both(form: re.Pattern[str], pair: tuple[str, str]) -> tuple[re.Match[str], ...]:
    first, second = map(form.fullmatch, pair)
    return (first, second) if first and second else ()


def _rank(pair: list[float]) -> int:
    first, second = pair
    return (first > second) - (first < second)


def _year(digits: str) -> int:
    year = int(re.sub("[a-z]", "9", digits))  # a draft such as c++2b is as late as its decade's end
    return year + (1900 if year > 60 else 2000)


def spelt_like(value: str, text: str) -> str | None:
    """`text`, a bare number, in the form of `value`: 90 and 9.0 beside sm_70 are sm_90."""
    model, number = _read(value), _read(text)
    if model is None or number is None or number.prefix or not model.prefix:
        return None
    prefix = re.split("[0-9]", value)[0]
    if model.prefix in ("sm_", "compute_"):
        return prefix + text.replace(".", "")
    return prefix + text


def _read(text: str) -> _Version | None:
    text = text.strip().lower()
    found = _VERSION.fullmatch(text)
    if not found or _COMMIT.fullmatch(text):
        return None
    prefix, digits, suffix = found.groups()
    if prefix in ("-", "."):  # part of a number that is no version
        return None
    numbers = tuple(number.lstrip("0") for number in re.split("[._-]", digits))
    return _Version("" if prefix == "v" else prefix, numbers, suffix)


def _natural(text: str) -> Key:
    """Runs of digits rank as numbers, however long they are."""
    key = []
    for index, part in enumerate(re.split("([0-9]+)", text)):
        if index % 2:
            digits = part.lstrip("0")
            key.append((1, len(digits), digits))
        else:
            key.append((0, 0, part))
    return tuple(key)
