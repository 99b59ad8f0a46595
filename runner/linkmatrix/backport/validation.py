"""Runs both sides of a branch and compares them."""

from collections.abc import Callable
from dataclasses import replace

from linkmatrix.backport.branch import Branch, cautions
from linkmatrix.backport.comparison import compare
from linkmatrix.backport.doubts import worth_more_samples
from linkmatrix.backport.page import page
from linkmatrix.backport.sides import (
    Project,
    fixed_inputs,
    plan_at,
    sources_used,
    subjects,
    testing,
)
from linkmatrix.backport.untried import untried
from linkmatrix.backport.verdict import Evidence
from linkmatrix.execute.runner import Runner
from linkmatrix.report.folders import write_whole


def validate(
    branch: Branch, audited: Evidence, project: Project, runner: Runner, say: Callable[[str], None]
) -> Evidence:
    """What the audit found, and what the runs add. The page is left in head's report folder."""
    plans = plan_at(project, branch.start), plan_at(project, branch.head)
    (base, base_folder), (head, head_folder) = runner.run_pair(*plans, worth_more_samples, say)
    if head.interrupted:
        raise KeyboardInterrupt
    reports = {"base_report": str(base_folder), "head_report": str(head_folder)}
    evidence = replace(
        audited,
        comparison=compare(base, head, one_matrix=True),
        subjects=subjects(project),
        sources=sources_used(project),
        cautions=(*untried(base, head, testing(project)), *cautions(branch, fixed_inputs(project))),
        notes=(*audited.notes, *head.notes),
        context={**audited.context, **head.context, **reports},
    )
    write_whole(head_folder / "backport.md", page(evidence))
    say(f"The page: {head_folder / 'backport.md'}")
    return evidence
