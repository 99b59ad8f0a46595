"""Whether a change is safe to merge. The page, the JSON and the exit status take it from here."""

from collections.abc import Mapping, Sized
from dataclasses import dataclass, field
from typing import Any, Literal

from linkmatrix.compare.jobs import Change
from linkmatrix.compare.runs import Comparison
from linkmatrix.compare.versions import LibraryVersion
from linkmatrix.reach.model import Reach
from linkmatrix.report.json import as_data
from linkmatrix.results.model import Severity
from linkmatrix.text import counted
from linkmatrix.workflows.backport.abi_items import abi_doubts
from linkmatrix.workflows.backport.commit_rules import AuditedCommit, CommitFinding
from linkmatrix.workflows.backport.fate import reach_document, reach_doubts, reach_gaps
from linkmatrix.workflows.backport.warnings import Warnings
from linkmatrix.workflows.project import SourceUse

Verdict = Literal["unsafe", "not-validated", "review", "audited", "safe"]
# The gravest first.
EXIT_STATUS: Mapping[Verdict, int] = {
    "unsafe": 1,
    "not-validated": 3,
    "review": 4,
    "audited": 0,
    "safe": 0,
}

TITLES: Mapping[Verdict, str] = {
    "unsafe": "Not safe to merge",
    "not-validated": "Not validated",
    "review": "Needs a review",
    "audited": "The commits keep the rules",
    "safe": "Safe to merge",
}
_RELEASE_TITLES: Mapping[Verdict, str] = {
    "unsafe": "Not safe to release",
    "safe": "Safe to release",
}


@dataclass(frozen=True, slots=True)
class Release:
    """What is asked only of a release candidate."""

    earlier_picks: tuple[AuditedCommit, ...] = ()  # from before the tag, that lack a follow-up
    versions: tuple[LibraryVersion, ...] = ()


@dataclass(frozen=True, slots=True)
class Evidence:
    """All that is known of a change. With no comparison, only its commits were audited."""

    comparison: Comparison | None
    commits: tuple[AuditedCommit, ...] = ()
    subjects: tuple[str, ...] = ()  # jobs, of which some validated cell must have run one
    sources: tuple[SourceUse, ...] = ()
    faults: tuple[str, ...] = ()  # each makes the change unsafe
    gaps: tuple[str, ...] = ()  # each leaves the change not validated
    cautions: tuple[str, ...] = ()  # each calls for a review
    reach: Reach | None = None  # None where no diff is known, or nothing was built
    warnings: Warnings = field(default_factory=Warnings)
    release: Release | None = None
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


def title(evidence: Evidence) -> str:
    verdict, _ = judge(evidence)
    words = TITLES[verdict]
    if evidence.release:
        words = _RELEASE_TITLES.get(verdict, words)
    if verdict == "safe" and evidence.comparison and evidence.comparison.not_run:
        return f"{words}, as far as it was tested"
    return words


def _faults(evidence: Evidence) -> list[str]:
    found = evidence.comparison or Comparison()
    versions = (evidence.release or Release()).versions
    return [
        *evidence.faults,
        *_count(found.regressions, "regression"),
        *_count([each for each in versions if each.is_wrong], "wrong library version"),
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
    unmatched = [change for change in found.still_failing if is_unmatched(change)]
    release = evidence.release or Release()
    return [
        *reach_doubts(evidence.reach or Reach()),
        *_warning_doubts(evidence.warnings),
        *_count(found.not_validated if found.validated else (), "cell", " not validated"),
        *_count(found.missing, "result", " of base missing or skipped on head"),
        *_count(found.doubtful, "doubtful result"),
        *_count(unmatched, "failure", " that base did not get far enough to show"),
        *abi_doubts(found),
        *_count(
            [each for each in release.versions if each.is_doubtful], "doubtful library version"
        ),
        *_count(_commit_findings(evidence, "warning"), "commit warning"),
        *_count(release.earlier_picks, "earlier pick", " with a follow-up missing"),
        *evidence.cautions,
    ]


def is_unmatched(failure: Change) -> bool:
    """Whether base did not get far enough to show it."""
    return failure.base not in ("failed", "error", "known")


def _warning_doubts(warnings: Warnings) -> list[str]:
    unread = {each.job for each in warnings.uncompared if each.is_a_doubt}
    return [
        *_count(warnings.new, "new compiler warning"),
        *_count(unread, "build", " whose warnings could not be compared"),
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
        "warnings": as_data(evidence.warnings.new),
        "warnings_uncompared": as_data(evidence.warnings.uncompared),
        "release": as_data(evidence.release),
        "notes": list(evidence.notes),
        "context": dict(evidence.context),
    }
