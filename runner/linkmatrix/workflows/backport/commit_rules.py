"""The rules that each commit of a backport must keep."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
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


@dataclass(frozen=True, slots=True)
class CommitFinding:
    rule: str
    severity: Severity
    message: str
    difference: str = ""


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


def audit(
    repository: Path,
    base: str,
    head: str,
    upstream: str | None,
    skipped: Collection[str] = (),
    description: str = "",
) -> tuple[AuditedCommit, ...]:
    """Each commit that head has and base lacks, oldest first. The three are full hashes."""
    audited = []
    follow_ups = None
    if upstream and "follow-up-missing" not in skipped:
        follow_ups = FollowUps(repository, base, head, upstream)
    for commit in git.commits(repository, f"{base}..{head}"):
        named = commit.picked_from
        found = _resolved(repository, named)
        exemption = None if named else _exemption(repository, commit, description)
        findings = [*_authorship(commit), *_provenance(repository, commit, found, upstream)]
        if not named and not exemption:
            message = "it has no '(cherry picked from commit …)' line: use `git cherry-pick -x`"
            findings.append(CommitFinding("no-cherry-pick-line", "error", message))
        later = follow_ups.missing(found.values()) if follow_ups else []
        findings += [_missing_follow_up(each) for each in later if each.likely]
        related = tuple(
            RelatedCommit(each.commit.sha, each.commit.subject) for each in later if not each.likely
        )
        kept = tuple(finding for finding in findings if finding.rule not in skipped)
        audited.append(AuditedCommit(commit.sha, commit.subject, named, exemption, kept, related))
    return tuple(audited)


def _resolved(repository: Path, names: Iterable[str]) -> dict[str, Commit]:
    """Those that the repository has."""
    shas = {name: git.find_commit(repository, name) for name in names}
    return {name: git.commit(repository, sha) for name, sha in shas.items() if sha}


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


def _exemption(repository: Path, commit: Commit, description: str) -> str | None:
    if _NOT_A_PICK in commit.message.lower():
        return f"it says {_NOT_A_PICK}"
    if _NOT_A_PICK in description.lower():
        return f"the pull request says {_NOT_A_PICK}"
    if git.is_merge_that_adds_nothing(repository, commit):
        dropped = patch_diff.drops_a_change(repository, commit)
        return None if dropped else "it is a merge with no change of its own"
    modes = {side.mode for change in git.changes(repository, commit).values() for side in change}
    return "it only moves a submodule" if modes == {SUBMODULE} else None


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
    return CommitFinding("follow-up-missing", "warning", message)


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
