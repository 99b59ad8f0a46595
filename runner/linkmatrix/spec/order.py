"""The order behind `<` and `>` in a condition, and the values that have none in common."""

import re
from dataclasses import dataclass
from functools import lru_cache

Key = tuple[tuple[int, int, str], ...]

_VERSION = re.compile(r"([^0-9]*)([0-9]+(?:[._-][0-9]+)*)(.*)", re.DOTALL)
_COMMIT = re.compile(r"(?=.*[a-f])[0-9a-f]{7,40}")
_UNIT = re.compile(r" ?([kmgt]i?b?|[num]?s|min|h|e[-+]?[0-9]+)")
_PRE_RELEASE = re.compile(r"[._~-]?(dev|alpha|a(?=[0-9])|beta|b(?=[0-9])|pre|rc)[._-]?([0-9]*)")
_STAGES = {"dev": 0, "alpha": 1, "a": 1, "beta": 2, "b": 2, "pre": 3, "rc": 3}
_RELEASED = 4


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
