"""A source's `ignore` globs, which are read as the lines of a .gitignore are.

pathspec matches each name of a path. Given the whole path, it would let `[^c]` match a slash, take
`a/**/` for `a/`, and match all below a folder, which gives `!folder` a meaning that git does not.
"""

import os
import re
import string
from collections.abc import Iterator, Sequence

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

_GRAPHIC = string.ascii_letters + string.digits + string.punctuation
_POSIX_CLASSES = {
    "alnum": string.ascii_letters + string.digits,
    "alpha": string.ascii_letters,
    "blank": " \t",
    "cntrl": "".join(map(chr, range(32))) + "\x7f",
    "digit": string.digits,
    "graph": _GRAPHIC,
    "lower": string.ascii_lowercase,
    "print": _GRAPHIC + " ",
    "punct": string.punctuation,
    "space": " \t\n\r",
    "upper": string.ascii_uppercase,
    "xdigit": string.hexdigits,
}
_EVERY_BYTE = frozenset(map(chr, range(256)))

_MEMBER = re.compile(
    r"""
      \[: (?P<posix> [^]]* ) :\]
    | (?P<low> \\. | [^\\] ) (?: - (?P<high> \\. | [^]\\] ) )?
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPE_OR_CHARACTER = re.compile(r"\\.|[^\\]", re.DOTALL)
_WILDCARD = re.compile(r"(?<!\\)[*?\[]")
_ESCAPE = re.compile(r"\\(.)")

# A pattern for each name of a path, with None for `**`.
_Patterns = Sequence[GitIgnoreSpecPattern | None]


class _Malformed(Exception):
    """In git, such a glob matches nothing."""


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


class Glob:
    def __init__(self, line: str) -> None:
        self.negated = line.startswith("!")
        self.text = _without_trailing_spaces(line).removeprefix("!")
        self._only_folders = self.text.endswith("/")
        self._patterns = _compile(_bytewise(self.text.removesuffix("/")))

    def matches(self, path: str, *, folder: bool) -> bool:
        """Whether it names this very path. The folders above it are not looked at."""
        if self._only_folders and not folder:
            return False
        return _matches(self._patterns, _bytewise(path).split("/"))

    def may_match_below(self, folder: str) -> bool:
        """Whether some path in the folder could match, whatever the folder holds."""
        names = _bytewise(folder).split("/")
        for pattern, name in zip(self._patterns, names, strict=False):
            if pattern is None:
                return True
            if not _matches([pattern], [name]):
                return False
        return len(self._patterns) > len(names)

    def matches_all_below(self, folder: str) -> bool:
        """As `lib/*` and `lib/**` do for `lib`."""
        last = self.text.rpartition("/")[2]
        return set(last) == {"*"} and self.matches(f"{folder}/any", folder=False)


def read_globs(entries: Sequence[str]) -> list[Glob]:
    """An entry may hold several lines, as a pasted .gitignore does."""
    lines = "\n".join(entries).split("\n")
    return [Glob(line.removesuffix("\r")) for line in lines if not line.startswith("#")]


def _bytewise(text: str) -> str:
    """A character for each byte, since git's `?` is one byte."""
    return os.fsencode(text).decode("latin-1")


def _without_trailing_spaces(line: str) -> str:
    stripped = line.rstrip(" ")
    backslashes = len(stripped) - len(stripped.rstrip("\\"))
    return line[: len(stripped) + backslashes % 2]


def _compile(glob: str) -> _Patterns:
    try:
        names = _names(glob)
    except _Malformed:
        return ()
    if "/" not in glob:
        names.insert(0, "**")
    elif names[0] in ("", "."):
        del names[0]
    if not names or "" in names:
        return ()
    if _is_any_depth(names[-1]):
        names.append("*")
    # The slashes keep pathspec from reading a name's `#`, `!` or trailing space as a line's.
    return [None if _is_any_depth(name) else GitIgnoreSpecPattern(f"/{name}/") for name in names]


def _is_any_depth(name: str) -> bool:
    return len(name) > 1 and not name.strip("*")


def _names(glob: str) -> list[str]:
    """What stands between its slashes, with each bracket expression spelt out."""
    names, position = [""], 0
    while position < len(glob):
        token = _ESCAPE_OR_CHARACTER.match(glob, position)
        if token is None:
            raise _Malformed
        position = token.end()
        if token[0] in ("/", "\\/"):
            names.append("")
        elif token[0] == "[":
            members, position = _bracket(glob, position)
            names[-1] += _spelt_out(members)
        else:
            names[-1] += token[0]
    return names


def _bracket(glob: str, position: int) -> tuple[frozenset[str], int]:
    """The bytes that it matches, and where it ends. pathspec knows no class or escape in one."""
    negated = glob.startswith(("!", "^"), position)
    if negated:
        position += 1
    members: set[str] = set()
    while not (members and glob.startswith("]", position)):
        member = _MEMBER.match(glob, position)
        if member is None or member["posix"] not in (None, *_POSIX_CLASSES):
            raise _Malformed
        position = member.end()
        if member["posix"]:
            members.update(_POSIX_CLASSES[member["posix"]])
        else:
            low, high = member["low"][-1], (member["high"] or member["low"])[-1]
            members.update(low, map(chr, range(ord(low), ord(high) + 1)))
    return (_EVERY_BYTE - members if negated else frozenset(members)), position + 1


def _spelt_out(members: frozenset[str]) -> str:
    """`]` must come first, and `-` last. NUL is in no name, and keeps `!` and `^` off the front."""
    first = "]" if "]" in members else ""
    last = "-" if "-" in members else ""
    others = "".join(sorted(members - set("]-/\0")))
    return f"[{first}\0{others}{last}]"


def _matches(patterns: _Patterns, names: Sequence[str]) -> bool:
    if not patterns or not names:
        return not patterns and not names
    if patterns[0] is None:
        return any(_matches(patterns[1:], names[skip:]) for skip in range(len(names)))
    return bool(patterns[0].match_file(f"{names[0]}/")) and _matches(patterns[1:], names[1:])
