"""Applies `known_failures` to a job's result. A job is known only if each of its causes is."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from linkmatrix.results.causes import cases_by_name, of_finding
from linkmatrix.results.log import lines
from linkmatrix.results.model import Cause, CauseKind, Finding, JobResult, Status
from linkmatrix.spec.model import KnownFailure
from linkmatrix.text import shorten

ByCell = Sequence[Sequence[KnownFailure]]  # the entries of each cell that shares a job

# Only the log can say why a script ended so. Any log may end in a hang, or run out of memory.
_EXPLAINED_BY_THE_LOG = (CauseKind.EXIT_STATUS, CauseKind.CRASH)


def refuse_pass(result: JobResult, by_cell: ByCell) -> JobResult:
    strict = [entry for cell in by_cell for entry in cell if entry.strict]
    if result.status != Status.PASSED or not strict:
        return result
    reason = f"passed, but known_failures expects it to fail ({strict[0].reason})"
    cause = Cause(CauseKind.UNEXPECTED_PASS, "", f"{reason}; remove that entry")
    return replace(result, status=Status.FAILED, reason=cause.message, causes=(cause,))


def excuse(result: JobResult, by_cell: ByCell, log: Path, start: int = 0) -> JobResult:
    """Each cell must have an entry for each cause. The job's part of the log begins at `start`."""
    entries = list(dict.fromkeys(entry for cell in by_cell for entry in cell))
    if result.status != Status.FAILED or not entries:
        return result
    matching = _matching_entries(result, entries, log, start)
    causes = []
    for cause in result.causes:
        found = matching[cause]
        if all(set(cell).intersection(found) for cell in by_cell):
            cause = replace(cause, known=found[0].reason)
        causes.append(cause)
    new = [cause for cause in causes if cause.known is None]
    if causes and not new:
        reason = "; ".join(dict.fromkeys(cause.known for cause in causes if cause.known))
        return replace(result, status=Status.KNOWN, reason=reason, causes=tuple(causes))
    if uncovered := [cause for cause in new if not matching[cause]]:
        why = f"no known failure covers {shorten(uncovered[0].message.splitlines()[0], 200)}"
    else:
        why = "known_failures covers only some of the cells that share this job"
    return replace(result, reason=f"{result.reason}; {why}", causes=tuple(causes))


def _matching_entries(
    result: JobResult, entries: Sequence[KnownFailure], log: Path, start: int
) -> dict[Cause, list[KnownFailure]]:
    cases = cases_by_name(result.cases)
    matching = {}
    for cause in result.causes:
        if cause.kind == CauseKind.CASE:
            case = cases[cause.subject]
            text = f"{case.name}: {case.message}\n{case.detail}"
            matching[cause] = [entry for entry in entries if entry.match in text]
    for finding in result.findings:
        for cause in of_finding(finding):
            matching[cause] = [entry for entry in entries if entry.match in cause.message]
        for entry in entries:
            for cause in _covered(finding, entry):
                matching[cause].append(entry)

    # An entry that is about a case explains nothing else, though the log repeats what cases say.
    spent = [entry for entry in entries if any(entry in found for found in matching.values())]
    unspent = [entry for entry in entries if entry not in spent]
    for cause in result.causes:
        if cause in matching:
            continue
        if cause.kind == CauseKind.EXIT_STATUS and any(case.is_red for case in result.cases):
            matching[cause] = spent  # a suite with a failed case exits so
        else:
            matching[cause] = [entry for entry in unspent if _describes(entry, cause, log, start)]
    return matching


def _covered(finding: Finding, entry: KnownFailure) -> list[Cause]:
    """Words from a finding's message that name some of its symbols cover no other."""
    if entry.match not in f"{finding.rule}: {finding.file}: {finding.message}":
        return []
    named = [name for name in finding.symbols if name in entry.match or entry.match in name]
    return of_finding(replace(finding, symbols=tuple(named) or finding.symbols))


def _describes(entry: KnownFailure, cause: Cause, log: Path, start: int) -> bool:
    # "exit status 1" does not describe exit status 139.
    in_message = re.search(re.escape(entry.match) + r"(?!(?<=\d)\d)", cause.message)
    # Nor does the mere name of a metric or a file say what is wrong with it.
    if in_message and entry.match not in cause.subject:
        return True
    if cause.kind not in _EXPLAINED_BY_THE_LOG:
        return False
    return any(entry.match.strip() in line for line in lines(log, start))
