"""Times and sizes. Text that is neither is a ValueError that names the right spelling."""

import re

DAY = 86400
# No one counts this many kilobytes or megabytes, so from here on a bare number is bytes.
LEAST_BARE_BYTES = 100_000_000

_NUMBER = r"(?:[0-9]{1,15}(?:\.[0-9]+)?|\.[0-9]+)"
_TERM = rf"({_NUMBER}) ?([a-z]+)"
_SECONDS: dict[str, float] = {
    **dict.fromkeys(("ms", "msec", "millisecond", "milliseconds"), 0.001),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), DAY),
    **dict.fromkeys(("w", "week", "weeks"), 7 * DAY),
}
_BYTES = {"": 1, "k": 2**10, "m": 2**20, "g": 2**30, "t": 2**40}


def parse_seconds(text: str, bare_unit: float = 1) -> float:
    """`bare_unit` is the seconds that a number with no unit counts."""
    time = " ".join(text.lower().split())
    if re.fullmatch(_NUMBER, time):
        return float(time) * bare_unit
    if re.fullmatch(rf"{_TERM}(?:,? ?{_TERM})*", time):
        terms = re.findall(_TERM, time)
        if all(unit in _SECONDS for _, unit in terms):
            return sum(float(number) * _SECONDS[unit] for number, unit in terms)
    if re.fullmatch(rf"(?:{_TERM} ?)+{_NUMBER}", time):
        joined = time.replace(" ", "")
        raise ValueError(
            f"{text!r} is not a time: its last number needs a unit; write {joined}m or {joined}s"
        )
    if clock := re.fullmatch(r"([0-9]+):([0-9]{2})", time):
        first, second = clock.groups()
        raise ValueError(f"{text!r} is not a time; write {first}h{second}m or {first}m{second}s")
    raise ValueError(f"{text!r} is not a time; write 90s, 30m, 1h30m or 7d")


def parse_bytes(text: str) -> int:
    """Units are powers of 1024."""
    size = text.strip().lower()
    if re.fullmatch(_NUMBER, size):
        if 0 < float(size) < LEAST_BARE_BYTES:
            raise ValueError(f"{text!r} has no unit; write {size}g, {size}m, {size}k or {size}b")
        return int(float(size))
    found = re.fullmatch(rf"({_NUMBER})\s?(?:([kmgt])i?b?|b)", size)
    if not found:
        raise ValueError(f"{text!r} is not a size; write 512m or 4g")
    number, unit = found.groups(default="")
    return int(float(number) * _BYTES[unit])
