"""Finds the repository that has the pull requests, and gets their commits."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from linkmatrix import git
from linkmatrix.errors import InputError, LinkmatrixError
from linkmatrix.sources import identity
from linkmatrix.sources.forge import Api, RequestName, api_of
from linkmatrix.sources.pull_refs import (
    Listing,
    Remote,
    fetch_requests,
    list_clone,
    list_remote,
    remotes_of,
)
from linkmatrix.sources.remote import without_credentials
from linkmatrix.store.store import Store
from linkmatrix.text import listed


@dataclass(frozen=True, slots=True)
class Forge:
    place: str  # for messages
    repository: Path  # it has the commits of the requests and of the branches
    clone: Path | None  # the user's
    listing: Listing
    api: Api | None
    unasked: tuple[str, ...] = ()  # the clone's remotes that could not be reached
    may_be_stale: bool = False  # the refs are the clone's, for want of those remotes


def open_forge(
    names: Sequence[RequestName], clone: Path | None, store: Store, say: Callable[[str], None]
) -> Forge:
    numbers = [name.number for name in names]
    failures: dict[str, LinkmatrixError] = {}
    if url := _one_url(names):
        origin: Remote | None = _remote_at(url, clone, store)
    elif clone:
        origin = _remote_with(numbers, clone, store, failures)
    else:
        raise InputError("--pr with a number needs --repo; or give the pull request's URL")
    if origin:
        place = without_credentials(origin.url)
        say(f"fetching from {place}")
        copy, listing = fetch_requests(origin, numbers, clone, store)
        if clone and not _share_history(clone, copy):
            raise InputError(f"{place} has no history in common with {clone}")
        api = api_of(origin.url, listing.kind)
        return Forge(place, copy, clone, listing, api, tuple(failures))
    assert clone
    listing = list_clone(clone)
    if failures and listing.heads.keys().isdisjoint(numbers):
        raise next(iter(failures.values()))
    place = f"{clone} or its remotes"
    return Forge(place, clone, clone, listing, None, tuple(failures), bool(failures))


def _one_url(names: Sequence[RequestName]) -> str | None:
    urls = {identity.address(name.url, Path()): name.url for name in names if name.url}
    if len(urls) > 1:
        places = listed([without_credentials(url) for url in urls.values()])
        raise InputError(f"--pr names several repositories, {places}: give each its own command")
    return next(iter(urls.values()), None)


def _remote_at(url: str, clone: Path | None, store: Store) -> Remote:
    """A remote of the clone has the protocol for which the user has a login."""
    for name, own in remotes_of(clone).items() if clone else ():
        assert clone
        spellings = (own, git.setting(clone, f"remote.{name}.url"))
        if identity.address(url, clone) in {identity.address(each, clone) for each in spellings}:
            with suppress(LinkmatrixError):
                return Remote(name, own, list_remote(own, clone, store))
    return Remote("", url, list_remote(url, clone, store))


def _remote_with(
    numbers: Sequence[int], clone: Path, store: Store, failures: dict[str, LinkmatrixError]
) -> Remote | None:
    """A fork numbers its own pull requests, so every remote is asked."""
    found = []
    for name, url in remotes_of(clone).items():
        try:
            found.append(Remote(name, url, list_remote(url, clone, store)))
        except LinkmatrixError as error:
            failures[name] = error
    readings: dict[tuple[str | None, ...], Remote] = {}
    for each in found:
        heads = tuple(map(each.listing.heads.get, numbers))
        if any(heads):
            readings.setdefault(heads, each)
    if len(readings) > 1:
        names = listed([each.name for each in readings.values()])
        raise InputError(f"the remotes {names} each have such a pull request: give --pr its URL")
    return next(iter(readings.values()), None)


def _share_history(clone: Path, copy: Path) -> bool:
    own = identity.first_commits(clone, "--branches", "--remotes", "HEAD")
    return not own.isdisjoint(identity.first_commits(copy, "--all"))


def commit_named(forge: Forge, ref: str) -> str:
    """The clone's meaning of the ref, unless the forge has a later state of that branch."""
    if forge.clone is None:
        return git.commit_of(forge.repository, ref)
    name = branch_named(forge, ref)
    theirs = forge.listing.branches.get(name)
    if git.find_commit(forge.clone, ref) is None:
        return theirs or git.find_commit(forge.repository, ref) or git.commit_of(forge.clone, ref)
    own = git.commit_of(forge.clone, ref)
    return theirs if theirs and git.is_ancestor(forge.repository, own, theirs) else own


def branch_named(forge: Forge, ref: str) -> str:
    """The forge's name for it: `origin/main` is its `main`."""
    remote, _, name = ref.partition("/")
    is_tracking = forge.clone is not None and remote in git.lines(forge.clone, "remote")
    return name if is_tracking and name in forge.listing.branches else ref
