"""A source's `ignore` globs, which are read as the lines of a .gitignore are."""

import re
from collections.abc import Iterator, Sequence

from linkmatrix.sources.globs import read_globs

_WILDCARD = re.compile(r"(?<!\\)[*?\[]")
_ESCAPE = re.compile(r"\\(.)")


class Ignore:
    def __init__(self, globs: Sequence[str]) -> None:
        self.globs = tuple(globs)
        self._rules = read_globs(globs)
        self._folders: dict[str, bool] = {"": False}

    def covers(self, path: str, *, folder: bool = False) -> bool:
        """Whether the path is ignored, or lies in a folder that is."""
        if not self.globs:
            return False
        parent = path.rpartition("/")[0]
        if parent not in self._folders:
            self._folders[parent] = self.covers(parent, folder=True)
        if self._folders[parent]:
            return True
        for rule in reversed(self._rules):
            if rule.matches(path, folder=folder):
                return not rule.negated
        return False

    def asks_for(self, folder: str) -> bool:
        """Whether a `!` keeps the folder by its own name, and not by a wildcard as `!*/` does."""
        for rule in self._rules:
            name = rule.text.rstrip("/").rpartition("/")[2]
            if rule.negated and not _WILDCARD.search(name) and rule.matches(folder, folder=True):
                return True
        return False

    def named_folders(self) -> Iterator[str]:
        """The folders from which a glob picks some files, such as `docs` for `docs/**/*.rst`."""
        for rule in self._rules:
            *parents, last = rule.text.removeprefix("./").strip("/").split("/")
            if rule.negated or last in ("*", "**") or not _WILDCARD.search(last):
                continue
            literal = _WILDCARD.split("/".join(parents) + "/")[0].rpartition("/")[0]
            literal = _ESCAPE.sub(r"\1", literal)
            is_plain = {"", ".", ".."}.isdisjoint(literal.split("/"))
            if is_plain and not self.covers(literal, folder=True):
                yield literal
