"""Applies `known_failures` to a job's result."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from linkmatrix.results.log import lines
from linkmatrix.results.model import JobResult, Status
from linkmatrix.spec.model import KnownFailure


def excuse(result: JobResult, by_cell: Sequence[Sequence[KnownFailure]], log: Path) -> JobResult:
    """`by_cell` holds the entries of each cell that shares the job; each cell must have one."""
    entries = list(dict.fromkeys(entry for cell in by_cell for entry in cell))
    if result.status == Status.PASSED and (strict := [entry for entry in entries if entry.strict]):
        reason = f"passed, but known_failures expects it to fail ({strict[0].reason})"
        return replace(result, status=Status.FAILED, reason=f"{reason}; remove that entry")
    if result.status != Status.FAILED or not entries:
        return result
    matching = [entry for entry in entries if _holds(result, log, entry.match)]
    if all(any(entry in matching for entry in cell) for cell in by_cell):
        return replace(result, status=Status.KNOWN, reason=matching[0].reason)
    why = (
        "known_failures covers only some of the cells that share this job"
        if matching
        else f"not the known failure, whose log holds {entries[0].match!r}"
    )
    return replace(result, reason=f"{result.reason}; {why}")


def _holds(result: JobResult, log: Path, text: str) -> bool:
    if result.kind == "check":  # its log also names the rules that passed, and the warnings
        errors = [f for f in result.findings if f.severity == "error" and not f.ignored]
        said = [f"{f.rule}: {f.file}: {f.message}" for f in errors]
        said += [
            f"{case.name}: {case.message}\n{case.detail}"
            for case in result.cases
            if case.outcome in ("failed", "error")
        ]
        return any(text in words for words in said)
    return text in result.reason or any(text.strip() in line for line in lines(log))
