"""Validates a branch: finds its ends, audits its commits, runs both sides and compares them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix import git
from linkmatrix.compare.inconclusive import worth_more_samples
from linkmatrix.compare.runs import compare
from linkmatrix.errors import InputError
from linkmatrix.report.files import write_whole
from linkmatrix.sources import identity
from linkmatrix.text import counted
from linkmatrix.workflows.backport.commit_rules import audit
from linkmatrix.workflows.backport.markdown import page
from linkmatrix.workflows.backport.untried import untried
from linkmatrix.workflows.backport.verdict import Evidence
from linkmatrix.workflows.project import (
    Project,
    fixed_inputs,
    plan_at,
    sources_used,
    subjects,
    testing,
)
from linkmatrix.workflows.run import Runner


@dataclass(frozen=True, slots=True)
class Branch:
    """Full hashes, so that a ref that moves during the run changes nothing."""

    repository: Path
    base: str
    head: str
    upstream: str | None
    start: str  # where head left base, so that what base gained since is not held against head


def find_branch(path: Path, base: str, head: str, upstream: str | None) -> Branch:
    repository = git.open_repository(path)
    base_commit, head_commit = git.commit_of(repository, base), git.commit_of(repository, head)
    upstream_commit = None if upstream is None else git.commit_of(repository, upstream)
    start = git.parting(repository, base_commit, head_commit)
    if start == head_commit:
        raise InputError(f"'{head}' has no commit that '{base}' lacks: there is nothing to merge")
    return Branch(repository, base_commit, head_commit, upstream_commit, start)


def audit_branch(branch: Branch, skipped: Collection[str], description: str = "") -> Evidence:
    ends = (branch.base, branch.head, branch.upstream)
    commits = audit(branch.repository, *ends, skipped, description)
    notes = []
    if skipped:
        notes.append(f"Rules switched off: {', '.join(sorted(set(skipped)))}.")
    if branch.upstream is None and any(commit.upstream for commit in commits):
        notes.append("With no --upstream, the named commits need only exist in the repository.")
    context = {"base": branch.base, "head": branch.head}
    if branch.upstream:
        context["upstream"] = branch.upstream
    return Evidence(None, commits, notes=tuple(notes), context=context)


def validate(
    branch: Branch, audited: Evidence, project: Project, runner: Runner, say: Callable[[str], None]
) -> Evidence:
    """What the audit found, and what the runs add. The page is left in head's report folder."""
    plans = plan_at(project, branch.start), plan_at(project, branch.head)
    (base, base_folder), (head, head_folder) = runner.run_pair(*plans, worth_more_samples, say)
    if head.interrupted:
        raise KeyboardInterrupt
    reports = {"base_report": str(base_folder), "head_report": str(head_folder)}
    cautions = list(untried(base, head, testing(project)))
    cautions += _untested_changes(branch, fixed_inputs(project))
    evidence = replace(
        audited,
        comparison=compare(base, head, one_matrix=True),
        subjects=subjects(project),
        sources=sources_used(project),
        cautions=tuple(cautions),
        notes=(*audited.notes, *head.notes),
        context={**audited.context, **head.context, **reports},
    )
    write_whole(head_folder / "backport.md", page(evidence))
    say(f"The page: {head_folder / 'backport.md'}")
    return evidence


def _untested_changes(branch: Branch, read_from_disk: Iterable[Path]) -> Iterator[str]:
    """What neither run can have seen."""
    if behind := git.count(branch.repository, f"{branch.head}..{branch.base}"):
        yield (
            f"head lacks {counted(behind, 'commit')} of base, so it was compared with "
            f"{branch.start[:12]}, where they part, and their merge was not tested"
        )
    changed = list(map(Path, git.changes_between(branch.repository, branch.start, branch.head)))
    for path in read_from_disk:
        inside = _path_in(branch.repository, path)
        # A changed submodule is a path above those of its files.
        if inside and any(c.is_relative_to(inside) or c in inside.parents for c in changed):
            yield f"the branch changes '{inside}', which both sides read from the work tree"


def _path_in(repository: Path, path: Path) -> Path | None:
    folder = path if path.is_dir() else path.parent
    if place := identity.place_in(repository, folder):
        return Path(place.subdir or "", path.relative_to(folder))
    if path.is_relative_to(repository):
        return path.relative_to(repository)
    return None
