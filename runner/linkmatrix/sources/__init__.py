"""Turns a job's `source` into a tree in the store: exactly the files that its digest covers."""

from dataclasses import dataclass
from pathlib import Path

from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.sources import archives, commits, folders, git, remotes
from linkmatrix.sources.origins import overridden, same_origin
from linkmatrix.sources.recipe import Recipe, read_recipe
from linkmatrix.sources.submodules import Repository
from linkmatrix.spec.model import Source
from linkmatrix.store import Store

__all__ = ["Snapshot", "overridden", "same_origin", "snapshot"]


@dataclass(frozen=True, slots=True)
class Snapshot:
    digest: str
    path: Path
    origin: str  # for people; it holds no credentials


def snapshot(source: Source, folder: Path, store: Store) -> Snapshot:
    """The source as it is now, patched and without its ignored files. Paths start at `folder`."""
    recipe = read_recipe(source.ignore, source.patches, folder)
    try:
        digest, origin = _take(source, folder, recipe, store)
    except OSError as error:
        raise InfrastructureError(f"cannot put the source in the store: {error}") from error
    path = store.find_tree(digest)
    if path is None:
        raise InfrastructureError(f"the store lost the source {origin}")
    return Snapshot(digest, path, origin)


def _take(source: Source, folder: Path, recipe: Recipe, store: Store) -> tuple[str, str]:
    if source.dir is not None:
        return folders.folder_tree((folder / source.dir).resolve(), recipe, store), source.dir
    if source.git is not None and source.ref is not None:
        repository, commit = _resolve(source.git, source.ref, folder, store)
        origin = f"{remotes.without_credentials(source.git)} at {commit}"
        return commits.commit_tree(repository, commit, recipe, store), origin
    if source.url is not None and source.sha256 is not None:
        url = source.url if "://" in source.url else (folder / source.url).resolve().as_uri()
        digest = archives.url_tree(url, source.sha256.lower(), recipe, store)
        return digest, remotes.without_credentials(source.url)
    name, _, version = (source.debian or "").partition("=")
    if not name or not version:
        raise InputError(f"a debian source is written name=version, not '{source.debian}'")
    return archives.debian_tree(name, version, recipe, store), f"Debian's {source.debian}"


def _resolve(location: str, ref: str, folder: Path, store: Store) -> tuple[Repository, str]:
    if remotes.is_url(location):
        copy, commit = remotes.fetch(location, ref, store)
        return Repository(copy, location), commit
    path = (folder / location).resolve()
    git.require_repository(path)
    return Repository(path), git.commit_of(path, ref)
