"""A folder as a source."""

import os
import shutil
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.sources import lfs, products, submodules
from linkmatrix.sources.commit import export
from linkmatrix.sources.listing import Listing
from linkmatrix.sources.prepare import SourceFilter, stored_tree
from linkmatrix.sources.safe_write import Writer
from linkmatrix.store.store import Store
from linkmatrix.store.tree import Entry, file_digest
from linkmatrix.user_input import real_path


class _Submodule(NamedTuple):
    name: str  # its path in the tree
    commit: str


def folder_tree(
    folder: Path, source_filter: SourceFilter, store: Store
) -> tuple[str, dict[str, int]]:
    """The tree's digest, and the ages of its paths."""
    if not folder.is_dir():
        fault = "is not a folder" if folder.exists() else "does not exist"
        raise InputError(f"the source {folder} {fault}")

    def fill(root: Path) -> object:
        copied = [_copy(entry, folder, root) for entry in listing.entries]
        for submodule in absent:
            _export(submodule, folder, root, source_filter, store)
        if pointers := lfs.pointers_among(root, (entry.path for entry in copied)):
            _replace_pointers(pointers, folder, root, store)
            # Attributes outside the listing have a say, so no later listing may find this tree.
            return ["dir with pointers", copied, absent]
        return ["dir", copied, absent]

    try:
        listing = _scan(folder, source_filter, store)
        absent = _absent_submodules(folder, listing.empty_folders)
        digest = stored_tree(store, source_filter, ["dir", listing.entries, absent], fill)
        return digest, products.ages(listing, store.tree(digest), store)
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None


def _scan(folder: Path, source_filter: SourceFilter, store: Store) -> Listing:
    with store.hashes(folder, source_filter.ignore.globs) as hashed:
        return Listing(folder, source_filter, store, hashed)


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


def _absent_submodules(folder: Path, empty_folders: list[str]) -> list[_Submodule]:
    """The empty folders that stand for submodules which were never checked out."""
    absent, recorded_in = [], cache(git.submodule_commits)
    for name in empty_folders:
        place = real_path(folder / name)
        top = git.checkout_of(place)
        if top and (commit := recorded_in(top).get(place)):
            absent.append(_Submodule(name, commit))
    return absent


def _export(
    submodule: _Submodule, folder: Path, root: Path, source_filter: SourceFilter, store: Store
) -> None:
    place = real_path(folder / submodule.name)
    top = git.checkout_of(place)
    assert top
    declared, path = (top / ".gitmodules").read_bytes(), str(place.relative_to(top))
    module = submodules.locate(submodules.Repository(top), declared, path, submodule.commit, store)
    if module:
        writer = Writer(root, f"submodule {path}")
        prefix = f"{submodule.name}/" if submodule.name else ""
        export(module, submodule.commit, prefix, writer, source_filter, store)


def _replace_pointers(
    pointers: dict[str, lfs.Pointer], folder: Path, root: Path, store: Store
) -> None:
    """Submodules and linked folders are checkouts of their own, with their own objects."""
    checked_out: dict[Path, dict[str, str]] = defaultdict(dict)  # by checkout, then by path in it
    loose = []
    for name in pointers:
        place = real_path(folder / name)
        if top := git.checkout_of(place.parent):
            checked_out[top][str(place.relative_to(top))] = name
        else:
            loose.append(name)
    if loose:
        _refuse_loose_pointers(loose, folder, store)
    for top, names in checked_out.items():
        git.require_repository(top)
        objects, remedy = lfs.object_folders(top), f"Run `git lfs pull` in {top}"
        for path in lfs.filtered(top, names):
            lfs.replace_pointer(root, names[path], pointers[names[path]], objects, remedy)


def _refuse_loose_pointers(names: list[str], folder: Path, store: Store) -> None:
    """With no checkout to mark the project's top, any folder above a pointer may be it."""
    below: dict[Path, dict[str, str]] = defaultdict(dict)  # by folder, then by path in it
    for name in names:
        below[folder][name] = name
        place = real_path(folder / name)
        for top in place.parents:
            if os.access(top / ".gitattributes", os.R_OK):
                below[top][str(place.relative_to(top))] = name
    for top, paths in below.items():
        if filtered := lfs.filtered_in_folder(top, paths, store):
            raise lfs.refusal(paths[filtered[0]], "Use a clone in which `git lfs pull` has run")
