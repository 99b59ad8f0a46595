"""Picks the few lines of a log that tell why a job failed."""

import re
from collections.abc import Sequence
from pathlib import Path

from linkmatrix.results.log import abridged, shorten

SEARCHED_BYTES = 8 << 20
_BEFORE, _AFTER, _LAST = 3, 6, 3
_WIDTH = 400

# A tool's own message comes first: under `make -j`, make's complaint follows it at any distance.
_CAUSES = (
    re.compile(
        r": (?:fatal |catastrophic |internal compiler )?error(?: #[\w-]+)?:"  # compilers, configure
        r"|: undefined reference to |: multiple definition of |: cannot find -l"
        r"|: error adding symbols|: error while loading shared libraries|: symbol lookup error"
        r"|\n(?:nvcc|nvlink|ptxas|fatbinary)\b[^\n]{0,200}? (?:fatal|error) +:"
        r"|\n(?:CMake Error|Fatal Error:|Error:|E: )"
    ),
    re.compile(r": \*\*\* (?![^\n]{0,400}\(ignored\))|\nFAILED: |: command not found"),
)


def telling_lines(log: Path) -> tuple[str, ...]:
    """The first build error in its context and the last lines; with no such error, the tail."""
    text = "\n" + abridged(log, SEARCHED_BYTES)
    found = next((match for cause in _CAUSES if (match := cause.search(text))), None)
    if found is None:
        chosen = _last(text, _BEFORE + _AFTER + _LAST)
    else:
        start = text.rfind("\n", 0, found.start() + 1)
        *following, rest = [*_tidy(text[start:]).split("\n", 1 + _AFTER), ""][: 2 + _AFTER]
        ending = _last(rest, _LAST + 1)
        if len(ending) > _LAST:
            ending[0] = "…"
        chosen = _last(text[:start], _BEFORE) + following + ending
    return tuple(shorten(line.rstrip(), _WIDTH) for line in chosen)


def cause_among(lines: Sequence[str]) -> str:
    """The line of an excerpt that names the fault: a build error, or else the job's last words."""
    errors = (line for cause in _CAUSES for line in lines if cause.search(f"\n{line}"))
    own = [line for line in lines if not line.startswith("linkmatrix: ") and re.search(r"\w", line)]
    return next(errors, own[-1] if own else "").strip()


def _last(text: str, count: int) -> list[str]:
    return [line for line in _tidy(text).rsplit("\n", count)[-count:] if line]


def _tidy(text: str) -> str:
    """The text without blank lines."""
    return re.sub(r"\n\s*\n", "\n", text).rstrip().lstrip("\n")
