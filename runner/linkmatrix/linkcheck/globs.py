"""Globs over paths, as in a .gitignore: `*` stays within a name and `**` spans folders."""

from collections.abc import Sequence
from fnmatch import fnmatchcase


def matches(glob: str, path: str) -> bool:
    """A glob with no slash matches at any depth. A folder or a bundle stands for all within it."""
    parts = [part for part in glob.replace("!/", "/").split("/") if part not in ("", ".")]
    if "/" not in glob.rstrip("/"):
        parts.insert(0, "**")
    names = [name for name in path.replace("!/", "/").split("/") if name not in ("", ".")]
    return _leads(parts, names)


def may_match_inside(glob: str, bundle: str) -> bool:
    """Whether the glob can reach a member of the bundle, which must then be opened to see."""
    parts = glob.replace("!/", "/").split("/")
    return (
        matches(glob, bundle)
        or len(parts) == 1
        or any(
            matches("./" + "/".join(parts[:end]), bundle)
            for end in range(1, len(parts))
            if parts[end - 1] != "."
        )
    )


def _leads(parts: Sequence[str], names: Sequence[str]) -> bool:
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
    return bool(reached)
