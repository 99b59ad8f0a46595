"""What git knows of the files of a folder on the disk."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from linkmatrix import git
from linkmatrix.errors import InfrastructureError
from linkmatrix.git import SUBMODULE


def top_of(folder: Path) -> Path | None:
    """The innermost checkout that holds the folder, which is a path with no link in it."""
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate
    return None


def tracked(path: Path) -> set[Path] | None:
    """What the checkout around the path tracks at and below it. None if git cannot read it."""
    top = top_of(path.parent)
    if top is None:
        return set()
    return tracked_below(top, str(path.relative_to(top)))


def tracked_below(top: Path, name: str) -> set[Path] | None:
    if not shutil.which("git"):
        return None
    done = git.attempt(top, "--literal-pathspecs", "ls-files", "-z", "--", name)
    if done.returncode:
        return None
    return {top / name for name in os.fsdecode(done.stdout).split("\0") if name}


def submodule_commits(top: Path) -> dict[Path, str]:
    """The commit that the checkout records for each of its submodules."""
    if not (top / ".gitmodules").is_file():
        return {}
    git.require_repository(top)
    commits = {}
    for record in os.fsdecode(git.output(top, "ls-files", "--stage", "-z")).split("\0"):
        facts, _, name = record.partition("\t")
        if facts.startswith(SUBMODULE):
            commits[top / name] = facts.split()[1]
    return commits


def ignored(top: Path, paths: Iterable[Path]) -> set[Path]:
    """Those of the checkout's paths that git's ignore rules match, tracked or not."""
    # Without the dot, git would read a leading colon as the start of a pathspec's magic.
    asked = os.fsencode("\0".join(f"./{path.relative_to(top)}" for path in paths))
    done = git.attempt(top, "check-ignore", "--no-index", "--stdin", "-z", stdin=asked)
    if done.returncode > 1:  # 1 says that none is ignored
        raise InfrastructureError(f"git check-ignore failed in {top}: {git.complaint(done)}")
    return {top / name for name in os.fsdecode(done.stdout).split("\0") if name}
