"""The Markdown that a backport's page is made of, each piece of bounded length."""

from collections.abc import Iterable, Sequence

from linkmatrix.report import markdown
from linkmatrix.text import first_few, shorten

# The characters that each section may take. Together they stay under markdown.COMMENT_LENGTH.
LARGE, SMALL = 12_000, 3_000
FEW = 8


def section(title: str, items: Iterable[str], room: int = SMALL) -> str:
    everything = list(items)
    kept: list[str] = []
    for item in everything:
        if (room := room - len(item) - 3) < 0:
            kept.append(f"… and {len(everything) - len(kept):,} more, which `--json` lists.")
            break
        kept.append(item)
    return f"### {title}\n\n" + "\n".join(f"- {item}" for item in kept) if kept else ""


def text(words: str) -> str:
    return markdown.text(shorten(words, 600))


def code(words: str) -> str:
    return markdown.code(shorten(words, 200))


def codes(words: Sequence[str]) -> str:
    return first_few([code(word) for word in words], FEW)


def nested(head: str, lines: Sequence[str], blocks: Iterable[str] = ()) -> str:
    """A list item with items and fenced blocks of its own."""
    more = [f"… and {len(lines) - FEW:,} more"] if len(lines) > FEW else []
    body = [*(f"- {line}" for line in [*lines[:FEW], *more]), *blocks]
    return "\n".join([head, *body]).replace("\n", "\n  ")
