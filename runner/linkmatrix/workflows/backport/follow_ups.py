"""Finds the later commits on upstream that mend a picked commit, and that a branch lacks."""

import re
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from functools import cache, cached_property, partial
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.git import Commit, FileChange
from linkmatrix.workflows.backport.issues import issues_in, project_names
from linkmatrix.workflows.backport.overlap import Overlap, overlap
from linkmatrix.workflows.backport.picked import Picks

# A commit that only touches the same code must show more, the later it comes and the larger it is.
# Past these limits, most are new work. docs/status.md has the rates that they give.
AT_ONCE, SOON = timedelta(days=30), timedelta(days=90)
TINY, SMALL, MODEST = 20, 60, 100  # lines added and removed
SEVERAL_LINES = 4
LEAST_SHARE = 0.25  # of the lines that a fix removes, those that the pick wrote
MOST_FILES = 1000  # of the picked commit, whose paths go on a command line

_SHORT_HASH = 7
_REVERTED_MERGE = re.compile(r"This reverts commit (\w+), reversing\s+changes made to (\w+)")
# Nearly any long message has the word "fix" somewhere, so that counts only in the subject.
_FIX = re.compile(r"\b(?:(?:bug|hot)?fix(?:e[sd]|up)?|mends?|repairs?)\b", re.I)
_FAULT = re.compile(r"\b(?:bug|regression|crash(?:e[sd])?|segfaults?|sigsegv|deadlocks?)\b", re.I)
_PROSE_OR_TOOLING = re.compile(r"\.(?:md|rst|adoc)$|^\.")  # such as .github/


class FollowUp(NamedTuple):
    commit: Commit
    relation: str  # to the original, as a verb
    original: Commit
    likely: bool = True  # else it is only related work


class _Size(NamedTuple):
    changed: int
    removed: int


class FollowUps:
    """For a merge of `head` into `base`. All hashes are full."""

    def __init__(self, repository: Path, base: str, head: str, upstream: str) -> None:
        self._repository = repository
        self._ends = (base, head)
        self._upstream = upstream
        self._picks = Picks(repository, self._ends, upstream)
        self._changes = cache(partial(git.changes, repository))
        self._renames = cache(partial(git.renames, repository))

    def missing(self, originals: Iterable[Commit]) -> list[FollowUp]:
        """Each later commit once, with the first of its strongest ties."""
        found: dict[str, FollowUp] = {}
        for original in dict.fromkeys(originals):
            for search in (self._reverting_its_merge, self._naming, self._mending):
                for each in search(original):
                    known = found.setdefault(each.commit.sha, each)
                    if each.likely and not known.likely:
                        found[each.commit.sha] = each
        return list(found.values())

    def _range(self, original: Commit) -> list[str]:
        return ["--no-merges", self._upstream, *(f"^{sha}" for sha in (original.sha, *self._ends))]

    def _is_missing_after(self, original: Commit, later: Commit) -> bool:
        is_picked = later in self._picks
        return not is_picked and git.is_ancestor(self._repository, original.sha, later.sha)

    def _after(self, original: Commit, *filters: str) -> list[Commit]:
        later = git.commits(self._repository, *self._range(original), *filters)
        return [each for each in later if self._is_missing_after(original, each)]

    def _reverting_its_merge(self, original: Commit) -> Iterator[FollowUp]:
        holds = partial(git.is_ancestor, self._repository, original.sha)
        for later in self._after(original, "--grep=reversing"):
            for merge, mainline in _REVERTED_MERGE.findall(later.message):
                if holds(merge) and not holds(mainline):
                    yield FollowUp(later, "reverts the merge of", original)

    def _naming(self, original: Commit) -> Iterator[FollowUp]:
        short = original.sha[:_SHORT_HASH]
        issues = issues_in(original.message, self._project_names)
        searches = [f"--grep={short}", *(f"--grep=[#/]{it.number}([^0-9]|$)" for it in issues)]
        for later in self._after(original, "--regexp-ignore-case", "--extended-regexp", *searches):
            likely = not self._has_no_code(later)
            if f"This reverts commit {short}" in later.message:
                yield FollowUp(later, "reverts", original)
            elif re.search(rf"\b{short}", later.message, re.I):
                yield FollowUp(later, "names", original, likely)
            elif issues & issues_in(later.message, self._project_names):
                yield FollowUp(later, "names the same issue as", original, likely)

    @cached_property
    def _project_names(self) -> set[str]:
        return project_names(self._repository)

    def _has_no_code(self, commit: Commit) -> bool:
        paths = self._changes(commit)
        return bool(paths) and all(map(_PROSE_OR_TOOLING.search, paths))

    def _mending(self, original: Commit) -> Iterator[FollowUp]:
        if not 0 < len(self._changes(original)) <= MOST_FILES:
            return
        theirs = self._by_later_names(original)
        paths = [f":(literal){path}" for path in theirs]
        candidates = git.commits(self._repository, *self._range(original), "--", *paths)
        for later, age in zip(candidates, self._ages(original, candidates), strict=True):
            if age > SOON and not _says_it_mends(later):
                continue
            size = _size(self._repository, later)
            if size.changed > MODEST or not self._is_missing_after(original, later):
                continue
            found = {
                path: overlap(self._repository, theirs[path], change)
                for path, change in self._changes(later).items()
                if path in theirs
            }
            in_code = [found[path] for path in found if not _PROSE_OR_TOOLING.search(path)]
            likely = _is_likely(later, age, size, in_code)
            is_related = age <= SOON and size.changed <= SMALL
            if likely or (is_related and any(each.is_near for each in found.values())):
                yield FollowUp(later, "changes code at or beside", original, likely)

    def _ages(self, original: Commit, later: list[Commit]) -> list[timedelta]:
        if not later:
            return []
        asked = "\n".join(each.sha for each in (original, *later)).encode()
        options = ("--no-walk", "--timestamp", "--stdin")
        words = git.output(self._repository, "rev-list", *options, stdin=asked).decode().split()
        times = dict(zip(words[1::2], map(int, words[::2]), strict=True))
        return [timedelta(seconds=times[each.sha] - times[original.sha]) for each in later]

    def _by_later_names(self, original: Commit) -> dict[str, FileChange]:
        """Its change to each file, under every name that upstream has given the file since."""
        changes = dict(self._changes(original))
        pending = [path for path, change in changes.items() if change.after.exists]
        for path in pending:
            if path in self._upstream_files:
                continue
            since = (self._upstream, f"^{original.sha}", "--", f":(literal){path}")
            for last in git.commits(self._repository, "--max-count=1", *since):
                new = self._renames(last.parents[0], last.sha).get(path) if last.parents else None
                if new and new not in changes:
                    changes[new] = changes[path]
                    pending.append(new)
        return changes

    @cached_property
    def _upstream_files(self) -> Mapping[str, str]:
        return git.files(self._repository, self._upstream)


def _is_likely(later: Commit, age: timedelta, size: _Size, overlaps: list[Overlap]) -> bool:
    rewritten = sum(each.rewritten for each in overlaps)
    is_small = size.changed <= (SMALL if rewritten else TINY)
    if age <= AT_ONCE and is_small and any(each.is_near for each in overlaps):
        return True
    if not _says_it_mends(later) or rewritten < LEAST_SHARE * size.removed:
        return False
    return rewritten >= (1 if age <= SOON else SEVERAL_LINES)


def _says_it_mends(commit: Commit) -> bool:
    return bool(_FIX.search(commit.subject) or _FAULT.search(commit.message))


def _size(repository: Path, commit: Commit) -> _Size:
    rows = git.lines(repository, "diff-tree", "-r", "--numstat", "--no-commit-id", commit.sha)
    counts = [row.split()[:2] for row in rows if row[:1].isdigit()]  # a binary file has dashes
    removed = sum(int(count) for _, count in counts)
    return _Size(removed + sum(int(count) for count, _ in counts), removed)
