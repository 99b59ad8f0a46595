"""Validates a branch: audits its commits, runs both sides and compares them."""

import shlex
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from linkmatrix import git
from linkmatrix.compare.inconclusive import worth_more_samples
from linkmatrix.compare.runs import compare
from linkmatrix.compare.versions import library_versions
from linkmatrix.git import Commit
from linkmatrix.plan.model import Plan
from linkmatrix.reach.diff import Diff, diff_between
from linkmatrix.sources import identity
from linkmatrix.sources.export import Repository
from linkmatrix.sources.merge import Conflict
from linkmatrix.store.store import Store
from linkmatrix.text import counted, first_few, visible
from linkmatrix.workflows.backport.branch import Branch, as_merged, touched
from linkmatrix.workflows.backport.commit_rules import Audit
from linkmatrix.workflows.backport.on_change import taking_part
from linkmatrix.workflows.backport.prerequisites import with_prerequisites
from linkmatrix.workflows.backport.publish import publish
from linkmatrix.workflows.backport.tracing import Tracing
from linkmatrix.workflows.backport.untried import untried
from linkmatrix.workflows.backport.verdict import Evidence, judge
from linkmatrix.workflows.backport.warnings import compare_warnings
from linkmatrix.workflows.project import (
    Project,
    fixed_inputs,
    open_project,
    plan_at,
    reader_ids,
    sources_used,
    subjects,
    testing,
)
from linkmatrix.workflows.run import Runner

MOST_NAMED = 10  # of the files that conflict


def audit_branch(
    branch: Branch,
    skipped: Collection[str],
    description: Callable[[Commit], str],
    say: Callable[[str], None],
    beside: Sequence[str] = (),
) -> Evidence:
    """`beside` are the heads of branches that are merged with it."""
    ends = (branch.base, branch.head, *beside)
    audit = Audit(branch.repository, ends, branch.upstream, skipped, say)
    commits = audit.of(git.commits(branch.repository, f"{branch.base}..{branch.head}"), description)
    notes = []
    if skipped:
        notes.append(f"Rules switched off: {', '.join(sorted(set(skipped)))}.")
    if branch.upstream is None and any(commit.upstream for commit in commits):
        notes.append("With no --upstream, the named commits need only exist in the repository.")
    context = {"base": branch.base, "head": branch.head}
    if branch.upstream:
        context["upstream"] = branch.upstream
    return Evidence(None, commits, notes=tuple(notes), context=context)


@dataclass(frozen=True, slots=True)
class Builder:
    """Runs the matrix on both sides of a branch."""

    plan: Plan
    builds: Collection[str]  # the jobs that --build names
    runner: Runner
    say: Callable[[str], None]

    def validate(self, branch: Branch, audited: Evidence) -> Evidence:
        """What the audit found, and what the runs add. The page is left in a report folder."""
        with ExitStack() as stack:
            try:
                branch = stack.enter_context(as_merged(branch, self.runner.store))
            except Conflict as conflict:
                evidence = _conflicting(audited, conflict)
            else:
                evidence = _run_both(branch, audited, self._project(branch), self.runner, self.say)
        if evidence.comparison is None:
            self.say(f"The page: {self.report_unbuilt(evidence) / 'backport.md'}")
        return evidence

    def report_unbuilt(self, evidence: Evidence) -> Path:
        """Writes the reports of a run with no job, whose errors are the verdict's reasons."""
        state = self.runner.new_state(replace(self.plan, cells=(), jobs=()))
        state.required = ()
        state.errors += judge(evidence)[1]
        run, folder = state.publish(False, None)
        publish(evidence, run, folder)
        return folder

    def _project(self, branch: Branch) -> Project:
        tested, store = branch.tested, self.runner.store
        ends = (tested.base, tested.head)
        project = open_project(branch.clone, self.plan, ends, self.builds, store, tested.repository)
        return replace(project, fetched=branch.repository)


def _conflicting(audited: Evidence, conflict: Conflict) -> Evidence:
    """What the audit found, of a branch that cannot be merged."""
    paths = [visible(path) for path in conflict.paths]
    gap = f"head conflicts with base in {first_few(paths, MOST_NAMED)}: rebase it"
    context = {**audited.context, "conflicts": shlex.join(paths)}
    return replace(audited, gaps=(*audited.gaps, gap), context=context)


def _run_both(
    branch: Branch, audited: Evidence, project: Project, runner: Runner, say: Callable[[str], None]
) -> Evidence:
    project, left_out = taking_part(project, branch)
    audited = _with_merge(replace(audited, notes=(*left_out, *audited.notes)), branch)
    plans = plan_at(project, branch.tested.base), plan_at(project, branch.tested.head_ref)
    if not plans[1].cells:
        gap = "on_change leaves no job that reads the repository"
        return replace(audited, gaps=(*audited.gaps, gap))
    tracing = Tracing(_diff(branch, runner.store), plans[1], reader_ids(project), runner, say)
    sides = runner.run_pair(*plans, worth_more_samples, tracing, say)
    (base, base_folder), (head, head_folder) = sides
    if head.interrupted:
        raise KeyboardInterrupt
    reports = {"base_report": str(base_folder), "head_report": str(head_folder)}
    cautions = [*audited.cautions, *untried(base, head, testing(project))]
    cautions += _untested_changes(branch, fixed_inputs(project))
    cautions += tracing.cautions()
    reach = tracing.reach()
    evidence = replace(
        audited,
        comparison=compare(base, head, one_matrix=True),
        reach=reach,
        warnings=compare_warnings(base, base_folder, head, head_folder, reach.diff),
        subjects=subjects(project),
        sources=sources_used(project),
        cautions=tuple(cautions),
        notes=(*audited.notes, *head.notes),
        context={**audited.context, **head.context, **reports},
    )
    if audited.release:
        release = replace(audited.release, versions=library_versions(base, head))
        evidence = replace(evidence, release=release)
    evidence = with_prerequisites(evidence, branch, head_folder)
    say(f"The page: {publish(evidence, head, head_folder)}")
    return evidence


def _diff(branch: Branch, store: Store) -> Diff:
    repository = Repository(branch.repository, borrower=branch.tested.repository)
    return diff_between(repository, branch.tested.base, branch.tested.head, store)


def _with_merge(evidence: Evidence, branch: Branch) -> Evidence:
    if branch.tested.head == branch.tested.head_ref:  # no merge was made
        return evidence
    context = {**evidence.context, "merge": branch.tested.head}
    if branch.earlier_heads:
        return replace(evidence, context=context)
    behind = counted(git.count(branch.repository, f"{branch.head}..{branch.base}"), "commit")
    note = f"Head lacks {behind} of base, so its merge into base was tested in its place."
    return replace(evidence, notes=(note, *evidence.notes), context=context)


def _untested_changes(branch: Branch, read_from_disk: Iterable[Path]) -> Iterator[str]:
    """What neither run can have seen."""
    changed = list(map(Path, touched(branch)))
    for path in read_from_disk:
        inside = _path_in(branch.clone, path)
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
