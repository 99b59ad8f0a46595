"""Finds a repository that holds a submodule's commit: the user's own where it can, else its URL."""

import os
from dataclasses import dataclass
from pathlib import Path

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.sources import remote
from linkmatrix.store.store import Store


@dataclass(frozen=True, slots=True)
class Repository:
    path: Path  # where its objects are read
    url: str | None = None  # where they were fetched from, if `path` is the store's copy


def locate(
    parent: Repository, gitmodules: bytes, path: str, commit: str, store: Store
) -> Repository | None:
    """The submodule at `path`, or None for one that `update = none` keeps out of checkouts."""
    name, settings = _declared(parent, gitmodules, path)
    if settings.get("update") == "none":
        return None
    if parent.url is None:
        for own in _own_copies(parent.path, name, path):
            if git.is_repository(own) and git.find_commit(own, commit):
                return Repository(own)
    url = git.setting(parent.path, f"submodule.{name}.url") or settings.get("url")
    if not url:
        raise InputError(f"the submodule {path} has no URL in .gitmodules")
    if url.startswith(("./", "../")):
        base = parent.url or git.setting(parent.path, "remote.origin.url") or str(parent.path)
        url = _relative_to(base, url)
    # A remote project has no business with the repositories on this machine.
    local = parent.url is None or parent.url.startswith(("/", "file:"))
    try:
        return Repository(remote.fetch(url, commit, store, allow_local=local)[0], url)
    except InputError as error:
        raise InputError(f"submodule {path}: {error}") from None


def _declared(parent: Repository, gitmodules: bytes, path: str) -> tuple[str, dict[str, str]]:
    read = ("config", "--no-includes", "--file=-", "--list", "-z")
    listing = os.fsdecode(git.attempt(parent.path, *read, stdin=gitmodules).stdout)
    modules: dict[str, dict[str, str]] = {}
    for record in listing.split("\0"):
        key, _, value = record.partition("\n")
        name, _, setting = key.removeprefix("submodule.").rpartition(".")
        modules.setdefault(name, {})[setting] = value
    for name, settings in modules.items():
        if settings.get("path", "").rstrip("/") == path and ".." not in name.split("/"):
            return name, settings
    return path, {}


def _own_copies(repository: Path, name: str, path: str) -> list[Path]:
    folders = (git.line(repository, "rev-parse", f"--git-{kind}") for kind in ("dir", "common-dir"))
    return [repository / path, *(repository / f"{folder}/modules/{name}" for folder in folders)]


def _relative_to(base: str, url: str) -> str:
    base = base.removesuffix("/.").rstrip("/") + "/"
    while url.startswith(("./", "../")):
        step, _, url = url.partition("/")
        if step == "..":
            base = base[: max(base.rfind("/", 0, -1), base.rfind(":", 0, -1)) + 1]
    return base + url
