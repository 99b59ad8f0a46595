"""Whether a change is safe to merge. The page, the JSON and the exit status take it from here."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, field
from typing import Any, Literal

from linkmatrix.compare.runs import Comparison
from linkmatrix.reach.model import Reach
from linkmatrix.report.json import as_data
from linkmatrix.results.model import Severity
from linkmatrix.text import counted
from linkmatrix.workflows.backport.abi_items import abi_doubts
from linkmatrix.workflows.backport.commit_rules import AuditedCommit, CommitFinding
from linkmatrix.workflows.backport.fate import reach_document, reach_doubts, reach_gaps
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
    gaps: tuple[str, ...] = ()  # each leaves the change not validated
    cautions: tuple[str, ...] = ()  # each calls for a review
    reach: Reach | None = None  # None where no diff is known, or nothing was built
    notes: tuple[str, ...] = ()
    context: Mapping[str, str] = field(default_factory=dict)


def judge(evidence: Evidence) -> tuple[Verdict, list[str]]:
    """The verdict, and every reason against the change, the gravest first."""
    faults, gaps, doubts = _faults(evidence), _gaps(evidence), _doubts(evidence)
    reasons = [*faults, *gaps, *doubts]
    if faults:
        return "unsafe", reasons
    if gaps:
        return "not-validated", reasons
    if doubts:
        return "review", reasons
    return "safe" if evidence.comparison else "audited", reasons


def _faults(evidence: Evidence) -> list[str]:
    found = evidence.comparison or Comparison()
    return [
        *_count(found.regressions, "regression"),
        *_count([each for each in found.metrics if each.verdict == "worse"], "worse measurement"),
        *_count(_commit_findings(evidence, "error"), "commit error"),
    ]


def _gaps(evidence: Evidence) -> list[str]:
    found = evidence.comparison
    gaps = list(evidence.gaps)
    if found is None:
        return gaps
    gaps += _count(found.errors, "infrastructure error")
    ran = {name for cell in found.validated for name in cell.jobs}
    if not found.validated:
        gaps.append("no cell was validated")
    elif evidence.subjects and ran.isdisjoint(evidence.subjects):
        gaps.append(f"no cell with {' or '.join(evidence.subjects)} was validated")
    return gaps + reach_gaps(evidence.reach or Reach())


def _doubts(evidence: Evidence) -> list[str]:
    found = evidence.comparison or Comparison()
    unmatched = [c for c in found.still_failing if c.base not in ("failed", "error", "known")]
    return [
        *reach_doubts(evidence.reach or Reach()),
        *_count(found.not_validated if found.validated else (), "cell", " not validated"),
        *_count(found.missing, "result", " of base missing or skipped on head"),
        *_count(found.doubtful, "doubtful result"),
        *_count(unmatched, "failure", " that base did not get far enough to show"),
        *abi_doubts(found),
        *_count(_commit_findings(evidence, "warning"), "commit warning"),
        *evidence.cautions,
    ]


def _commit_findings(evidence: Evidence, severity: Severity) -> list[CommitFinding]:
    findings = (finding for commit in evidence.commits for finding in commit.findings)
    return [finding for finding in findings if finding.severity == severity]


def _count(things: Sized, noun: str, rest: str = "") -> list[str]:
    """One reason, or none where there is nothing to count."""
    return [counted(len(things), noun) + rest] if len(things) else []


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
        **reach_document(evidence.reach or Reach()),
        "notes": list(evidence.notes),
        "context": dict(evidence.context),
    }
