"""The rules that each commit of a backport must keep."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

from linkmatrix import git
from linkmatrix.git import SUBMODULE, Commit
from linkmatrix.results.model import Severity
from linkmatrix.workflows.backport import patch_diff

RULES = ("no-signoff", "bad-email", "no-cherry-pick-line", "upstream-missing", "patch-differs")

_SIGN_OFF = re.compile(r"^[ \t]*Signed-off-by:[ \t]*\S.*<[^<>\s]+@[^<>\s]+>", re.I | re.M)
_PICKED = re.compile(r"\(cherry picked from commit\s+([0-9a-f]{7,64})\)", re.I)
_MACHINE_ADDRESS = re.compile(r"^root@|[@.](localhost|localdomain|\(none\))(\.|$)|^[^@]*$", re.I)
_NOT_A_PICK = "bot:notacherrypick"


@dataclass(frozen=True, slots=True)
class CommitFinding:
    rule: str
    severity: Severity
    message: str
    difference: str = ""


@dataclass(frozen=True, slots=True)
class AuditedCommit:
    sha: str
    subject: str
    upstream: tuple[str, ...]  # the commits that it names, as it writes them
    exemption: str | None  # why it need name none
    findings: tuple[CommitFinding, ...]


def audit(
    repository: Path, base: str, head: str, upstream: str | None, skipped: Collection[str] = ()
) -> tuple[AuditedCommit, ...]:
    """Each commit that head has and base lacks, oldest first. The three are full hashes."""
    audited = []
    for commit in git.commits(repository, f"{base}..{head}"):
        named = tuple(dict.fromkeys(name.lower() for name in _PICKED.findall(commit.message)))
        exemption = None if named else _exemption(repository, commit)
        findings = [*_authorship(commit), *_provenance(repository, commit, named, upstream)]
        if not named and not exemption:
            message = "it has no '(cherry picked from commit …)' line: use `git cherry-pick -x`"
            findings.append(CommitFinding("no-cherry-pick-line", "error", message))
        kept = tuple(finding for finding in findings if finding.rule not in skipped)
        audited.append(AuditedCommit(commit.sha, commit.subject, named, exemption, kept))
    return tuple(audited)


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


def _exemption(repository: Path, commit: Commit) -> str | None:
    if _NOT_A_PICK in commit.message.lower():
        return f"it says {_NOT_A_PICK}"
    if git.is_merge_that_adds_nothing(repository, commit):
        dropped = patch_diff.drops_a_change(repository, commit)
        return None if dropped else "it is a merge with no change of its own"
    modes = {side.mode for change in git.changes(repository, commit).values() for side in change}
    return "it only moves a submodule" if modes == {SUBMODULE} else None


def _provenance(
    repository: Path, commit: Commit, named: tuple[str, ...], upstream: str | None
) -> Iterator[CommitFinding]:
    found = {name: git.find_commit(repository, name) for name in named}
    for name, sha in found.items():
        if sha is None:
            message = f"{name} is not in the repository: fetch upstream, or correct the line"
            yield CommitFinding("upstream-missing", "error", message)
        elif upstream and not git.is_ancestor(repository, sha, upstream):
            message = f"{name} is not on the upstream branch: merge it there first"
            yield CommitFinding("upstream-missing", "error", message)
    shas = dict.fromkeys(sha for sha in found.values() if sha)
    if named and all(found.values()):
        originals = [git.commit(repository, sha) for sha in shas]
        if difference := patch_diff.difference(repository, commit, originals):
            message = f"its patch is not that of {', '.join(sha[:12] for sha in shas)}"
            yield CommitFinding("patch-differs", "warning", message, difference)
