"""The Markdown that a backport's page is made of, each piece of bounded length."""

from collections.abc import Callable, Iterable, Sequence

from linkmatrix.report import markdown
from linkmatrix.text import first_few, shorten

FEW = 8


def text(words: str, limit: int = 600) -> str:
    return _within(markdown.text, words, limit)


def code(words: str, limit: int = 200) -> str:
    return _within(markdown.code, words, limit)


def codes(words: Sequence[str], most: int = FEW) -> str:
    return first_few([code(word) for word in words], most)


def block(content: str, limit: int, language: str = "text") -> str:
    return _within(lambda cut: markdown.block(cut, language), content, limit)


def nested(head: str, lines: Sequence[str], blocks: Iterable[str] = ()) -> str:
    """A list item with items and fenced blocks of its own."""
    more = [f"… and {len(lines) - FEW:,} more"] if len(lines) > FEW else []
    body = [*(f"- {line}" for line in [*lines[:FEW], *more]), *blocks]
    return "\n".join([head, *body]).replace("\n", "\n  ")


def _within(mark_up: Callable[[str], str], words: str, limit: int) -> str:
    """Of `limit` characters of the words at most, and at most twice as long with its escapes."""
    kept = limit
    while len(marked := mark_up(shorten(words, kept))) > 2 * limit:
        kept //= 2
    return marked
