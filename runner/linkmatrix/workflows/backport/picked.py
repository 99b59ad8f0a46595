"""Whether a branch has an upstream commit under another hash."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from linkmatrix import git
from linkmatrix.git import Commit


class Picks:
    def __init__(self, repository: Path, ends: Sequence[str], upstream: str) -> None:
        self._repository, self._revisions = repository, (*ends, f"^{upstream}")

    def __contains__(self, original: Commit) -> bool:
        """Not every pick has a cherry-pick line, but it keeps its author and subject."""
        if (original.author, original.subject) in self._signs:
            return True
        return any(original.sha[: last + 1] in self._signs for last in range(len(original.sha)))

    @cached_property
    def _signs(self) -> set[str | tuple[str, str]]:
        signs: set[str | tuple[str, str]] = set()
        for commit in git.commits(self._repository, *self._revisions):
            signs.update(commit.picked_from or [(commit.author, commit.subject)])
        return signs
