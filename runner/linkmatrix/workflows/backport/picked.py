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
        return any(
            original.sha.startswith(each.picked_from)
            if each.picked_from
            else (each.author, each.subject) == (original.author, original.subject)
            for each in self._commits
        )

    @cached_property
    def _commits(self) -> list[Commit]:
        return git.commits(self._repository, *self._revisions)
