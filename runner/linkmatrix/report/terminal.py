"""What a run ends with on the terminal: what was not run, what failed and why, the verdict."""

import shlex
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from linkmatrix.report.sections import changes, distinct_first, flaky_tests, shared_messages
from linkmatrix.report.suspects import suspect_sentences
from linkmatrix.results.model import JobResult, Run, Status
from linkmatrix.results.status import (
    by_place,
    by_reason,
    headline,
    not_run,
    places,
    skipped_cases,
    tally,
)
from linkmatrix.text import counted, plain, shorten

MOST_FAILURES = 10


def closing_lines(run: Run, folder: Path) -> list[str]:
    parts = (_gaps(run), _failures(run, folder), _causes(run), _verdict(run, folder))
    lines = (plain(line) for part in parts for line in part)
    return [line for before, line in pairwise(["-", *lines]) if before or line]


def _gaps(run: Run) -> Iterator[str]:
    yield ""
    for reason, jobs in not_run(run).items():
        yield f"Not run: {_names(jobs)}: {reason}"
    if skipped := skipped_cases(run).total():
        yield f"Not run: {counted(skipped, 'test case')} that the tests themselves skipped"
    for status, label in ((Status.BLOCKED, "Blocked"), (Status.KNOWN, "Known failure")):
        for reason, jobs in by_reason(run, status).items():
            yield f"{label}: {_names(jobs)}: {reason}"
    yield from _at_most([f"Flaky: {job.id}: {words}" for job, words in flaky_tests(run)])
    yield from _at_most([f"Incremental: {job.id}" for job in run.jobs if job.incremental])
    yield from _at_most([f"On {place}: {_names(jobs)}" for place, jobs in by_place(run).items()])
    for note in run.notes:
        yield f"Note: {note}"


def _failures(run: Run, folder: Path) -> Iterator[str]:
    rerun = {job: cell.rerun for cell in reversed(run.cells) for job in cell.jobs}
    bad, ran_on = [job for job, _ in distinct_first(run) if job.started], places(run)
    for job in bad[:MOST_FAILURES]:
        yield ""
        yield f"{job.status.upper()} {job.id}: {job.reason}"
        yield from (f"    {shorten(line, 400)}" for line in job.excerpt)
        if job.id in ran_on:
            yield f"  on:    {ran_on[job.id]}"
        yield f"  log:   {folder / str(job.log)}"
        yield f"  again: {rerun[job.id]}"
        if job.status == Status.FAILED:
            shell = f"linkmatrix shell {shlex.quote(job.id)}"
            yield f"  shell: {rerun[job.id].replace('linkmatrix run', shell, 1)}"
    if rest := bad[MOST_FAILURES:]:
        yield ""
        yield from (f"{job.status.upper()} {job.id}: {shorten(job.reason, 120)}" for job in rest)


def _causes(run: Run) -> list[str]:
    never_began = {job.id for job in run.jobs if job.status == Status.ERROR and not job.started}
    shared = [
        f"Same message in {len(each.jobs):,} jobs: {shorten(each.message, 300)}"
        for each in shared_messages(run)
        if not never_began.issuperset(each.jobs)  # the verdict speaks for those
    ]
    lines = [
        *_at_most([f"Suspect: {sentence}" for sentence in suspect_sentences(run)]),
        *_at_most(shared),
        *_at_most([f"{each.label}: {_names(each.jobs)}: {each.words}" for each in changes(run)]),
    ]
    return ["", *lines] if lines else []


def _at_most(lines: list[str]) -> list[str]:
    rest = lines[MOST_FAILURES:]
    return lines[:MOST_FAILURES] + ([f"… and {len(rest):,} more, in the report"] if rest else [])


def _verdict(run: Run, folder: Path) -> Iterator[str]:
    yield ""
    yield from (f"Error: {error}" for error in run.errors)
    if not run.errors and not run.interrupted:  # which say why the jobs that never began did not
        for reason, erred in by_reason(run, Status.ERROR).items():
            if unlogged := [job for job in erred if not job.started]:
                yield f"Error: {_names(unlogged)}: {reason}"
    cells = tally(cell.status for cell in run.cells) or "none selected"
    jobs = tally(job.status for job in run.jobs) or "none"
    cached = sum(job.cached for job in run.jobs)
    yield f"{headline(run)}. Cells: {cells}. Jobs: {jobs} ({cached} cached). {run.seconds:.1f} s."
    yield f"Report: {folder / 'index.html'}"


def _names(jobs: list[JobResult]) -> str:
    if len(jobs) == 1:
        return jobs[0].id
    return f"{len(jobs)} jobs ({', '.join(dict.fromkeys(job.name for job in jobs))})"
