"""Derives from a report's wording what it has no field for. No other code reads that wording."""

import re
from collections.abc import Iterator
from dataclasses import replace

from linkmatrix.results import causes
from linkmatrix.results.model import Cause, CauseKind, JobResult, Run, Status

_KINDS = {
    r"timed out after .*": CauseKind.TIMEOUT,
    r"killed for using more than .*": CauseKind.OUT_OF_MEMORY,
    r"\$(\w+) is no longer a folder": CauseKind.FOLDER_REPLACED,
    r"no JUnit file (.*) in \$RESULTS": CauseKind.JUNIT_MISSING,
    r"its JUnit holds no test case": CauseKind.JUNIT_MISSING,
    r"\$RESULTS/(.*?)(?::| is not a plain file).*": CauseKind.JUNIT_UNREADABLE,
    r"no line of its output gives the metric (.*)": CauseKind.METRIC_MISSING,
    r"metric (.*?): .*": CauseKind.METRIC_UNREADABLE,
    r"(.*) is \S+.*, (?:above|below) its (max|min) of .*": CauseKind.METRIC_BOUND,
    r"passed, but known_failures .*": CauseKind.UNEXPECTED_PASS,
}


def migrated(run: Run) -> Run:
    """For a report with no `causes`, `started`, `left_out` or `has_tests`."""
    cells = run.cells
    if any(re.match(r"--only \S+ left out ", note) for note in run.notes):
        cells = tuple(replace(cell, left_out=("some jobs",)) for cell in cells)
    # A job of a run's own has a log once it has started. One from a JUnit file never has.
    jobs = tuple(replace(job, started=bool(job.log) or not cells) for job in run.jobs)
    jobs = tuple(replace(job, causes=tuple(_causes(job))) for job in jobs)
    return replace(run, cells=cells, jobs=jobs, has_tests=any(j.kind == "test" for j in jobs))


def flaky_reason(job: JobResult) -> str:
    """Format 1 stores a label in front of it, which the reports leave to their headings."""
    return job.reason.removeprefix("flaky: ")


def _causes(job: JobResult) -> Iterator[Cause]:
    if job.status == Status.KNOWN and job.started:
        # Its reason is that of the entry, so how its script ended is lost.
        own = [*causes.of_check(job.findings, job.cases)]
        if job.kind != "check":
            own.append(causes.UNKNOWN_ENDING)
        yield from (replace(cause, known=job.reason) for cause in own)
    elif job.status == Status.FAILED:
        yield from causes.of_check(job.findings, job.cases)
        for part in job.reason.split("; "):
            yield from _in_words(part)


def _in_words(words: str) -> Iterator[Cause]:
    if found := re.fullmatch(r"exit status (\d{1,3})", words):
        yield causes.of_exit_status(int(found[1]))
    for pattern, kind in _KINDS.items():
        if found := re.fullmatch(pattern, words):
            yield Cause(kind, ", ".join(found.groups()), words)
