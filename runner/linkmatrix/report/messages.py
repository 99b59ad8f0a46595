"""Groups the failures that say the same thing."""

import re
from dataclasses import dataclass

from linkmatrix.report.verdict import failures
from linkmatrix.results.excerpt import cause_among
from linkmatrix.results.model import CellResult, JobResult, Run

# Addresses, times, process ids and temporary names differ between two showings of one fault.
_INCIDENTAL = re.compile(
    r"\b0x[0-9a-fA-F]+|(?<![\w.])\d+\.\d+ ?[mun]?s\b|(?<=[\[:=])\d+(?=\]|==)|(?<=\bpid )\d+"
    r"|/cc\w{6}\.|\btmpxft_\w+|/tmp\w{8}\b|\b[0-9a-f]{12,}\b"
)


@dataclass(frozen=True, slots=True)
class SharedMessage:
    message: str
    jobs: tuple[str, ...]


def shared_messages(run: Run) -> list[SharedMessage]:
    """The messages of two or more jobs, the commonest first."""
    groups = [[job for job, _ in group] for group in _groups(run) if group[1:]]
    return [
        SharedMessage(_message(jobs[0]) or jobs[0].reason, tuple(job.id for job in jobs))
        for jobs in sorted(groups, key=len, reverse=True)
    ]


def distinct_first(run: Run) -> list[tuple[JobResult, list[CellResult]]]:
    """The failures, one of each message first, so that a common one hides no other."""
    groups = _groups(run)
    return [group[0] for group in groups] + [each for group in groups for each in group[1:]]


def _groups(run: Run) -> list[list[tuple[JobResult, list[CellResult]]]]:
    groups: dict[tuple[str, ...], list[tuple[JobResult, list[CellResult]]]] = {}
    for job, cells in failures(run):
        # A bare "exit status 1" links only the runs of one command.
        said = [_INCIDENTAL.sub("", text)] if (text := _message(job)) else [job.name, job.reason]
        groups.setdefault((job.status, *said), []).append((job, cells))
    return list(groups.values())


def _message(job: JobResult) -> str:
    for finding in job.findings:
        if finding.fails:
            return finding.message
    if job.status == "error":
        return job.reason
    cases = (case.message for case in job.cases if case.is_red and case.message)
    return next(cases, None) or cause_among(job.excerpt)
