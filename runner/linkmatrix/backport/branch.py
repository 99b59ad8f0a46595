"""The branch to be merged, and what its commits alone say of it."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from linkmatrix.backport import history
from linkmatrix.backport.audit import audit
from linkmatrix.backport.verdict import Evidence
from linkmatrix.errors import InputError
from linkmatrix.report.verdict import counted
from linkmatrix.sources import git, identity


@dataclass(frozen=True, slots=True)
class Branch:
    """Full hashes, so that a ref that moves during the run changes nothing."""

    repository: Path
    base: str
    head: str
    upstream: str | None
    start: str  # where head left base, so that what base gained since is not held against head


def find_branch(path: Path, base: str, head: str, upstream: str | None) -> Branch:
    repository = history.open_repository(path)
    base_commit, head_commit = git.commit_of(repository, base), git.commit_of(repository, head)
    upstream_commit = None if upstream is None else git.commit_of(repository, upstream)
    start = history.parting(repository, base_commit, head_commit)
    if start == head_commit:
        raise InputError(f"'{head}' has no commit that '{base}' lacks: there is nothing to merge")
    return Branch(repository, base_commit, head_commit, upstream_commit, start)


def audit_branch(branch: Branch, skipped: Collection[str]) -> Evidence:
    commits = audit(branch.repository, branch.base, branch.head, branch.upstream, skipped)
    notes = [f"Rules switched off: {', '.join(sorted(set(skipped)))}."] if skipped else []
    if branch.upstream is None and any(commit.upstream for commit in commits):
        notes.append("With no --upstream, the named commits need only exist in the repository.")
    context = {"base": branch.base, "head": branch.head}
    context |= {"upstream": branch.upstream} if branch.upstream else {}
    return Evidence(None, commits, notes=tuple(notes), context=context)


def cautions(branch: Branch, fixed_inputs: Iterable[Path]) -> Iterator[str]:
    """What the runs cannot have tested. Both read the fixed inputs from the disk."""
    if behind := history.count(branch.repository, f"{branch.head}..{branch.base}"):
        yield (
            f"head lacks {counted(behind, 'commit')} of base, so it was compared with "
            f"{branch.start[:12]}, where they part, and their merge was not tested"
        )
    changed = history.changes_between(branch.repository, branch.start, branch.head)
    for path in fixed_inputs:
        folder = path if path.is_dir() else path.parent
        if place := identity.place_in(branch.repository, folder):
            inside = Path(place.subdir or "", path.relative_to(folder))
        elif path.is_relative_to(branch.repository):
            inside = path.relative_to(branch.repository)
        else:
            continue
        if any(
            Path(name).is_relative_to(inside) or Path(name) in inside.parents for name in changed
        ):
            yield f"the branch changes '{inside}', which both sides read from the work tree"
