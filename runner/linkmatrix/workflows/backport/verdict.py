"""Whether a change is safe to merge. The page, the JSON and the exit status take it from here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from linkmatrix.compare.runs import Comparison
from linkmatrix.report.json import as_data
from linkmatrix.text import counted
from linkmatrix.workflows.backport.commit_rules import AuditedCommit
from linkmatrix.workflows.project import SourceUse

Verdict = Literal["unsafe", "not-validated", "review", "audited", "safe"]
EXIT_STATUS: Mapping[Verdict, int] = {
    "unsafe": 1,
    "not-validated": 3,
    "review": 4,
    "audited": 0,
    "safe": 0,
}


@dataclass(frozen=True, slots=True)
class Evidence:
    """All that is known of a change. With no comparison, only its commits were audited."""

    comparison: Comparison | None
    commits: tuple[AuditedCommit, ...] = ()
    subjects: tuple[str, ...] = ()  # jobs, of which some validated cell must have run one
    sources: tuple[SourceUse, ...] = ()
    cautions: tuple[str, ...] = ()  # each calls for a review
    notes: tuple[str, ...] = ()
    context: Mapping[str, str] = field(default_factory=dict)


def judge(evidence: Evidence) -> tuple[Verdict, list[str]]:
    """The verdict, and every reason against the change, the gravest first."""
    found = evidence.comparison or Comparison()
    severities = [finding.severity for commit in evidence.commits for finding in commit.findings]
    faults = _counts(
        (len(found.regressions), "regression", ""),
        (sum(metric.verdict == "worse" for metric in found.metrics), "worse measurement", ""),
        (severities.count("error"), "commit error", ""),
    )
    gaps = _counts((len(found.errors), "infrastructure error", ""))
    unvalidated = len(found.not_validated)
    ran = {name for cell in found.validated for name in cell.jobs}
    if evidence.comparison and not found.validated:
        gaps.append("no cell was validated")
        unvalidated = 0
    elif evidence.subjects and ran.isdisjoint(evidence.subjects):
        gaps.append(f"no cell with {' or '.join(evidence.subjects)} was validated")
    unmatched = [c for c in found.still_failing if c.base not in ("failed", "error", "known")]
    doubts = _counts(
        (unvalidated, "cell", " not validated"),
        (len(found.missing), "result", " of base missing or skipped on head"),
        (len(found.doubtful), "doubtful result", ""),
        (len(unmatched), "failure", " that base did not get far enough to show"),
        (len({c.file for c in found.abi if c.concerns and not c.regression}), "library change", ""),
        (severities.count("warning"), "commit warning", ""),
    )
    doubts += evidence.cautions
    reasons = [*faults, *gaps, *doubts]
    if faults:
        return "unsafe", reasons
    if gaps:
        return "not-validated", reasons
    if doubts:
        return "review", reasons
    return "safe" if evidence.comparison else "audited", reasons


def exit_status(evidence: Evidence, *, allow_review: bool = False) -> int:
    verdict, _ = judge(evidence)
    if verdict == "review" and allow_review:
        return 0
    return EXIT_STATUS[verdict]


def document(evidence: Evidence) -> dict[str, Any]:
    """The output of `--json`."""
    verdict, reasons = judge(evidence)
    compared = as_data(evidence.comparison or Comparison())
    for key in ("regressions", "fixes", "still_failing", "missing", "doubtful"):
        for change in compared[key]:
            del change["symptoms"]
    return {
        "verdict": verdict,
        "reasons": reasons,
        "commits": as_data(evidence.commits),
        "sources": as_data(evidence.sources),
        **compared,
        "notes": list(evidence.notes),
        "context": dict(evidence.context),
    }


def _counts(*tallies: tuple[int, str, str]) -> list[str]:
    return [counted(number, noun) + rest for number, noun, rest in tallies if number]
