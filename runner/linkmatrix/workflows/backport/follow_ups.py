"""Finds the later commits on upstream that mend a picked commit, and that a branch lacks."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import timedelta
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from linkmatrix import git
from linkmatrix.git import Commit, FileChange
from linkmatrix.workflows.backport.overlap import Overlap, Overlaps
from linkmatrix.workflows.backport.upstream import SHORT_HASH, Upstream

# A commit that only touches the same code must show more, the later it comes and the larger it is.
# Past these limits, most are new work. docs/status.md has the rates that they give.
AT_ONCE, SOON = timedelta(days=30), timedelta(days=90)
TINY, SMALL, MODEST = 20, 60, 100  # lines added and removed
SEVERAL_LINES = 4
LEAST_SHARE = 0.25  # of the lines that a fix removes, those that the pick wrote
MOST_FILES = 1000  # of the picked commit; a larger one overlaps with everything

_REVERTED_MERGE = re.compile(r"This reverts commit (\w+), reversing\s+changes made to (\w+)", re.A)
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


class _RevertedMerge(NamedTuple):
    revert: Commit
    merge: str
    mainline: str


class FollowUps:
    """Of the `originals`, for a branch that is to hold all of `ends`. All hashes are full."""

    def __init__(
        self, repository: Path, ends: Sequence[str], upstream: str, originals: Collection[Commit]
    ) -> None:
        self._upstream = Upstream(repository, upstream, ends, originals)
        self._upstream_files = git.files(repository, upstream)
        self._reverted_merges = list(_reverted_merges(repository, self._upstream.lacking))
        self._overlaps = Overlaps(repository)
        self._renames = cache(partial(git.renames, repository))
        self._suspects = {each: self._suspects_after(each) for each in originals}
        self._sizes = _sizes(repository, set[Commit]().union(*self._suspects.values()))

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

    def _reverting_its_merge(self, original: Commit) -> Iterator[FollowUp]:
        holds = partial(self._upstream.holds, original=original)
        for revert, merge, mainline in self._reverted_merges:
            if holds(revert.sha) and holds(merge) and not holds(mainline):
                yield FollowUp(revert, "reverts the merge of", original)

    def _naming(self, original: Commit) -> Iterator[FollowUp]:
        for later in self._upstream.naming(original):
            if f"This reverts commit {original.sha[:SHORT_HASH]}" in later.message:
                yield FollowUp(later, "reverts", original)
            else:
                yield FollowUp(later, "names", original, self._has_code(later))
        for later in self._upstream.naming_its_issues(original):
            yield FollowUp(later, "names the same issue as", original, self._has_code(later))

    def _has_code(self, commit: Commit) -> bool:
        paths = self._upstream.changes[commit.sha]
        return not paths or not all(map(_PROSE_OR_TOOLING.search, paths))

    def _suspects_after(self, original: Commit) -> list[Commit]:
        """The later commits in its files that are worth a look at their lines."""
        if len(self._upstream.changes[original.sha]) > MOST_FILES:
            return []
        found = []
        for later in self._upstream.changing(self._by_later_names(original), after=original):
            is_soon = self._upstream.age(original, later) <= SOON
            if (is_soon or _says_it_mends(later)) and len(
                self._upstream.changes[later.sha]
            ) <= MODEST:
                found.append(later)
        return found

    def _mending(self, original: Commit) -> Iterator[FollowUp]:
        if not self._suspects[original]:
            return
        theirs = self._by_later_names(original)
        for later in self._suspects[original]:
            age, size = self._upstream.age(original, later), self._sizes[later.sha]
            if size.changed > MODEST:
                continue
            changes = self._across_renames(later)
            pairs = {path: (theirs[path], changes[path]) for path in changes if path in theirs}
            if age > SOON and not self._may_rewrite_several(pairs.values(), size):
                continue
            found = {path: self._overlaps.of(*pair) for path, pair in pairs.items()}
            in_code = [found[path] for path in found if not _PROSE_OR_TOOLING.search(path)]
            likely = _is_likely(later, age, size, in_code)
            is_related = age <= SOON and size.changed <= SMALL
            if likely or (is_related and any(each.is_near for each in found.values())):
                yield FollowUp(later, "changes code at or beside", original, likely)

    def _across_renames(self, commit: Commit) -> dict[str, FileChange]:
        """Under the old name, so that a file which only moves has no changed line."""
        changes = dict(self._upstream.changes[commit.sha])
        if not all(change.after.exists for change in changes.values()):
            for old, new in self._renames(commit.parents[0], commit.sha).items():
                changes[old] = FileChange(changes[old].before, changes.pop(new).after)
        return changes

    def _may_rewrite_several(
        self, pairs: Iterable[tuple[FileChange, FileChange]], size: _Size
    ) -> bool:
        """Spares most late fixes the following of lines through the history between."""
        if size.removed < SEVERAL_LINES:
            return False
        return sum(self._overlaps.most_rewritten(*pair) for pair in pairs) >= SEVERAL_LINES

    def _by_later_names(self, original: Commit) -> dict[str, FileChange]:
        """Its change to each file, under every name that upstream has given the file since."""
        changes = dict(self._upstream.changes[original.sha])
        pending = [path for path, change in changes.items() if change.after.exists]
        for path in pending:
            if path in self._upstream_files:
                continue
            new = self._new_name(path)
            if new and new not in changes:
                changes[new] = changes[path]
                pending.append(new)
        return changes

    def _new_name(self, path: str) -> str | None:
        """Of a file that upstream no longer has."""
        last = self._upstream.removal_of(path)
        return self._renames(last.parents[0], last.sha).get(path) if last else None


def _reverted_merges(repository: Path, commits: Iterable[Commit]) -> Iterator[_RevertedMerge]:
    for commit in commits:
        for names in _REVERTED_MERGE.findall(commit.message):
            merge, mainline = (git.find_commit(repository, name) or "" for name in names)
            yield _RevertedMerge(commit, merge, mainline)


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


def _sizes(repository: Path, commits: Iterable[Commit]) -> dict[str, _Size]:
    asked = "".join(f"{each.sha}\n" for each in commits).encode()
    done = git.attempt(repository, "diff-tree", "-r", "--numstat", "--stdin", stdin=asked)
    sizes: dict[str, _Size] = defaultdict(lambda: _Size(0, 0))
    sha = ""
    for row in done.stdout.decode(errors="replace").split("\n"):
        if "\t" not in row:
            sha = row
        elif row[0].isdigit():  # a binary file has dashes
            added, removed = map(int, row.split("\t")[:2])
            sizes[sha] = _Size(sizes[sha].changed + added + removed, sizes[sha].removed + removed)
    return sizes
