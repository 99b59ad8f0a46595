"""Upstream's history after some picked commits, read once for all of them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import timedelta
from pathlib import Path

from linkmatrix import git
from linkmatrix.git import Commit
from linkmatrix.workflows.backport.issues import Issue, issues_in, project_names
from linkmatrix.workflows.backport.picked import Picks

SHORT_HASH = 7

_HASH = re.compile(rf"\b[0-9a-f]{{{SHORT_HASH}}}")


class Upstream:
    """Its commits that come after one of `originals` and that none of `ends` has or has picked."""

    def __init__(
        self, repository: Path, tip: str, ends: Sequence[str], originals: Collection[Commit]
    ) -> None:
        self._bits = {each.sha: 1 << place for place, each in enumerate(originals)}
        self._held: dict[str, int] = {}  # the originals in each commit's history, a bit for each
        self._times: dict[str, int] = {}
        older = _older_than(repository, self._bits)
        self._read_graph(repository, tip, older)

        picks = Picks(repository, ends, tip)
        unmerged = git.commits(repository, "--no-merges", tip, "--not", *ends, *older, "--")
        later = [each for each in unmerged if self._held[each.sha]]
        self.lacking = [each for each in later if each not in picks]
        self.changes = git.changes_of_each(repository, {*originals, *later})
        self._removals: dict[str, Commit] = {}
        for commit in later:
            for path, change in self.changes[commit.sha].items():
                if not change.after.exists:
                    self._removals[path] = commit

        self._own_names = project_names(repository)
        self._by_path: dict[str, list[int]] = defaultdict(list)
        self._by_mention: dict[str | Issue, list[int]] = defaultdict(list)
        for place, commit in enumerate(self.lacking):
            for path in self.changes[commit.sha]:
                self._by_path[path].append(place)
            for mention in (*_HASH.findall(commit.message.lower()), *self._issues(commit)):
                self._by_mention[mention].append(place)

    def _read_graph(self, repository: Path, tip: str, older: Sequence[str]) -> None:
        options = ("--reverse", "--topo-order", "--timestamp", "--parents")
        for row in git.line(repository, "rev-list", *options, tip, "--not", *older).splitlines():
            time, sha, *parents = row.split()
            held = self._bits.get(sha, 0)
            for parent in parents:
                held |= self._held.get(parent, 0)
            self._held[sha], self._times[sha] = held, int(time)

    def holds(self, sha: str, original: Commit) -> bool:
        """Whether it is a commit of upstream with the original in its history."""
        return bool(self._held.get(sha, 0) & self._bits[original.sha])

    def age(self, original: Commit, later: Commit) -> timedelta:
        return timedelta(seconds=self._times[later.sha] - self._times[original.sha])

    def removal_of(self, path: str) -> Commit | None:
        """The last commit that removed the file or gave it another name."""
        return self._removals.get(path)

    def changing(self, paths: Iterable[str], after: Commit) -> list[Commit]:
        return self._after(after, (self._by_path.get(path, []) for path in paths))

    def naming(self, original: Commit) -> list[Commit]:
        return self._after(original, [self._by_mention.get(original.sha[:SHORT_HASH], [])])

    def naming_its_issues(self, original: Commit) -> list[Commit]:
        return self._after(
            original, (self._by_mention.get(it, []) for it in self._issues(original))
        )

    def _issues(self, commit: Commit) -> set[Issue]:
        return issues_in(commit.message, self._own_names)

    def _after(self, original: Commit, places: Iterable[list[int]]) -> list[Commit]:
        """Oldest first."""
        found = (self.lacking[place] for place in sorted(set[int]().union(*places)))
        return [each for each in found if each != original and self.holds(each.sha, original)]


def _older_than(repository: Path, shas: Iterable[str]) -> list[str]:
    """Revisions whose history comes before all of the commits, and need not be read."""
    return [f"{each}^@" for each in git.lines(repository, "merge-base", "--octopus", *shas)]
