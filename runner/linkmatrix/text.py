"""Wording that messages and reports share: counts, lists, cuts and suggestions."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from linkmatrix.user_input import words

# Colours and cursor moves, then hyperlinks and titles, then any other control character.
_TERMINAL_CODES = re.compile(
    r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\(B"
    r"|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)


def plain(text: str) -> str:
    """The text without what only a terminal understands."""
    if text.isprintable():
        return text
    return _TERMINAL_CODES.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def visible(text: str) -> str:
    """The text with an escape for each character that a terminal or a page would swallow."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def shorten(text: str, limit: int) -> str:
    """At most `limit` characters. Both ends are kept, since a cause may stand at either."""
    if len(text) <= limit:
        return text
    half = (limit - 3) // 2
    return f"{text[:half]} … {text[-half:]}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(words: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def first_few(words: Sequence[str], most: int) -> str:
    """Such as `a, b and 3 more`."""
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def first_of(messages: Sequence[str]) -> str:
    """Such as `it broke (and 3 more)`."""
    more = f" (and {len(messages) - 1} more)" if len(messages) > 1 else ""
    return messages[0] + more


_MOST_LISTED = 24


def unknown(what: str, name: str, valid: Iterable[str]) -> str:
    return f"unknown {what} {name!r}; {suggestion(name, valid)}"


def suggestion(name: str, valid: Iterable[str]) -> str:
    """The nearest valid name, or else the choices."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    items = words(name)
    if len(items) > 1 and set(items) <= set(by_lower_case.values()):
        return f"several are written as a list: [{', '.join(items)}]"
    if close := get_close_matches(name.lower()[:100], by_lower_case, n=1):
        return f"did you mean {by_lower_case[close[0]]!r}?"
    choices = [each if each.isprintable() else repr(each) for each in by_lower_case.values()]
    if not choices:
        return "there is none to choose from"
    more = ", ..." if len(choices) > _MOST_LISTED else ""
    return f"the choices are {', '.join(choices[:_MOST_LISTED])}{more}"
