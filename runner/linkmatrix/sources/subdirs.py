"""One folder of a commit as a source."""

import os
import posixpath
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from linkmatrix.errors import InputError
from linkmatrix.sources import commits
from linkmatrix.sources.ignore import Ignore
from linkmatrix.sources.recipe import Recipe, stored_tree
from linkmatrix.sources.submodules import Repository
from linkmatrix.sources.writer import Writer
from linkmatrix.store import Store, tree


@dataclass(frozen=True, slots=True)
class _Below(Recipe):
    """Wants one path of a commit, and the submodules on the way to it."""

    top: str

    def wants(self, path: str, *, folder: bool = False) -> bool:
        if path.startswith(f"{self.top}/"):
            return Recipe.wants(self, path.removeprefix(f"{self.top}/"), folder=folder)
        return path == self.top or (folder and self.top.startswith(f"{path}/"))


def subdir_tree(
    repository: Repository, commit: str, subdir: str, recipe: Recipe, store: Store
) -> str:
    """As in a `dir` source, a link to another part of the commit is replaced by a copy of it."""

    def take(wanted: _Below, target: Path, through: tuple[str, ...]) -> None:
        with store.scratch() as whole:
            writer = Writer(whole, f"commit {commit[:12]}")
            commits.export(repository, commit, "", writer, wanted, store)
            if not os.path.lexists(whole / wanted.top):
                return
            tree.remove(target)
            (whole / wanted.top).rename(target)
        for link, path in _outward_links(target, wanted.top):
            # A link to a folder on its own way would be copied without end.
            if not any(PurePosixPath(step).is_relative_to(path) for step in through):
                take(_Below(Ignore(()), (), path), link, (*through, path))

    def fill(root: Path) -> None:
        root.rmdir()
        take(_Below(recipe.ignore, recipe.patches, subdir), root, (subdir,))
        if not tree.is_folder(root):
            raise InputError(f"commit {commit[:12]} has no folder {subdir}")

    return stored_tree(store, recipe, ["git subdir", commit, subdir], fill)


def _outward_links(taken: Path, path: str) -> list[tuple[Path, str]]:
    """The links that leave what was taken from `path`, each with its target in the commit."""
    entries = {path: taken}
    if tree.is_folder(taken):
        entries = {f"{path}/{name}": Path(item) for name, item in tree.walk(taken)}
    found = []
    for name, entry in entries.items():
        if not entry.is_symlink():
            continue
        target = posixpath.normpath(PurePosixPath(name).parent / entry.readlink())
        in_the_commit = target.split("/")[0] not in ("", ".", "..")
        if in_the_commit and not PurePosixPath(target).is_relative_to(path):
            found.append((entry, target))
    return found
