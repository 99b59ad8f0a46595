"""What a run ends with on the terminal: what was not run, what failed and why, the verdict."""

import shlex
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from linkmatrix.report.sections import Section, by_heading
from linkmatrix.report.suspects import distinct_first
from linkmatrix.results.model import Run, Status
from linkmatrix.results.status import headline, places, tally
from linkmatrix.text import plain, shorten

MOST_LISTED = 10


def closing_lines(run: Run, folder: Path) -> list[str]:
    lines = [""]
    for heading, sections in by_heading("terminal").items():
        if heading == "Failures":
            lines += [*_failures(run, folder), ""]
        elif heading == "Errors":
            lines.append("")  # they share a paragraph with the verdict
        for section in sections:
            lines += _section(run, section)
    lines += _verdict(run, folder)
    # An empty part leaves two blank lines in a row, of which one is enough.
    return ["", *(line for before, line in pairwise(map(plain, lines)) if before or line)]


def _section(run: Run, section: Section) -> list[str]:
    lines = [item.terminal for item in section.items(run) if item.terminal]
    if section.terminal.cut and len(lines) > MOST_LISTED:
        return [*lines[:MOST_LISTED], f"… and {len(lines) - MOST_LISTED:,} more, in the report"]
    return lines


def _failures(run: Run, folder: Path) -> Iterator[str]:
    failures = [failure for failure in distinct_first(run) if failure.job.started]
    ran_on = places(run)
    for job, cells in failures[:MOST_LISTED]:
        yield ""
        yield f"{job.status.upper()} {job.id}: {job.reason}"
        yield from (f"    {shorten(line, 400)}" for line in job.excerpt)
        if job.id in ran_on:
            yield f"  on:    {ran_on[job.id]}"
        yield f"  log:   {folder / str(job.log)}"
        if cells:
            yield f"  again: {cells[0].rerun}"
            if job.status == Status.FAILED:
                yield from _shell_line(cells[0].rerun, job.id)
    yield ""
    for job, _ in failures[MOST_LISTED:]:
        yield f"{job.status.upper()} {job.id}: {shorten(job.reason, 120)}"


def _shell_line(rerun: str, job_id: str) -> Iterator[str]:
    """The same command with `shell JOB` in place of `run`. A launcher may stand in front."""
    try:
        words = shlex.split(rerun)
        index = words.index("run", 1)
    except ValueError:
        return  # a shard's report may hold any text there
    words[index : index + 1] = ["shell", job_id]
    yield f"  shell: {shlex.join(words)}"


def _verdict(run: Run, folder: Path) -> Iterator[str]:
    cells = tally(cell.status for cell in run.cells) or "none selected"
    jobs = tally(job.status for job in run.jobs) or "none"
    cached = sum(job.cached for job in run.jobs)
    yield f"{headline(run)}. Cells: {cells}. Jobs: {jobs} ({cached} cached). {run.seconds:.1f} s."
    yield f"Report: {folder / 'index.html'}"
