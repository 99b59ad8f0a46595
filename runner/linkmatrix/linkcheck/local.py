"""Places the paths that a user typed in the root that they chose, inside it or not."""

import os
from collections.abc import Sequence
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.linkcheck.root import Root, directory_root
from linkmatrix.linkcheck.survey import Scope

# Where this machine's files appear in another root. $ORIGIN reaches them, and no other search.
OUTSIDE = "/.outside-the-root"


def local_scope(
    paths: Sequence[str], top: Path, other_bases: Sequence[Path], build_folders: Sequence[Path]
) -> Scope:
    if not top.is_dir():
        raise InputError(f"--root {top} is no folder")
    top = top.resolve()
    root = directory_root(top).mounting({OUTSIDE: Path("/")})
    labels = {OUTSIDE: "/"}
    placed = []
    for typed in paths:
        path = _place(typed, top, root)
        placed.append(path)
        labels[path] = "" if os.path.normpath(typed) == "." else typed.rstrip("/") or "/"
        own = path.removeprefix(OUTSIDE)
        # An install tree may name its own prefix in a run path; it must hide nothing of the root.
        if own != path and Path(own).is_dir() and root.locate(own) is None:
            root.mount(own, Path(own))
            labels[own] = labels[path]
    return Scope(
        list(dict.fromkeys(placed)),
        root,
        labels,
        build_folders=[str(it) for f in build_folders for it in (f.absolute(), f.resolve())],
        other_bases=[_place(str(folder), top, root) for folder in other_bases],
    )


def _place(typed: str, top: Path, root: Root) -> str:
    """A path into the root's folder, else an absolute path of the root, else a local one."""
    inside = _below(Path(typed).absolute(), top)
    for path in filter(None, (inside, typed)):
        if typed and path.startswith("/") and root.locate(path):
            return str(Path(path))
    if not inside and os.path.exists(typed):  # noqa: PTH110 - Path.exists raises at a long name
        local = Path(typed)
        # The last link stays, since it decides a library's $ORIGIN.
        kept = local.resolve() if local.is_dir() else local.parent.resolve() / local.name
        return f"{OUTSIDE}{kept if root.locate(f'{OUTSIDE}{kept}') else local.resolve()}"
    raise InputError(f"{typed or 'an empty path'}: no such file or folder")


def _below(path: Path, top: Path) -> str | None:
    """Once a path has entered the root, its links are the root's to follow, not this machine's."""
    for count in range(1, len(path.parts) + 1):
        head, rest = Path(os.path.realpath(Path(*path.parts[:count]))), path.parts[count:]
        if head.is_relative_to(top) and ".." not in rest:
            return str(Path("/", head.relative_to(top), *rest))
    return None
