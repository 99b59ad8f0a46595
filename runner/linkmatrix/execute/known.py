"""Applies `known_failures` to a job's result."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from linkmatrix.results.log import lines, shorten
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.model import KnownFailure

ByCell = Sequence[Sequence[KnownFailure]]  # the entries of each cell that shares a job


def refuse_pass(result: JobResult, by_cell: ByCell) -> JobResult:
    strict = [entry for cell in by_cell for entry in cell if entry.strict]
    if result.status != Status.PASSED or not strict:
        return result
    reason = f"passed, but known_failures expects it to fail ({strict[0].reason})"
    return replace(result, status=Status.FAILED, reason=f"{reason}; remove that entry")


def excuse(result: JobResult, by_cell: ByCell, log: Path, start: int = 0) -> JobResult:
    """Each cell must have an entry for the failure, whose part of the log begins at `start`."""
    entries = list(dict.fromkeys(entry for cell in by_cell for entry in cell))
    if result.status != Status.FAILED or not entries:
        return result
    faults = _faults(result)
    matching = [entry for entry in entries if any(entry.match in fault for fault in faults)]
    if matching:  # the entries name single findings or cases, so each of those needs one
        new = [f for f in faults for cell in by_cell if not any(e.match in f for e in cell)]
        if new and all(by_cell):
            first = shorten(new[0].splitlines()[0], 200)
            return replace(result, reason=f"{result.reason}; no known failure covers {first}")
    elif result.kind != "check":  # a check's log also names the rules that passed
        matching = [entry for entry in entries if _said(entry.match, result, log, start)]
    if all(any(entry in matching for entry in cell) for cell in by_cell):
        return replace(result, status=Status.KNOWN, reason=matching[0].reason)
    why = (
        "known_failures covers only some of the cells that share this job"
        if matching
        else f"not the known failure, whose log holds {entries[0].match!r}"
    )
    return replace(result, reason=f"{result.reason}; {why}")


def _faults(result: JobResult) -> list[str]:
    errors = [f for f in result.findings if f.severity == "error" and not f.ignored]
    rules = {finding.rule for finding in errors}  # each is a case too
    return [f"{f.rule}: {f.file}: {f.message}" for f in errors] + [
        f"{case.name}: {case.message}\n{case.detail}"
        for case in result.cases
        if case.outcome in ("failed", "error") and case.name not in rules
    ]


def _said(text: str, result: JobResult, log: Path, start: int) -> bool:
    return text in result.reason or any(text.strip() in line for line in lines(log, start))
