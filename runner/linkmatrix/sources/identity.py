"""Tells which repository a source is, however its place is spelt."""

import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from linkmatrix import git
from linkmatrix.sources.remote import is_url


class TrackedFolder(NamedTuple):
    checkout: Path
    subdir: str | None  # None for the top


def local_path(location: str, folder: Path) -> Path | None:
    """The folder that a path or a file:// URL names."""
    if location.lower().startswith("file://"):
        return Path(unquote(urlsplit(location).path)).resolve()
    if is_url(location):
        return None
    return (folder / location).resolve()


def address(location: str, folder: Path) -> str:
    """One spelling for all the work trees of a repository, or all the ways to reach a server's."""
    if path := local_path(location, folder):
        return str(_common_dir(path) or _common_dir(Path(f"{path}.git")) or path)
    found = re.fullmatch(r"[^/]+://(?:[^/]*@)?([^/]*?)(?::\d*)?(/[^?#]*)?([?#].*)?", location)
    found = found or re.fullmatch(r"(?:[^:]*@)?([^:]*):(.*)", location)
    if not found:
        return location
    name = (found[2] or "").strip("/").removesuffix(".git")
    return f"{found[1]}/{name}".lower()


def addresses(repository: Path) -> set[str]:
    """Its own, and those of its remotes, but for remotes that hold another project."""
    found = {address(str(repository), repository)}
    own = first_commits(repository, "--branches", "HEAD")
    for remote, theirs in _remotes(repository).items():
        fetched = first_commits(repository, f"--remotes={remote}")
        if not fetched or not own or fetched & own:
            found |= theirs
    return found


def _remotes(repository: Path) -> dict[str, set[str]]:
    """The addresses of each."""
    found = {}
    for remote in git.lines(repository, "remote"):
        urls = git.lines(repository, "remote", "get-url", "--all", "--", remote)
        urls += git.lines(repository, "config", "--get-all", f"remote.{remote}.url")
        found[remote] = {address(url, repository) for url in urls}
    return found


def _share_an_address(*repositories: Path) -> bool:
    """Their histories take long to walk, so that is done only if it can matter."""
    named = ({address(str(each), each)}.union(*_remotes(each).values()) for each in repositories)
    return bool(set.intersection(*named) and set.intersection(*map(addresses, repositories)))


def first_commits(repository: Path, *revisions: str) -> set[str]:
    """Where their histories begin. A project that was merged in as a subtree does not count."""
    options = ("--first-parent", "--max-parents=0", "--ignore-missing")
    return set(git.lines(repository, "rev-list", *options, *revisions, "--"))


def places(folder: Path) -> list[TrackedFolder]:
    """The folder in the checkout that tracks it, then in each of which that is a submodule."""
    tops = git.lines(folder, "rev-parse", "--show-toplevel") if folder.is_dir() else []
    if tops and Path(tops[0]) != folder and not git.lines(folder, "ls-files"):
        return []
    found = []
    while tops:
        top = Path(tops[0])
        subdir = None if top == folder else folder.relative_to(top).as_posix()
        found.append(TrackedFolder(top, subdir))
        tops = git.lines(top, "rev-parse", "--show-superproject-working-tree")
    return found


def place_in(repository: Path, folder: Path) -> TrackedFolder | None:
    """The folder's place in a checkout of that repository or of a clone of it, if it has one."""
    return next((it for it in places(folder) if _share_an_address(it.checkout, repository)), None)


def _common_dir(path: Path) -> Path | None:
    if not git.is_repository(path):
        return None
    answer = git.lines(path, "rev-parse", "--git-common-dir")
    return (path / answer[0]).resolve() if answer else None
