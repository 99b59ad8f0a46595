"""A source's `ignore` globs, which are read as the lines of a .gitignore are."""

import re
from collections.abc import Iterator, Sequence
from fnmatch import translate

_WILDCARD = re.compile(r"[*?\[]")

# One matcher for each part of a path, with None for `**`.
_Parts = tuple[re.Pattern[str] | None, ...]


class Ignore:
    def __init__(self, globs: Sequence[str]) -> None:
        self.globs = tuple(globs)
        self._rules = [
            (not glob.startswith("!"), glob.endswith("/"), _compile(glob.removeprefix("!")))
            for glob in reversed(self.globs)
        ]
        self._folders: dict[str, bool] = {"": False}

    def covers(self, path: str, *, folder: bool = False) -> bool:
        """Whether the path is ignored, or lies in a folder that is."""
        if not self._rules:
            return False
        parent = path.rpartition("/")[0]
        if parent not in self._folders:
            self._folders[parent] = self.covers(parent, folder=True)
        if self._folders[parent]:
            return True
        names = path.split("/")
        for ignores, only_folders, parts in self._rules:
            if (folder or not only_folders) and _matches(parts, names):
                return ignores
        return False

    def named_folders(self) -> Iterator[str]:
        """The folders from which a glob picks some files, such as `docs` for `docs/**/*.rst`."""
        for glob in self.globs:
            *parents, last = glob.removeprefix("./").strip("/").split("/")
            if glob.startswith("!") or last in ("*", "**") or not _WILDCARD.search(last):
                continue
            literal = _WILDCARD.split("/".join(parents) + "/")[0].rpartition("/")[0]
            if literal and ".." not in parents and not self.covers(literal, folder=True):
                yield literal


def _compile(glob: str) -> _Parts:
    names = [name for name in glob.split("/") if name not in ("", ".")]
    if "/" not in glob.rstrip("/"):
        names.insert(0, "**")
    if names[-1:] == ["**"]:
        names.append("*")
    return tuple(None if name == "**" else re.compile(translate(name)) for name in names)


def _matches(parts: _Parts, names: Sequence[str]) -> bool:
    if not parts or not names:
        return not parts and not names
    if parts[0] is None:
        return any(_matches(parts[1:], names[skip:]) for skip in range(len(names)))
    return bool(parts[0].match(names[0])) and _matches(parts[1:], names[1:])
