"""Finds where a commit defines a name of C or C++, by the look of each line that has the name."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.workflows.backport.missing_names import Lacks, MissingName

_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".cuh")
_SOURCES = (*_HEADERS, ".c", ".cc", ".cpp", ".cxx", ".cu", ".hip")
_PATHS = [f"*{suffix}{template}" for suffix in _SOURCES for template in ("", ".in")]

_COMMENT_OR_TEXT = re.compile(r'/\*.*?(?:\*/|$)|//.*|^\s*\*\s.*|"(?:[^"\\]|\\.)*"')
_WORD = r"(?!(?:return|else|goto|case|do|new|delete|throw)\b)[A-Za-z_][\w:]*(?:<[\w:, *]*>)?"
_TYPE = rf"(?:^|[{{;])\s*{_WORD}(?:[\s*]+{_WORD})*"
# In each, NAME stands for the name.
_DEFINING = (
    r"^\s*#\s*define\s+NAME\b",
    rf"{_TYPE}(?!.*&&)[\s*&]+(?:\w+::)*NAME\s*(?:[(\[=;,:{{]|$)",
    rf"{_TYPE}[\s*]+(?:\w+,[\s*]*)+NAME(?:,[\s*]*\w+)*;",
    r"^NAME\s*\(",  # its type is on the line above
    r"\}\s*NAME\s*[;=]",
    r"\w[\s*]*\(\s*\*\s*NAME\s*\)\s*\(",
)
_ENUMERATOR = (r"^\s*NAME\s*(?:=[^;]*|,\s*)?$", r"\benum\b.*[{,]\s*NAME\s*[=,}]")


class Place(NamedTuple):
    path: str
    line: int

    @property
    def in_header(self) -> bool:
        return self.path.removesuffix(".in").endswith(_HEADERS)


def definitions(repository: Path, commit: str, missing: MissingName) -> list[Place]:
    """Where it has what the name lacks. A definition that a macro spells out is not seen."""
    words = [word for each in (missing.name, missing.owner) if each for word in ("-e", each)]
    form = ("-z", "--line-number", "--no-column", "--no-color", "--no-recurse-submodules")
    search = ("--text", "--fixed-strings", "--word-regexp", "--all-match", *words)
    done = git.attempt(repository, "grep", *form, *search, commit, "--", *_PATHS)
    found = []
    for path, number, text in re.findall(rb"([^\0]*)\0(\d+)\0(.*)\n", done.stdout):
        place = Place(os.fsdecode(path).removeprefix(f"{commit}:"), int(number))
        code = _COMMENT_OR_TEXT.sub(" ", text[:400].decode(errors="replace")).rstrip()
        if _supplies(code, place, missing):
            found.append(place)
    return found


def _supplies(code: str, place: Place, missing: MissingName) -> bool:
    def has(*patterns: str) -> bool:
        name = re.escape(missing.name)
        return any(re.search(pattern.replace("NAME", name), code) for pattern in patterns)

    if missing.lacks == Lacks.DECLARATION:
        return has(*_DEFINING) or (place.in_header and has(*_ENUMERATOR))
    if place.in_header:
        return has(*_DEFINING) and has(r"\b(?:define|inline|static)\b")
    return has(*_DEFINING) and not has(r"\bstatic\b", r"\bextern\b.*;$", r"NAME\s*\([^{]*;$")
