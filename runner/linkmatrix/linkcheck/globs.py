"""Globs over paths: `*` stays within a name and `**` spans folders."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase


def matches(glob: str, path: str) -> bool:
    """A glob with no slash matches at any depth.

    A bundle stands for its members, and a folder that is spelled out for all that is below it.
    """
    parts, names = _parts(glob), _names(path)
    reached = _reached(parts, names)
    ends = [len(_names(path[: bundle.start()])) for bundle in re.finditer("!/", path)]
    is_spelled_out = not parts or not set(parts[-1]) & set("*?[")
    if is_spelled_out:
        return bool(reached)
    return not reached.isdisjoint([*ends, len(names)])


def may_match_inside(glob: str, container: str) -> bool:
    """Whether the glob can reach into the bundle or folder, which must then be opened to see."""
    parts, names = _parts(glob), _names(container)
    return any(len(names) in _reached(parts[: end + 1], names) for end in range(len(parts)))


def _names(path: str) -> list[str]:
    return [name for name in path.replace("!/", "/").split("/") if name not in ("", ".")]


def _parts(glob: str) -> list[str]:
    return _names(glob) if "/" in glob.rstrip("/") else ["**", *_names(glob)]


def _reached(parts: Sequence[str], names: Sequence[str]) -> set[int]:
    """How many of the names the parts can use up."""
    reached = {0}
    for part in parts:
        if part == "**":
            reached = set(range(min(reached, default=len(names) + 1), len(names) + 1))
        else:
            reached = {
                at + 1
                for at in reached
                if at < len(names) and (names[at] == part or fnmatchcase(names[at], part))
            }
    return reached
