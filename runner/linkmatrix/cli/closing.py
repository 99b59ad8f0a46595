"""What a run ends with on the terminal: what was not run, what failed, and the verdict."""

import shlex
from collections.abc import Iterator
from pathlib import Path

from linkmatrix.report.verdict import by_reason, counted, headline, not_run, skipped_cases, tally
from linkmatrix.results.log import plain, shorten
from linkmatrix.results.model import JobResult, Run, Status

MOST_FAILURES = 10


def closing_lines(run: Run, folder: Path) -> list[str]:
    parts = (_gaps(run), _failures(run, folder), _verdict(run, folder))
    return [plain(line) for part in parts for line in part]


def _gaps(run: Run) -> Iterator[str]:
    yield ""
    for reason, jobs in not_run(run).items():
        yield f"Not run: {_names(jobs)}: {reason}"
    if skipped := skipped_cases(run).total():
        yield f"Not run: {counted(skipped, 'test case')} that the tests themselves skipped"
    for status, label in ((Status.BLOCKED, "Blocked"), (Status.KNOWN, "Known failure")):
        for reason, jobs in by_reason(run, status).items():
            yield f"{label}: {_names(jobs)}: {reason}"
    yield from (
        f"Flaky: {job.id}: {job.reason.removeprefix('flaky: ')}" for job in run.jobs if job.flaky
    )
    for note in run.notes:
        yield f"Note: {note}"


def _failures(run: Run, folder: Path) -> Iterator[str]:
    rerun = {job: cell.rerun for cell in reversed(run.cells) for job in cell.jobs}
    bad = [job for job in run.jobs if job.status in (Status.FAILED, Status.ERROR) and job.log]
    for job in bad[:MOST_FAILURES]:
        yield ""
        yield f"{job.status.upper()} {job.id}: {job.reason}"
        yield from (f"    {shorten(line, 400)}" for line in job.excerpt)
        yield f"  log:   {folder / str(job.log)}"
        yield f"  again: {rerun[job.id]}"
        if job.status == Status.FAILED:
            shell = f"linkmatrix shell {shlex.quote(job.id)}"
            yield f"  shell: {rerun[job.id].replace('linkmatrix run', shell, 1)}"
    if rest := bad[MOST_FAILURES:]:
        yield ""
        yield from (f"{job.status.upper()} {job.id}: {shorten(job.reason, 120)}" for job in rest)


def _verdict(run: Run, folder: Path) -> Iterator[str]:
    yield ""
    yield from (f"Error: {error}" for error in run.errors)
    cells = tally(cell.status for cell in run.cells) or "none selected"
    jobs = tally(job.status for job in run.jobs) or "none"
    cached = sum(job.cached for job in run.jobs)
    yield f"{headline(run)}. Cells: {cells}. Jobs: {jobs} ({cached} cached). {run.seconds:.1f} s."
    yield f"Report: {folder / 'index.html'}"


def _names(jobs: list[JobResult]) -> str:
    if len(jobs) == 1:
        return jobs[0].id
    return f"{len(jobs)} jobs ({', '.join(dict.fromkeys(job.name for job in jobs))})"
