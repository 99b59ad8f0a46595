"""A branch under review: its ends, and the two commits that are built for it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix import git
from linkmatrix.errors import InputError
from linkmatrix.sources import merge
from linkmatrix.store.store import Store


@dataclass(frozen=True, slots=True)
class Sides:
    """The two commits that are built. Their diff is the change under test."""

    repository: Path  # in which both can be read, with their history but no submodule
    base: str
    head: str  # head itself, or its merge into base
    head_ref: str  # what a source of the user's repository calls that


@dataclass(frozen=True, slots=True)
class Branch:
    """Full hashes, so that a ref that moves during the run changes nothing."""

    repository: Path
    base: str
    head: str
    upstream: str | None
    start: str  # where head left base
    tested: Sides  # `start` and `head`, until `as_merged` puts base and the merge in their place
    clone: Path  # the user's. It is `repository`, unless a pull request was fetched into the store
    earlier_heads: tuple[str, ...] = ()  # of other branches, which are merged into base before it


def find_branch(path: Path, base: str, head: str, upstream: str | None) -> Branch:
    repository = git.open_repository(path)
    base_commit, head_commit = git.commit_of(repository, base), git.commit_of(repository, head)
    upstream_commit = None if upstream is None else git.commit_of(repository, upstream)
    branch = between(repository, base_commit, head_commit, upstream_commit)
    if branch.start == head_commit:
        raise InputError(f"'{head}' has no commit that '{base}' lacks: there is nothing to merge")
    return branch


def between(repository: Path, base: str, head: str, upstream: str | None) -> Branch:
    start = git.parting(repository, base, head)
    tested = Sides(repository, start, head, head)
    return Branch(repository, base, head, upstream, start, tested, clone=repository)


@contextmanager
def as_merged(branch: Branch, store: Store) -> Iterator[Branch]:
    """The merge can be read until this ends. Raises `merge.Conflict`."""
    if branch.tested.base == branch.base and not branch.earlier_heads:
        yield branch
        return
    onto = merge.ref_of(branch.base, *branch.earlier_heads)
    with merge.merged(branch.repository, onto, branch.head, store) as made:
        ref = merge.ref_of(onto, branch.head)
        yield replace(branch, tested=Sides(made.repository, branch.base, made.commit, ref))


def touched(branch: Branch) -> dict[str, bool]:
    """Each path that the branch changes, and whether it is a submodule.

    A renamed file is there under both names, also where it was base that renamed it.
    """
    tested = branch.tested
    changes = git.changes_between(branch.repository, branch.start, branch.head)
    changes |= git.changes_between(tested.repository, tested.base, tested.head)
    return {
        path: git.SUBMODULE in (change.before.mode, change.after.mode)
        for path, change in changes.items()
    }
