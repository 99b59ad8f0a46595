"""Why a job failed. Each cause stands alone, so that each can be excused or compared alone."""

from collections import Counter
from collections.abc import Iterable, Sequence

from linkmatrix.results.log import shorten
from linkmatrix.results.model import RULE_CLASSNAME, Case, Cause, CauseKind, Finding

# From here on a status is not a script's own verdict: timeout(1) gives 124, the shell 126 and 127
# for a program that it cannot start, and 128 and more for one that a signal killed.
FIRST_ABNORMAL_STATUS = 124
_MESSAGE_LENGTH = 300

ABNORMAL_ENDINGS = (CauseKind.CRASH, CauseKind.TIMEOUT, CauseKind.OUT_OF_MEMORY)
ENDINGS = (CauseKind.EXIT_STATUS, *ABNORMAL_ENDINGS)


def cases_by_name(cases: Iterable[Case]) -> dict[str, Case]:
    """A number tells apart the cases of one name."""
    seen = Counter[str]()
    named = {}
    for case in cases:
        name = f"{case.classname}.{case.name}" if case.classname else case.name
        seen[name] += 1
        if seen[name] > 1:
            name = f"{name} ({seen[name]})"
        named[name] = case
    return named


def of_exit_status(status: int) -> Cause:
    message = f"exit status {status}"
    if status >= FIRST_ABNORMAL_STATUS:
        return Cause(CauseKind.CRASH, str(status), message)
    return Cause(CauseKind.EXIT_STATUS, "", message)


def of_cases(cases: Iterable[Case]) -> list[Cause]:
    return [
        Cause(CauseKind.CASE, name, shorten(f"{case.name}: {case.message}", _MESSAGE_LENGTH))
        for name, case in cases_by_name(cases).items()
        if case.is_red
    ]


def of_finding(finding: Finding) -> list[Cause]:
    """One for each of its symbols, if it has any."""
    if not finding.fails:
        return []
    place = f"{finding.rule}: {finding.file}"
    faults = finding.symbols or [finding.message]
    return [Cause(CauseKind.FINDING, place, f"{place}: {fault}") for fault in faults]


def of_check(findings: Iterable[Finding], cases: Iterable[Case]) -> list[Cause]:
    """A rule is a case too, but its findings tell more."""
    causes = [cause for finding in findings for cause in of_finding(finding)]
    return causes + of_cases(case for case in cases if case.classname != RULE_CLASSNAME)


def cut_short(causes: Sequence[Cause]) -> bool:
    """Whether the script failed for more than its cases, and so may not have reached its end."""
    kinds = {cause.kind for cause in causes}
    if not kinds.isdisjoint(ABNORMAL_ENDINGS):
        return True
    return CauseKind.EXIT_STATUS in kinds and CauseKind.CASE not in kinds


def as_reason(causes: Sequence[Cause], cases: Sequence[Case] = ()) -> str:
    """One line for people."""
    parts = []
    if red := sum(case.is_red for case in cases):
        parts.append(f"{red} of {len(cases)} test cases failed")
    out_of_bounds = [cause for cause in causes if cause.kind == CauseKind.METRIC_BOUND]
    for cause in causes:
        if cause.kind not in (CauseKind.CASE, CauseKind.METRIC_BOUND):
            parts.append(cause.message)
    parts += [cause.message for cause in out_of_bounds[:1]]
    return "; ".join(parts)
