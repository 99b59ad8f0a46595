"""Finds the later commits on upstream that mend a picked commit, and that a branch lacks."""

import re
from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.git import Commit
from linkmatrix.workflows.backport.patch_diff import without_copyright

# A commit that only touches the same code counts if it is small, near and soon. Past these limits,
# most are new work. docs/status.md has the rates that they give.
MOST_CHANGED_LINES = 60
NEARBY_LINES = 3
SOON = timedelta(days=90)
MOST_FILES = 1000  # of the picked commit, whose paths go on a command line

_SHORT_HASH = 7
# A bare `#1` is often a frame of a backtrace.
_ISSUES = re.compile(
    r"\b(?:fix|close|resolve|issue|ref|see)\w*(?:(?:\W{1,3}| and )#\d+\b)+|/issues/\d+", re.I
)
_REVERTED_MERGE = re.compile(r"This reverts commit (\w+), reversing\s+changes made to (\w+)")
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? .*\n((?:[-+\\].*\n)*)", re.M)


class FollowUp(NamedTuple):
    commit: Commit
    relation: str  # to the picked commit, as a verb


class FollowUps:
    """For a merge of `head` into `base`. All hashes are full."""

    def __init__(self, repository: Path, base: str, head: str, upstream: str) -> None:
        self._repository = repository
        self._ends = (base, head)
        self._upstream = upstream

    def missing(self, original: Commit) -> list[FollowUp]:
        found: dict[str, FollowUp] = {}
        for search in (self._reverting_its_merge, self._naming, self._mending):
            for each in search(original):
                found.setdefault(each.commit.sha, each)
        return [each for each in found.values() if not self._was_picked(each.commit)]

    @cached_property
    def _branch_commits(self) -> list[Commit]:
        return git.commits(self._repository, *self._ends, f"^{self._upstream}")

    def _was_picked(self, later: Commit) -> bool:
        """Not every pick has a cherry-pick line, but it keeps its author and subject."""
        return any(
            later.sha.startswith(each.picked_from)
            if each.picked_from
            else (each.author, each.subject) == (later.author, later.subject)
            for each in self._branch_commits
        )

    def _after(self, original: Commit, *filters: str) -> list[Commit]:
        known = [f"^{sha}" for sha in (original.sha, *self._ends)]
        options = ("--no-merges", self._upstream, *known, *filters)
        later = git.commits(self._repository, *options)
        return [it for it in later if git.is_ancestor(self._repository, original.sha, it.sha)]

    def _reverting_its_merge(self, original: Commit) -> Iterator[FollowUp]:
        holds = partial(git.is_ancestor, self._repository, original.sha)
        for later in self._after(original, "--grep=reversing"):
            for merge, mainline in _REVERTED_MERGE.findall(later.message):
                if holds(merge) and not holds(mainline):
                    yield FollowUp(later, "reverts the merge of")

    def _naming(self, original: Commit) -> Iterator[FollowUp]:
        short = original.sha[:_SHORT_HASH]
        issues = _issues(original)
        searches = [f"--grep={short}", *(f"--grep=[#/]{issue}([^0-9]|$)" for issue in issues)]
        for later in self._after(original, "--regexp-ignore-case", "--extended-regexp", *searches):
            if f"This reverts commit {short}" in later.message:
                yield FollowUp(later, "reverts")
            elif re.search(rf"\b{short}", later.message, re.I):
                yield FollowUp(later, "names")
            elif issues & _issues(later):
                yield FollowUp(later, "names the same issue as")

    def _mending(self, original: Commit) -> Iterator[FollowUp]:
        repository = self._repository
        paths = git.changes(repository, original).keys()
        made = int(git.line(repository, "rev-list", "-1", "--timestamp", original.sha).split()[0])
        until = f"--min-age={made + int(SOON.total_seconds())}"
        if not paths or len(paths) > MOST_FILES:
            return
        for later in self._after(original, until, "--", *(f":(literal){path}" for path in paths)):
            shared = paths & git.changes(repository, later).keys()
            if _changed_lines(repository, later) <= MOST_CHANGED_LINES and any(
                _touches(repository, original, later, path) for path in sorted(shared)
            ):
                yield FollowUp(later, "changes code at or beside")


def _issues(commit: Commit) -> set[str]:
    mentions = " ".join(_ISSUES.findall(commit.message))
    return set(re.findall(r"[#/](\d+)", mentions))


def _changed_lines(repository: Path, commit: Commit) -> int:
    rows = git.lines(repository, "diff-tree", "-r", "--numstat", "--no-commit-id", commit.sha)
    return sum(int(count) for row in rows for count in row.split()[:2] if count.isdigit())


def _touches(repository: Path, original: Commit, later: Commit, path: str) -> bool:
    options = ("-p", "-U0", "--text", "--no-ext-diff", "--no-textconv")
    diff = git.output(
        repository, "--literal-pathspecs", "diff-tree", *options, later.sha, "--", path
    )
    written = set(_lines_of(repository, original, later.parents[0], path))
    for start, count, lines in _HUNK.findall(diff):
        if not without_copyright(re.sub(rb"(?m)^[-+]", b"", lines)):
            continue
        first, end = int(start), int(start) + int(count or 1)
        if written.intersection(range(first - NEARBY_LINES, end + NEARBY_LINES)):
            return True
    return False


def _lines_of(repository: Path, original: Commit, at: str, path: str) -> Iterator[int]:
    """The numbers of the lines that the original wrote, in the file as a later commit has it."""
    if not git.version(repository, at, path).mode.startswith("100"):  # it is no plain file there
        return
    older = [f"^{parent}" for parent in original.parents]
    options = ("--porcelain", "--no-textconv", "--no-ignore-revs-file")
    blame = git.output(repository, "blame", *options, at, *older, "--", path)
    entry = rb"^%b \d+ (\d+).*\n(?:[^\t].*\n)*\t(.*\n)" % original.sha.encode()
    for number, text in re.findall(entry, blame, re.M):
        if without_copyright(text).strip():
            yield int(number)
