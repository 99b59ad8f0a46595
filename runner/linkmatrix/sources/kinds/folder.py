"""A folder as a source."""

import os
import shutil
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.sources import identity, lfs, products
from linkmatrix.sources.describe import describe_folder
from linkmatrix.sources.export import Exporter, Repository, find_submodule
from linkmatrix.sources.kinds.base import Snapshot, SourceKind
from linkmatrix.sources.listing import Listing
from linkmatrix.sources.prepare import SourceRequest
from linkmatrix.sources.safe_write import Writer
from linkmatrix.store.store import Store, key_of
from linkmatrix.store.tree import Entry, file_digest
from linkmatrix.user_input import real_path


class _Submodule(NamedTuple):
    name: str  # its path in the tree
    commit: str


class FolderSource(SourceKind):
    has_commits = True

    def snapshot(self, request: SourceRequest) -> Snapshot:
        folder, store = self._path(), request.store
        if not folder.is_dir():
            fault = "is not a folder" if folder.exists() else "does not exist"
            raise InputError(f"the source {folder} {fault}")

        def fill(root: Path) -> object:
            copied = _link_or_copy(listing.entries, folder, root, store)
            _export(absent, folder, root, request)
            if pointers := _pointers(copied, folder, root, store):
                _replace_pointers(pointers, folder, root, store)
                # Attributes outside the listing have a say, so no later listing may find this tree.
                return ["dir with pointers", copied, absent]
            return ["dir", copied, absent]

        try:
            listing, absent = _scan(folder, request)
            stored = request.stored_tree(["dir", listing.entries, absent], fill)
            ages = products.ages(listing, stored, store)
        except (PermissionError, FileNotFoundError) as error:
            raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
        head = git.find_commit(folder, "HEAD") if shutil.which("git") else None
        described = describe_folder(folder, head) if head and request.describes else None
        return Snapshot(stored, self.location, head, ages, described=described)

    def downloads(self, request: SourceRequest) -> set[Path]:
        _, absent = _scan(self._path(), request)
        with request.store.scratch() as root:
            return _export(absent, self._path(), root, request)

    def origin(self) -> tuple[str | None, ...]:
        return "dir", str(self._path())

    def at_ref(self, ref: str) -> dict[str, str | None]:
        if git.is_repository(self._path()):
            return {"git": self.location, "ref": ref}
        if places := identity.places(self._path()):
            return {"git": str(places[0].checkout), "ref": ref, "subdir": places[0].subdir}
        return super().at_ref(ref)

    def subdir_in(self, repository: Path) -> str | None:
        if place := identity.place_in(repository, self._path()):
            return place.subdir
        for place in identity.places(self._path()):
            starts = identity.first_commits(place.checkout, "HEAD")
            # Asking for one commit is far quicker than walking all the repository's history.
            starts = {start for start in starts if git.find_commit(repository, start)}
            if starts and starts & identity.first_commits(repository, "--all"):
                return place.subdir
        return None

    def _path(self) -> Path:
        return (self.folder / self.location).resolve()


def _scan(folder: Path, request: SourceRequest) -> tuple[Listing, list[_Submodule]]:
    """Its files, and the empty folders that stand for submodules which were never checked out."""
    with request.store.hashes(folder, request.source_filter.ignore.globs) as hashed:
        listing = Listing(folder, request.source_filter, request.store, hashed)
    absent, recorded_in = [], cache(git.submodule_commits)
    for name in listing.empty_folders:
        place = real_path(folder / name)
        top = git.checkout_of(place)
        if top and (commit := recorded_in(top).get(place)):
            absent.append(_Submodule(name, commit))
    return listing, absent


def _link_or_copy(entries: list[Entry], folder: Path, root: Path, store: Store) -> list[Entry]:
    """Copies only the files that the store lacks. Gives what the draft then holds."""
    for parent in {entry.path.rpartition("/")[0] for entry in entries}:
        (root / parent).mkdir(parents=True, exist_ok=True)
    with store.pool() as pool:
        lacking = set(pool.lend(root, (entry for entry in entries if entry.is_file)))
    taken = []
    for entry in entries:
        is_linked = entry.is_file and entry not in lacking
        taken.append(entry if is_linked else _copy(entry, folder, root))
    return taken


def _pointers(
    entries: list[Entry], folder: Path, root: Path, store: Store
) -> dict[str, lfs.Pointer]:
    """Reads no file whose content was found to be no pointer the last time."""
    key = key_of(["no pointers", str(folder)])
    known = set((store.get_record(key) or {}).get("hashes", ()))
    files = [entry for entry in entries if entry.is_file]
    pointers = lfs.pointers_among(root, (file.path for file in files if file.content not in known))
    store.put_record(key, {"hashes": [f.content for f in files if f.path not in pointers]})
    return pointers


def _copy(entry: Entry, folder: Path, root: Path) -> Entry:
    """Copy one entry, and say what was copied: the file may have changed since it was hashed."""
    target = root / entry.path
    if entry.kind == "folder":
        target.mkdir()
    elif entry.kind == "link":
        target.symlink_to(entry.content)
    else:
        shutil.copyfile(folder / entry.path, target)
        target.chmod(0o755 if entry.kind == "executable" else 0o644)
        return entry._replace(content=file_digest(target))
    return entry


def _export(
    absent: list[_Submodule], folder: Path, root: Path, request: SourceRequest
) -> set[Path]:
    """Gives the store's copies of remote repositories that it read."""
    copies = set()
    for name, commit in absent:
        place = real_path(folder / name)
        top = git.checkout_of(place)
        assert top
        declared, path = (top / ".gitmodules").read_bytes(), str(place.relative_to(top))
        if module := find_submodule(Repository(top), declared, path, commit, request.store):
            exporter = Exporter(module, commit, request.store)
            writer = Writer(root, f"submodule {path}")
            copies |= exporter.write(writer, request.source_filter, f"{name}/" if name else "")
    return copies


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
            raise lfs.refusal(paths[filtered[0]])
