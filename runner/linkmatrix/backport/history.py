"""Reads the commits of the user's repository."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from linkmatrix.errors import InputError
from linkmatrix.sources import git
from linkmatrix.sources.commits import SUBMODULE


@dataclass(frozen=True, slots=True)
class Commit:
    sha: str
    parents: tuple[str, ...]
    author: str  # an address
    committer: str
    message: str

    @property
    def subject(self) -> str:
        return self.message.strip().partition("\n")[0].strip()


class Version(NamedTuple):
    """A file as one commit has it. The mode of a file that is not there is all zeros."""

    mode: str
    object: str


class FileChange(NamedTuple):
    before: Version
    after: Version


def open_repository(path: Path) -> Path:
    """The absolute path of a repository that has all of its history."""
    repository = path.resolve()
    git.require_repository(repository)
    if git.is_shallow(repository):
        raise InputError(
            f"{repository} is a shallow clone, which lacks the history that is needed: "
            "run `git fetch --unshallow` there"
        )
    return repository


def commits(repository: Path, *revisions: str) -> list[Commit]:
    """The commits that `git rev-list` selects, parents first."""
    fields = ("--format=%x00%P%x00%ae%x00%ce%x00%B%x00", "--encoding=UTF-8")
    listing = git.output(repository, "rev-list", "--reverse", "--topo-order", *fields, *revisions)
    words = listing.decode(errors="replace").split("\0")
    records = zip(*(words[start::5] for start in range(5)), strict=False)
    return [
        Commit(header.split()[-1], tuple(parents.split()), author, committer, message)
        for header, parents, author, committer, message in records
    ]


def commit(repository: Path, sha: str) -> Commit:
    return commits(repository, "--max-count=1", sha)[0]


def count(repository: Path, revisions: str) -> int:
    return int(git.line(repository, "rev-list", "--count", revisions))


def is_ancestor(repository: Path, ancestor: str, descendant: str) -> bool:
    return (
        git.attempt(repository, "merge-base", "--is-ancestor", ancestor, descendant).returncode == 0
    )


def changes(repository: Path, of: Commit) -> dict[str, FileChange]:
    """What the commit does to its first parent, by path."""
    return changes_between(repository, *of.parents[:1], of.sha)


def changes_between(repository: Path, *ends: str) -> dict[str, FileChange]:
    options = ("-r", "-z", "--root", "--no-commit-id", "--no-renames", "--ignore-submodules=none")
    listing = git.output(repository, "diff-tree", *options, *ends)
    words = listing.decode(errors="surrogateescape").split("\0")
    found = {}
    for facts, path in zip(words[::2], words[1::2], strict=False):
        old_mode, new_mode, old, new, _ = facts.removeprefix(":").split()
        found[path] = FileChange(Version(old_mode, old), Version(new_mode, new))
    return found


def version(repository: Path, sha: str, path: str) -> Version:
    listing = git.output(repository, "--literal-pathspecs", "ls-tree", "-z", sha, "--", path)
    if not listing:
        return Version("000000", "")
    mode, _, name = listing.partition(b"\t")[0].decode().split()
    return Version(mode, name)


def files(repository: Path, sha: str) -> dict[str, str]:
    """The object of each path."""
    listing = os.fsdecode(git.output(repository, "ls-tree", "-rz", "--full-tree", sha))
    records = (record.partition("\t") for record in listing.split("\0")[:-1])
    return {path: facts.split()[2] for facts, _, path in records}


def blob_names(repository: Path, paths: Iterable[Path]) -> list[str]:
    """The names that the files would have as objects of the repository."""
    algorithm = git.line(repository, "rev-parse", "--show-object-format")
    contents = (path.read_bytes() for path in paths)
    return [
        hashlib.new(algorithm, b"blob %d\0" % len(data) + data).hexdigest() for data in contents
    ]


def has_folder(repository: Path, sha: str, path: str) -> bool:
    """A folder of a submodule is taken to be there."""
    steps = [path, *map(str, PurePosixPath(path).parents[:-1])]
    modes = [version(repository, sha, step).mode for step in steps]
    return modes[0] == "040000" or SUBMODULE in modes


def is_merge_that_adds_nothing(repository: Path, of: Commit) -> bool:
    """Whether the commit is a merge that holds nothing but what its parents hold."""
    options = ("--cc", "--no-commit-id", "--no-ext-diff", "--no-textconv")
    return len(of.parents) > 1 and not git.output(repository, "diff-tree", *options, of.sha).strip()


def merge_base(repository: Path, one: str, other: str) -> str | None:
    return git.attempt(repository, "merge-base", one, other).stdout.decode().strip() or None


def parting(repository: Path, one: str, other: str) -> str:
    """The newest commit that both have, where the user named the two."""
    if found := merge_base(repository, one, other):
        return found
    raise InputError(f"{one[:12]} and {other[:12]} have no history in common")
