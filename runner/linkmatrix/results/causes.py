"""Why a job failed. Each cause stands alone, so that each can be excused or compared alone."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from linkmatrix.results.log import lines
from linkmatrix.results.model import RULE_CLASSNAME, Case, Cause, CauseKind, Finding
from linkmatrix.text import shorten

# From here on a status is not a script's own verdict: timeout(1) gives 124, the shell 126 and 127
# for a program that it cannot start, and 128 and more for one that a signal killed.
FIRST_ABNORMAL_STATUS = 124
_MESSAGE_LENGTH = 300

_SIGNAL = (
    "Segmentation fault|Aborted|Bus error|Illegal instruction|Floating point exception|Killed"
    "|Trace/breakpoint trap"
)
_MAKE = r"g?make(?:\[\d+\])?: \*\*\* \[.*\] "
_CRASH = re.compile(
    rf"^(?:{_MAKE}|\S+: line \d+: +\d+ )?({_SIGNAL})(?: \(core dumped\)|$|  )"
    rf"|^{_MAKE}(Error 1(?:2[4-9]|[3-5]\d))$"
    rf"|exited on signal \d+ \(({_SIGNAL})\)"
    r"|ERROR: (\w+Sanitizer)"
)
# Of a known failure in a report that does not say how the script ended.
UNKNOWN_ENDING = Cause(CauseKind.EXIT_STATUS, "unknown", "a known failure")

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
    kind = CauseKind.CRASH if status >= FIRST_ABNORMAL_STATUS else CauseKind.EXIT_STATUS
    return Cause(kind, str(status), f"exit status {status}")


def of_crashes(log: Path, cases: Iterable[Case]) -> list[Cause]:
    """Those that no failed case reports. make and mpirun hide a crash in their own status."""
    reported = "\n".join(f"{case.message}\n{case.detail}" for case in cases if case.is_red)
    found = (match[match.lastindex or 0] for line in lines(log) if (match := _CRASH.search(line)))
    return [
        Cause(CauseKind.CRASH, words, f"its log tells of a crash: {words}")
        for words in dict.fromkeys(found)
        if words not in reported
    ]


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
