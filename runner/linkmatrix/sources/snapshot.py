"""Turns a job's `source` into a tree in the store: exactly the files that its digest covers."""

import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from linkmatrix import git
from linkmatrix.errors import InfrastructureError
from linkmatrix.sources import archive, remote
from linkmatrix.sources.commit import commit_tree, subdir_tree
from linkmatrix.sources.folder import folder_tree
from linkmatrix.sources.prepare import SourceFilter, read_filter
from linkmatrix.sources.submodules import Repository
from linkmatrix.spec.model import Source
from linkmatrix.store.store import Store


@dataclass(frozen=True, slots=True)
class Snapshot:
    digest: str
    path: Path
    origin: str  # for people; it holds no credentials
    commit: str | None = None  # for a folder, the HEAD of the checkout that it lies in
    ages: Mapping[str, int] = field(default_factory=dict, hash=False)  # see `products.ages`


def snapshot(source: Source, folder: Path, store: Store, pin: str | None = None) -> Snapshot:
    """The source, patched and without its ignored files. Paths start at `folder`.

    `pin` is what a lock has for it: the commit to take, or the SHA-256 that its archive must have.
    """
    source_filter = read_filter(source.ignore, source.patches, folder)
    ages: dict[str, int] = {}
    try:
        if source.dir is not None:
            place = (folder / source.dir).resolve()
            digest, ages = folder_tree(place, source_filter, store)
            origin, commit = source.dir, _head(place)
        else:
            digest, origin, commit = _take(source, pin, folder, source_filter, store)
    except OSError as error:
        raise InfrastructureError(f"cannot put the source in the store: {error}") from error
    path = store.find_tree(digest)
    if path is None:
        raise InfrastructureError(f"the store lost the source {origin}")
    return Snapshot(digest, path, origin, commit, ages)


def _take(
    source: Source, pin: str | None, folder: Path, source_filter: SourceFilter, store: Store
) -> tuple[str, str, str | None]:
    if source.git is not None and source.ref is not None:
        repository, commit = _resolve(source.git, pin or source.ref, folder, store)
        origin = f"{remote.without_credentials(source.git)} at {commit}"
        if source.subdir is None:
            return commit_tree(repository, commit, source_filter, store), origin, commit
        digest = subdir_tree(repository, commit, source.subdir, source_filter, store)
        return digest, f"{source.subdir} of {origin}", commit
    if source.url is not None and source.sha256 is not None:
        url = source.url if "://" in source.url else (folder / source.url).resolve().as_uri()
        digest = archive.url_tree(url, source.sha256.lower(), source_filter, store)
        return digest, remote.without_credentials(source.url), None
    assert source.debian
    digest = archive.debian_tree(source.debian, pin, source_filter, store)
    return digest, f"Debian's {source.debian}", None


def _head(folder: Path) -> str | None:
    return git.find_commit(folder, "HEAD") if shutil.which("git") else None


def _resolve(location: str, ref: str, folder: Path, store: Store) -> tuple[Repository, str]:
    if remote.is_url(location):
        copy, commit = remote.fetch(location, ref, store)
        return Repository(copy, location), commit
    path = (folder / location).resolve()
    git.require_repository(path)
    return Repository(path), git.commit_of(path, ref)
