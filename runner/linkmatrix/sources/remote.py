"""The addresses of remote sources, and the store's copies of remote git repositories."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath

from linkmatrix import git
from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.site.apt import without_logins
from linkmatrix.store import disk_space, tree
from linkmatrix.store.store import Store, key_of

FULL_HASH = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


def is_url(location: str) -> bool:
    """As git tells: a colon before any slash, as in `https://host/path` and `user@host:path`."""
    return re.match(r"[^/]+:", location) is not None


def without_credentials(text: str) -> str:
    """Each address in it loses its login, and its query, which may hold a token or a signature."""
    return re.sub(r"(://[^\s?]*)\?\S*?(?=['\"]?:?(\s|$))", r"\1?...", without_logins(text))


def path_ending(location: str) -> tuple[str, ...]:
    """The last two parts of its path: those above differ between mirrors, and may hold a token."""
    if is_url(location):
        location = re.sub(r"^(\w[\w+.-]*://[^/]*|[^/]+:)|[?#].*", "", location)
    return PurePosixPath(location.strip("/")).parts[-2:] or (".",)


def fetch(url: str, ref: str, store: Store, *, allow_local: bool = True) -> tuple[Path, str]:
    """The copy of the repository, and the commit that `ref` names there now."""
    copy = store.area("git", key_of(url))
    with store.lock(str(copy)), disk_space.watched(store.root), _sound(copy, store):
        pinned = FULL_HASH.fullmatch(ref) is not None
        if pinned and git.find_commit(copy, f"refs/pinned/{ref}"):
            return copy, ref
        protocols = {"GIT_ALLOW_PROTOCOL": "http:https:ssh:git" + (":file" if allow_local else "")}
        quietly = ("-c", "gc.auto=0", "fetch", "--quiet", "--no-recurse-submodules")
        everything = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
        done = git.attempt(copy, *quietly, "--prune", "--", url, *everything, env=protocols)
        if done.returncode:
            on_a_server = is_url(url) and not url.startswith("file:")
            fault = InfrastructureError if on_a_server else InputError
            raise fault(without_credentials(f"cannot fetch {url}: {git.complaint(done)}"))
        git.require_one_meaning(copy, ref, without_credentials(url))
        # The copy's own HEAD says nothing of the remote's.
        commit = None if ref.startswith(("HEAD", "@")) else git.find_commit(copy, ref)
        if commit is None and ":" not in ref:  # a pull request's ref, or a commit on no branch
            done = git.attempt(copy, *quietly, "--", url, ref, env=protocols)
            commit = None if done.returncode else git.find_commit(copy, "FETCH_HEAD")
        if commit is None:
            raise InputError(f"unknown ref '{ref}' in {without_credentials(url)}")
        if pinned:
            git.output(copy, "update-ref", f"refs/pinned/{ref}", commit)
        return copy, commit


@contextmanager
def _sound(copy: Path, store: Store) -> Iterator[None]:
    """A copy that is not as the last fetch left it is checked, and emptied if it is damaged."""
    key = key_of(["git copy", copy.name])
    record = store.get_record(key)
    if not (record and store.holds(copy, record["digest"])):
        for left in list(copy.rglob("*.lock")):  # by a git that was killed
            tree.remove(left)
        # Not fsck, which also refuses the ill-formed old commits of many a sound repository.
        verify = ("rev-list", "--all", "--objects", "--verify-objects", "--quiet")
        if git.attempt(copy, "--git-dir=.", *verify).returncode:
            store.discard(copy)
            copy.mkdir()
        git.init_bare(copy)
    yield
    store.put_record(key, {"digest": store.digest(copy)})
