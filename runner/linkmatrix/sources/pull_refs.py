"""Fetches pull requests into a repository of the store, so that the user's clone is only read."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.errors import InfrastructureError, InputError, LinkmatrixError
from linkmatrix.sources import identity, remote
from linkmatrix.sources.forge import Kind
from linkmatrix.sources.remote import without_credentials
from linkmatrix.store import disk_space, tree
from linkmatrix.store.store import Store, key_of

_HEADS = "refs/heads/"
# The clone's own settings for reaching a server. They may hold a login, so no file gets them.
_TRANSPORT = r"^(http|credential|url)\.|^core\.(sshcommand|gitproxy)$"


@dataclass(frozen=True, slots=True)
class Listing:
    """What a repository says of its branches and pull requests. The values are full hashes."""

    kind: Kind
    branches: Mapping[str, str]
    default_branch: str | None
    heads: Mapping[int, str]
    merges: Mapping[int, str]  # the forge's trial merge, of a request that is open


class Remote(NamedTuple):
    name: str
    url: str
    listing: Listing


def remotes_of(clone: Path) -> dict[str, str]:
    """The URL of each, by name. Of several for one repository, the first stands for all."""
    found: dict[str, tuple[str, str]] = {}
    for name in git.lines(clone, "remote"):
        for url in git.lines(clone, "remote", "get-url", "--", name)[:1]:
            place = url if remote.is_url(url) else str((clone / url).resolve())
            found.setdefault(identity.address(place, clone), (name, place))
    return dict(found.values())


def list_remote(url: str, clone: Path | None, store: Store) -> Listing:
    patterns = ["HEAD", f"{_HEADS}*", *(f"{kind.value}/*" for kind in Kind)]
    with store.scratch() as empty:
        git.init_bare(empty)
        asked = ("ls-remote", "--symref", "--", url, *patterns)
        done = git.attempt(empty, *asked, env=_transport(clone))
    if done.returncode:
        raise _unreachable(url, git.complaint(done))
    rows = [row.split("\t") for row in os.fsdecode(done.stdout).splitlines()]
    return _listing({name: value for value, name in rows if not value.startswith("ref: ")}, rows)


def list_clone(clone: Path) -> Listing:
    """For a clone that has fetched the requests' refs itself, or a mirror."""
    refs = _refs(clone)
    tracking = {
        _HEADS + name.removeprefix("refs/remotes/"): sha
        for name, sha in refs.items()
        if name.startswith("refs/remotes/") and not name.endswith("/HEAD")
    }
    if tracking:  # then its own branches are the user's work, and no request's base
        refs = {name: sha for name, sha in refs.items() if not name.startswith(_HEADS)} | tracking
    return _listing(refs, [])


def _refs(repository: Path) -> dict[str, str]:
    rows = git.line(repository, "for-each-ref", "--format=%(refname) %(objectname)").splitlines()
    return dict(row.split(" ") for row in rows)


def _listing(refs: Mapping[str, str], rows: Sequence[Sequence[str]]) -> Listing:
    kind = Kind.GITHUB
    if any(name.startswith(f"{Kind.GITLAB.value}/") for name in refs):
        kind = Kind.GITLAB
    request = re.compile(rf"{kind.value}/([0-9]+)/(head|merge)")
    branches: dict[str, str] = {}
    requests: dict[str, dict[int, str]] = {"head": {}, "merge": {}}
    for name, sha in refs.items():
        if name.startswith(_HEADS):
            branches[name.removeprefix(_HEADS)] = sha
        elif found := request.fullmatch(name):
            requests[found[2]][int(found[1])] = sha
    default = None
    for value, name in rows:
        if name == "HEAD" and value.startswith("ref: "):
            default = value.removeprefix(f"ref: {_HEADS}")
    return Listing(kind, branches, default, requests["head"], requests["merge"])


def fetch_requests(
    origin: Remote, numbers: Collection[int], clone: Path | None, store: Store
) -> tuple[Path, Listing]:
    """The store's repository, and what was fetched, which may be newer than what was listed.

    It lasts, so that a report's command can run a cell again.
    """
    listed = origin.listing
    refs = [f"{_HEADS}*"]
    for name, present in (("head", listed.heads), ("merge", listed.merges)):
        refs += [f"{listed.kind.value}/{each}/{name}" for each in numbers if each in present]
    if clone is None:  # else the tags are the clone's
        refs.append("refs/tags/*")
    copy = store.area("git", key_of(["pull requests", origin.url, str(clone)]))
    with store.lock(str(copy)), disk_space.watched(store.root):
        _prepare(copy, origin, clone, store)
        # git unpacks a small fetch, and then touches the lender's file of each object it has.
        settings = ("-c", "gc.auto=0", "-c", "fetch.unpackLimit=1")
        options = ("--quiet", "--prune", "--no-tags", "--no-recurse-submodules")
        specs = [f"+{ref}:{ref}" for ref in refs]
        asked = (*settings, "fetch", *options, "--", origin.url, *specs)
        done = git.attempt(copy, *asked, env=_transport(clone))
        if done.returncode:
            raise _unreachable(origin.url, git.complaint(done))
        fetched = _listing(_refs(copy), [])
    heads = {**listed.heads, **_only(fetched.heads, numbers, listed.heads)}
    merges = _only(fetched.merges, numbers, listed.merges)
    return copy, Listing(listed.kind, fetched.branches, listed.default_branch, heads, merges)


def _only(refs: Mapping[int, str], *wanted: Collection[int]) -> dict[int, str]:
    """The others are left from earlier commands."""
    return {number: sha for number, sha in refs.items() if all(number in each for each in wanted)}


def _prepare(copy: Path, origin: Remote, clone: Path | None, store: Store) -> None:
    for left in list(copy.rglob("*.lock")):  # by a git that was killed
        tree.remove(left)
    # The clone may since have dropped objects that the copy borrowed.
    whole = ("rev-list", "--quiet", "--objects", "--all", "--not", "--alternate-refs")
    if git.attempt(copy, "--git-dir=.", *whole).returncode:
        store.discard(copy)
        copy.mkdir()
    hashes = [*origin.listing.heads.values(), *origin.listing.branches.values()]
    kind = "sha256" if any(len(each) == 64 for each in hashes) else "sha1"
    git.output(copy, "init", "--quiet", "--bare", "--template=", f"--object-format={kind}")
    # Relative URLs of submodules start from here.
    settings = {"remote.origin.url": without_credentials(origin.url)}
    if clone:
        git.borrow_objects(copy, git.object_folder(clone))
        settings |= _stand_in_for(clone, copy)
    for key, value in settings.items():
        git.output(copy, "config", key, value)


def _stand_in_for(clone: Path, copy: Path) -> dict[str, str]:
    """Links the clone's submodules and Git LFS files. Gives settings that tie the copy to it."""
    for name in ("modules", "lfs"):
        target = clone / git.line(clone, "rev-parse", "--git-path", name)
        if not (copy / name).is_symlink():
            (copy / name).symlink_to(target)
    settings = {"remote.clone.url": str(clone)}
    for key, url in _settings(clone, r"^submodule\..*\.url$"):
        settings[key] = without_credentials(url)
    return settings


def _settings(clone: Path, pattern: str) -> list[tuple[str, str]]:
    asked = ("config", "--local", "--includes", "-z", "--get-regexp", pattern)
    records = os.fsdecode(git.attempt(clone, *asked).stdout).split("\0")[:-1]
    found = []
    for record in records:
        key, has_value, value = record.partition("\n")
        found.append((key, value if has_value else "true"))
    return found


def _transport(clone: Path | None) -> dict[str, str]:
    env = {"GIT_ALLOW_PROTOCOL": os.environ.get("GIT_ALLOW_PROTOCOL", "http:https:ssh:git:file")}
    inherited = os.environ.get("GIT_CONFIG_COUNT", "")
    count = int(inherited) if inherited.isdecimal() else 0
    for key, value in _settings(clone, _TRANSPORT) if clone else []:
        env |= {f"GIT_CONFIG_KEY_{count}": key, f"GIT_CONFIG_VALUE_{count}": value}
        count += 1
    return env | {"GIT_CONFIG_COUNT": str(count)}


def _unreachable(url: str, complaint: str) -> LinkmatrixError:
    fault = InputError if identity.local_path(url, Path()) else InfrastructureError
    return fault(without_credentials(f"cannot fetch {url}: {complaint}"))
