"""Makes a run out of JUnit files that other tools wrote: a job for each file."""

from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from linkmatrix.results.causes import of_cases
from linkmatrix.results.junit import read_cases
from linkmatrix.results.model import Case, JobResult, Run, Status, worst


def aggregate(files: Mapping[Path, Path]) -> Run:
    """Takes each file's name and the place to read it. The run has no id yet."""
    started = datetime.now(UTC).isoformat(timespec="seconds")
    jobs = tuple(_job(str(name), tuple(read_cases(place))) for name, place in files.items())
    return Run(
        id="",
        status=worst(job.status for job in jobs if job.status != Status.SKIPPED),
        started=started,
        seconds=sum(job.seconds for job in jobs),
        cells=(),
        jobs=jobs,
    )


def _job(name: str, cases: tuple[Case, ...]) -> JobResult:
    status, reason = Status.PASSED, ""
    causes = tuple(of_cases(cases))
    if not cases:
        status, reason = Status.ERROR, "it holds no test case"
    elif causes:
        status, reason = Status.FAILED, f"{len(causes):,} of {len(cases):,} test cases failed"
    elif all(case.outcome == "skipped" for case in cases):
        status, reason = Status.SKIPPED, "every test case was skipped"
    seconds = sum(case.seconds for case in cases)
    return JobResult(
        name, "test", name, {}, status, reason, seconds=seconds, cases=cases, causes=causes
    )
