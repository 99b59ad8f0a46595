"""A folder as a source."""

import os
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path

from linkmatrix.errors import InputError
from linkmatrix.sources import commits, git, submodules
from linkmatrix.sources.recipe import Recipe, stored_tree
from linkmatrix.sources.writer import Writer
from linkmatrix.store import Store, tree
from linkmatrix.store.tree import Entry, file_digest

_NEVER = frozenset({".git", ".venv", ".nox"})


def folder_tree(folder: Path, recipe: Recipe, store: Store) -> str:
    if not folder.is_dir():
        fault = "is not a folder" if folder.exists() else "does not exist"
        raise InputError(f"the source {folder} {fault}")
    absent = _absent_submodules(folder, recipe)

    def fill(root: Path) -> object:
        copied = [_copy(entry, folder, root) for entry in entries]
        for path, commit in absent:
            declared = (folder / ".gitmodules").read_bytes()
            parent = submodules.Repository(folder)
            if module := submodules.locate(parent, declared, path, commit, store):
                writer = Writer(root, f"submodule {path}")
                commits.export(module, commit, f"{path}/", writer, recipe, store)
        return ["dir", copied, absent]

    try:
        entries = _scan(folder, recipe, store)
        return stored_tree(store, recipe, ["dir", entries, absent], fill)
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None


def _scan(folder: Path, recipe: Recipe, store: Store) -> list[Entry]:
    with store.hashes(folder, recipe.ignore.globs) as hashed:
        found = (tree.entry(folder, *each, hashed) for each in _walk(folder, "", recipe, store))
        return list(filter(None, found))


def _walk(
    folder: Path, prefix: str, recipe: Recipe, store: Store
) -> Iterator[tuple[str, os.stat_result]]:
    names = sorted(path.name for path in folder.iterdir())
    # With `ignore`, a folder may be empty because its ignored files were removed.
    if prefix and not names and not recipe.ignore.globs:
        yield prefix.removesuffix("/"), folder.lstat()
    for name in names:
        path = folder / name
        status = path.lstat()
        is_folder = stat.S_ISDIR(status.st_mode)
        if name in _NEVER or not recipe.wants(prefix + name, folder=is_folder):
            continue
        if not is_folder:
            yield prefix + name, status
        elif path != store.root and not (path / "CACHEDIR.TAG").exists():
            yield from _walk(path, f"{prefix}{name}/", recipe, store)


def _copy(entry: Entry, folder: Path, root: Path) -> Entry:
    """Copy one entry, and say what was copied: the file may have changed since it was hashed."""
    target = root / entry.path
    target.parent.mkdir(parents=True, exist_ok=True)
    if entry.kind == "folder":
        target.mkdir()
    elif entry.kind == "link":
        target.symlink_to(entry.content)
    else:
        shutil.copyfile(folder / entry.path, target)
        target.chmod(0o755 if entry.kind == "executable" else 0o644)
        return entry._replace(content=file_digest(target))
    return entry


def _absent_submodules(folder: Path, recipe: Recipe) -> list[tuple[str, str]]:
    """The path and commit of each submodule of a checkout that was never checked out."""
    if not ((folder / ".git").exists() and (folder / ".gitmodules").is_file()):
        return []
    git.require_repository(folder)
    absent = []
    for record in os.fsdecode(git.output(folder, "ls-files", "--stage", "-z")).split("\0"):
        facts, _, path = record.partition("\t")
        if facts.startswith(commits.SUBMODULE) and recipe.wants(path, folder=True):
            place = folder / path
            if place.resolve() == place and place.is_dir() and not any(place.iterdir()):
                absent.append((path, facts.split()[1]))
    return absent
