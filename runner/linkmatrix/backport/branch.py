"""The branch to be merged, and what its commits alone say of it."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.backport import history
from linkmatrix.backport.audit import audit
from linkmatrix.backport.verdict import Evidence
from linkmatrix.errors import InputError
from linkmatrix.report.verdict import counted
from linkmatrix.sources import git


@dataclass(frozen=True, slots=True)
class Branch:
    """Full hashes, so that a ref that moves during the run changes nothing."""

    repository: Path
    base: str
    head: str
    upstream: str | None


def find_branch(path: Path, base: str, head: str, upstream: str | None) -> Branch:
    repository = history.open_repository(path)
    branch = Branch(
        repository,
        git.commit_of(repository, base),
        git.commit_of(repository, head),
        None if upstream is None else git.commit_of(repository, upstream),
    )
    if history.is_ancestor(repository, branch.head, branch.base):
        raise InputError(f"'{head}' has no commit that '{base}' lacks: there is nothing to merge")
    if history.merge_base(repository, branch.base, branch.head) is None:
        raise InputError(f"'{base}' and '{head}' have no history in common")
    return branch


def audit_branch(branch: Branch, skipped: Collection[str]) -> Evidence:
    commits = audit(branch.repository, branch.base, branch.head, branch.upstream, skipped)
    notes = [f"Rules switched off: {', '.join(sorted(set(skipped)))}."] if skipped else []
    if branch.upstream is None and any(commit.upstream for commit in commits):
        notes.append("With no --upstream, the named commits need only exist in the repository.")
    context = {"base": branch.base, "head": branch.head}
    context |= {"upstream": branch.upstream} if branch.upstream else {}
    return Evidence(None, commits, notes=tuple(notes), context=context)


def cautions(branch: Branch) -> tuple[str, ...]:
    if behind := history.count(branch.repository, f"{branch.head}..{branch.base}"):
        return (f"head lacks {counted(behind, 'commit')} of base, so their merge was not tested",)
    return ()
