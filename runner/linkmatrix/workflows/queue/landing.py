"""Finds where a pull request was merged into a branch: by a merge commit, a squash or a rebase."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.git import Commit


class Landing(NamedTuple):
    """The branch just before and just after."""

    before: str
    after: str


def merge_commits(repository: Path, number: int, head: str, tips: Iterable[str]) -> list[Commit]:
    """Those that brought head into one of the branches. The forge's own names the request."""
    asked = "\n".join([*tips, f"^{head}"]).encode()
    options = ("--first-parent", "--merges", "--parents", "--stdin")
    rows = git.output(repository, "rev-list", *options, stdin=asked).decode().splitlines()
    merges = [git.commit(repository, row.split()[0]) for row in rows if head in row.split()[2:]]
    return [each for each in merges if names_request(each, number)] or merges


def is_on_line(repository: Path, commit: Commit, tip: str) -> bool:
    """Whether it was made on the branch, and did not come there through a merge."""
    if not git.is_ancestor(repository, commit.sha, tip):
        return False
    return commit.sha in git.lines(repository, "rev-list", "--first-parent", tip, f"^{commit.sha}^")


def names_request(commit: Commit, number: int) -> bool:
    by_github = re.search(rf"^Merge pull request #{number} |\(#{number}\)$", commit.subject)
    return bool(by_github or re.search(rf"^See merge request \S*!{number}$", commit.message, re.M))


def rewritten(repository: Path, number: int, head: str, tip: str) -> Landing | None:
    """Where the branch took head's change in commits of its own."""
    start = git.parting(repository, tip, head)
    paths = git.changes_between(repository, start, head).keys()
    if not paths:
        return None
    line = git.commits(repository, "--first-parent", f"{start}..{tip}", *git.pathspec(paths))
    line = [each for each in line if each.parents]
    if not line:
        return None
    own = git.commits(repository, "--no-merges", f"{start}..{head}")
    (whole,) = _patch_ids(repository, [(head, start)])
    pieces = [each for each in _patch_ids(repository, _with_parents(own)) if each]
    theirs = _patch_ids(repository, _with_parents(line))
    for wanted in filter(None, (pieces, [whole])):
        for first in range(len(line)):
            run = line[first : first + len(wanted)]
            if theirs[first : first + len(wanted)] == wanted and _is_unbroken(run):
                return Landing(run[0].parents[0], run[-1].sha)
    for commit in line:  # a squash whose patch git had to adapt
        if names_request(commit, number) and git.changes(repository, commit).keys() == paths:
            return Landing(commit.parents[0], commit.sha)
    return None


def ending_at(repository: Path, last: str, head: str) -> Landing:
    """Where the forge has named the last commit. A rebase keeps the subjects of head's commits."""
    own = git.commits(repository, "--no-merges", f"{last}..{head}")
    line = git.commits(repository, "--first-parent", f"--max-count={max(len(own), 1)}", last)
    is_rebase = [each.subject for each in own] == [each.subject for each in line]
    first = line[0] if is_rebase else line[-1]
    return Landing(git.commit_of(repository, f"{first.sha}^"), last)


def _with_parents(commits: Iterable[Commit]) -> list[tuple[str, ...]]:
    return [(each.sha, *each.parents[:1]) for each in commits]


def _is_unbroken(run: Sequence[Commit]) -> bool:
    return [each.parents[0] for each in run[1:]] == [each.sha for each in run[:-1]]


def _patch_ids(repository: Path, pairs: Sequence[tuple[str, ...]]) -> list[str]:
    """Of the change to each commit from the other of its pair. Empty where there is none."""
    asked = "".join(" ".join(pair) + "\n" for pair in pairs).encode()
    options = ("--stdin", "--root", "-p", "-U0", "--full-index", "--no-ext-diff", "--no-textconv")
    patches = git.output(repository, "diff-tree", *options, stdin=asked)
    words = git.output(repository, "patch-id", "--stable", stdin=patches).decode().split()
    ids = dict(zip(words[1::2], words[::2], strict=True))
    return [ids.get(pair[0], "") for pair in pairs]
