"""The rules that each commit of a backport must keep."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from linkmatrix import git
from linkmatrix.git import SUBMODULE, Commit
from linkmatrix.results.model import Severity
from linkmatrix.workflows.backport import patch_diff
from linkmatrix.workflows.backport.follow_ups import FollowUp, FollowUps

RULES = (
    "no-signoff",
    "bad-email",
    "no-cherry-pick-line",
    "upstream-missing",
    "patch-differs",
    "follow-up-missing",
)

_SIGN_OFF = re.compile(r"^[ \t]*Signed-off-by:[ \t]*\S.*<[^<>\s]+@[^<>\s]+>", re.I | re.M)
_MACHINE_ADDRESS = re.compile(r"^root@|[@.](localhost|localdomain|\(none\))(\.|$)|^[^@]*$", re.I)
_NOT_A_PICK = "bot:notacherrypick"
_LEAST_STEP = 20  # commits between two lines of progress
_MOST_THREADS = 8


@dataclass(frozen=True, slots=True)
class CommitFinding:
    rule: str
    severity: Severity
    message: str
    difference: str = ""
    follow_up: str | None = None  # the hash of the commit that is missing


@dataclass(frozen=True, slots=True)
class RelatedCommit:
    sha: str
    subject: str


@dataclass(frozen=True, slots=True)
class AuditedCommit:
    sha: str
    subject: str
    upstream: tuple[str, ...]  # the commits that it names, as it writes them
    exemption: str | None  # why it need name none
    findings: tuple[CommitFinding, ...]
    related: tuple[RelatedCommit, ...] = ()  # later work on upstream, too loosely tied to warn of


@dataclass(frozen=True, slots=True)
class Audit:
    """The rules, for a branch that is to hold all of `ends`. All hashes are full."""

    repository: Path
    ends: tuple[str, ...]
    upstream: str | None
    skipped: Collection[str]
    say: Callable[[str], None]

    def of(
        self, commits: Sequence[Commit], description: Callable[[Commit], str]
    ) -> tuple[AuditedCommit, ...]:
        """`description` gives the text of a commit's pull request."""
        originals = self._originals(commits)
        follow_ups = self._follow_ups(originals)

        def audited(commit: Commit) -> AuditedCommit:
            found = {name: originals[name] for name in commit.picked_from if name in originals}
            later = follow_ups.missing(found.values()) if follow_ups else []
            return self._audited(commit, found, later, description)

        return tuple(self._each(commits, audited, "audited"))

    def lacking_follow_ups(self, commits: Sequence[Commit]) -> tuple[AuditedCommit, ...]:
        """Those that break this one rule. They are past mending in any other way."""
        picks = [commit for commit in commits if commit.picked_from]
        originals = self._originals(picks)
        follow_ups = self._follow_ups(originals)
        if follow_ups is None:
            return ()

        def audited(commit: Commit) -> AuditedCommit:
            named = commit.picked_from
            later = follow_ups.missing(originals[name] for name in named if name in originals)
            findings = tuple(_missing_follow_up(each) for each in later if each.likely)
            return AuditedCommit(commit.sha, commit.subject, named, None, findings)

        searched = self._each(picks, audited, "sought the follow-ups of")
        return tuple(each for each in searched if each.findings)

    def _originals(self, commits: Iterable[Commit]) -> dict[str, Commit]:
        names = (name for commit in commits for name in commit.picked_from)
        return git.named_commits(self.repository, names)

    def _follow_ups(self, originals: Mapping[str, Commit]) -> FollowUps | None:
        if not originals or not self.upstream or "follow-up-missing" in self.skipped:
            return None
        return FollowUps(self.repository, self.ends, self.upstream, set(originals.values()))

    def _each(
        self, commits: Sequence[Commit], work: Callable[[Commit], AuditedCommit], did: str
    ) -> Iterator[AuditedCommit]:
        """In threads, since nearly all of the time is git's."""
        step = max(_LEAST_STEP, len(commits) // 10)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
            for done, audited in enumerate(threads.map(work, commits), start=1):
                if done % step == 0 or step < done == len(commits):
                    self.say(f"{did} {done:,} of {len(commits):,} commits")
                yield audited

    def _audited(
        self,
        commit: Commit,
        found: Mapping[str, Commit],
        later: Sequence[FollowUp],
        description: Callable[[Commit], str],
    ) -> AuditedCommit:
        named = commit.picked_from
        exemption = None if named else _exemption(self.repository, commit, description)
        findings = list(_authorship(commit))
        findings += _provenance(self.repository, commit, found, self.upstream)
        if not named and not exemption:
            message = "it has no '(cherry picked from commit …)' line: use `git cherry-pick -x`"
            findings.append(CommitFinding("no-cherry-pick-line", "error", message))
        findings += [_missing_follow_up(each) for each in later if each.likely]
        related = tuple(
            RelatedCommit(each.commit.sha, each.commit.subject) for each in later if not each.likely
        )
        kept = tuple(finding for finding in findings if finding.rule not in self.skipped)
        return AuditedCommit(commit.sha, commit.subject, named, exemption, kept, related)


def _authorship(commit: Commit) -> Iterator[CommitFinding]:
    is_revert = commit.subject.startswith('Revert "') or "This reverts commit " in commit.message
    if len(commit.parents) < 2 and not is_revert and not _SIGN_OFF.search(commit.message):
        message = "it has no 'Signed-off-by: Name <address>' line: use `git commit --signoff`"
        yield CommitFinding("no-signoff", "error", message)
    people = {"author": commit.author, "committer": commit.committer}
    wrong = [f"{role} <{mail}>" for role, mail in people.items() if _MACHINE_ADDRESS.search(mail)]
    if wrong:
        message = f"nobody can be reached at {' or '.join(wrong)}: set git's user.email"
        yield CommitFinding("bad-email", "error", message)


def _exemption(
    repository: Path, commit: Commit, description: Callable[[Commit], str]
) -> str | None:
    if _NOT_A_PICK in commit.message.lower():
        return f"it says {_NOT_A_PICK}"
    if git.is_merge_that_adds_nothing(repository, commit):
        if not patch_diff.drops_a_change(repository, commit):
            return "it is a merge with no change of its own"
    elif _only_moves_submodules(repository, commit):
        return "it only moves a submodule"
    # Last, since the forge may have to be asked for it.
    if _NOT_A_PICK in description(commit).lower():
        return f"the pull request says {_NOT_A_PICK}"
    return None


def _only_moves_submodules(repository: Path, commit: Commit) -> bool:
    modes = {side.mode for change in git.changes(repository, commit).values() for side in change}
    return modes == {SUBMODULE}


def _provenance(
    repository: Path, commit: Commit, found: Mapping[str, Commit], upstream: str | None
) -> Iterator[CommitFinding]:
    merged = {
        name
        for name, each in found.items()
        if upstream is None or git.is_ancestor(repository, each.sha, upstream)
    }
    sources = _sources(commit.picked_from, found, merged)
    for name in sources:
        if name not in found:
            message = f"{name} is not in the repository: fetch upstream, or correct the line"
            yield CommitFinding("upstream-missing", "error", message)
        elif name not in merged:
            message = f"{name} is not on the upstream branch: merge it there first"
            yield CommitFinding("upstream-missing", "error", message)
    if sources and all(name in found for name in sources):
        originals = list(dict.fromkeys(found[name] for name in sources))
        if difference := patch_diff.difference(repository, commit, originals):
            message = f"its patch is not that of {', '.join(each.sha[:12] for each in originals)}"
            yield CommitFinding("patch-differs", "warning", message, difference)


def _missing_follow_up(found: FollowUp) -> CommitFinding:
    message = (
        f"upstream's {found.commit.sha[:12]} {found.relation} {found.original.sha[:12]}, "
        f"and was not picked: {found.commit.subject}"
    )
    return CommitFinding("follow-up-missing", "warning", message, follow_up=found.commit.sha)


def _sources(
    named: tuple[str, ...], found: Mapping[str, Commit], merged: Collection[str]
) -> list[str]:
    """A pick of a pick names several copies of one change. The copy on upstream stands for all."""
    copies: set[str] = set()
    for name, commit in found.items():
        earlier = commit.picked_from
        if name in merged:
            copies.update(earlier)
        elif earlier and set(earlier) <= set(named):
            copies.add(name)
    return [name for name in named if name not in copies]
