"""The `#include` lines of a commit, and which files they may name."""

import os
import posixpath
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.reach.languages import is_source, product_of

_INCLUSION = r"""^[[:space:]]*#?[[:space:]]*include[[:space:]]*["'<][^"'>]+"""
_OPENING = re.compile("[\"'<]")


class Inclusion(NamedTuple):
    path: str
    line: int
    name: str  # without a leading `../`
    is_quoted: bool


def inclusions(repository: Path, commit: str) -> Iterator[Inclusion]:
    """Those in its source, even within a comment."""
    search = ("grep", "-I", "-o", "-z", "-i", "-E", "--line-number", "--no-column", "--no-color")
    found = git.attempt(repository, *search, _INCLUSION, commit)
    for place, line, text in re.findall(r"([^\0]+)\0(\d+)\0(.*)\n", os.fsdecode(found.stdout)):
        path = place.removeprefix(f"{commit}:")
        if is_source(path):
            name = posixpath.normpath(_OPENING.split(text, maxsplit=1)[1])
            yield Inclusion(path, int(line), re.sub(r"^(\.\./)+", "", name), "<" not in text)


def names_for(paths: Iterable[str]) -> set[str]:
    """Each name by which one of these files, or what is made from it, could be included."""
    split = (product_of(path).split("/") for path in paths)
    return {"/".join(parts[start:]) for parts in split for start in range(len(parts))}
