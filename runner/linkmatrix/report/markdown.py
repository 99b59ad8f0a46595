"""Puts users' text into GitHub's Markdown so that it stays text."""

import re
from collections.abc import Iterable, Sequence

from linkmatrix.text import plain, shorten

# GitHub refuses a comment of more than 65,536 characters. The rest is for a heading or footer.
COMMENT_LENGTH = 60_000

_MARKUP = re.compile(
    r"[\\`*\[\]<>&~$#]"
    r"|(?<![^\W_])_|_(?![^\W_])"  # an underscore inside a word, as in sm_90, means nothing
    r"|^[-+=]|:(?=//|[\w+-]+:)|(?<=www)\."
)
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# GitHub notifies @name and links #123 even behind a backslash, but not across a zero-width space.
_REFERENCE = re.compile(r"(@(?=\w)|#(?=\d))")


def text(words: str) -> str:
    """One line of plain text."""
    escaped = _LIST_NUMBER.sub(r"\1\\\2", _MARKUP.sub(r"\\\g<0>", _one_line(words)))
    return _REFERENCE.sub(r"\1&#8203;", escaped)


def code(words: str) -> str:
    """One line in a code span."""
    line = _one_line(words)
    fence = _fence(line, 1)
    pad = " " if "`" in line else ""
    return f"{fence}{pad}{line}{pad}{fence}" if line else ""


def short_text(words: str) -> str:
    return text(shorten(words, 500))


def short_code(words: str) -> str:
    return code(shorten(words, 300))


def block(content: str, language: str = "text") -> str:
    """A fenced block that its content cannot close."""
    body = plain(content).rstrip("\n")
    fence = _fence(body, 3)
    return f"{fence}{language}\n{body}\n{fence}"


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table whose cells are Markdown already, as `text` and `code` make it."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def fitting(parts: Sequence[str], room: int, noun: str) -> list[str]:
    """As many whole parts as fit in `room` characters, then a line that counts the others."""
    for index, part in enumerate(parts):
        room -= len(part) + 2
        if room < 0:
            return [*parts[:index], f"… and {len(parts) - index:,} more {noun}, in `index.html`."]
    return list(parts)


def _one_line(words: str) -> str:
    return " ".join(plain(words).split())


def _fence(content: str, shortest: int) -> str:
    longest = max(map(len, re.findall("`+", content)), default=0)
    return "`" * max(shortest, longest + 1)
