"""Audits a release candidate: a branch, against the tag of its last release."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from linkmatrix import git
from linkmatrix.git import Commit
from linkmatrix.sources.forge import Kind, api_of
from linkmatrix.sources.pull_refs import remotes_of
from linkmatrix.workflows.backport.branch import Branch, Sides
from linkmatrix.workflows.backport.commit_rules import Audit
from linkmatrix.workflows.backport.validate import audit_branch
from linkmatrix.workflows.backport.verdict import Evidence, Release

# How each forge names the request in the commit that merges it.
_MERGED_REQUEST = {
    Kind.GITHUB: re.compile(r"\AMerge pull request #(\d+) "),
    Kind.GITLAB: re.compile(r"^See merge request \S*!(\d+)$", re.M),
}


def is_tag(repository: Path, ref: str) -> bool:
    asked = ("rev-parse", "--symbolic-full-name", "--verify", "-q", "--end-of-options", ref)
    return any(name.startswith("refs/tags/") for name in git.lines(repository, *asked))


def as_candidate(branch: Branch) -> Branch:
    """Head is what will be released, so it is not merged with a tag that lies off its branch."""
    return replace(branch, tested=Sides(branch.repository, branch.base, branch.head, branch.head))


def audit_release(
    branch: Branch, skipped: Collection[str], description: str | None, say: Callable[[str], None]
) -> Evidence:
    descriptions = _Descriptions(branch, description)
    evidence = audit_branch(branch, skipped, descriptions.of, say)
    notes = []
    if descriptions.some_are_unknown:
        notes.append(
            "Not every pull request's description is known, so one that says bot:notacherrypick "
            "may have excused no commit."
        )
    release = Release()
    if branch.upstream:
        # Upstream goes on mending what earlier releases picked.
        audit = Audit(branch.repository, (branch.head,), branch.upstream, skipped, say)
        earlier = git.commits(branch.repository, f"{branch.upstream}..{branch.start}")
        release = Release(earlier_picks=audit.lacking_follow_ups(earlier))
    else:
        notes.append("With no --upstream, no follow-up was sought.")
    return replace(evidence, release=release, notes=(*notes, *evidence.notes))


class _Descriptions:
    """Of the pull requests that brought the branch's commits, as far as the forge answers."""

    def __init__(self, branch: Branch, given: str | None) -> None:
        self._repository, self._given = branch.repository, given
        self._merges = git.commits(
            branch.repository, "--first-parent", "--merges", f"{branch.base}..{branch.head}"
        )
        remotes = remotes_of(branch.repository)
        # A fork numbers its own requests, so only a clone with one remote leaves no doubt.
        urls = list(remotes.values()) if len(remotes) == 1 else []
        self._apis = {kind: api_of(url, kind) for kind in Kind for url in urls}
        self.some_are_unknown = False

    def of(self, commit: Commit) -> str:
        if self._given is not None:
            return self._given
        merge = self._merge_of(commit) if any(self._apis.values()) else None
        for kind, api in self._apis.items():
            named = _MERGED_REQUEST[kind].search(merge.message) if merge else None
            if api and named and (details := api.details(int(named[1]))):
                return details.description
        self.some_are_unknown = True
        return ""

    def _merge_of(self, commit: Commit) -> Commit | None:
        def has_it(merge: Commit) -> bool:
            return git.is_ancestor(self._repository, commit.sha, merge.sha)

        place = bisect_left(self._merges, True, key=has_it)
        if place == len(self._merges):
            return None
        merge = self._merges[place]
        was_pushed = git.is_ancestor(self._repository, commit.sha, merge.parents[0])
        return None if was_pushed else merge
