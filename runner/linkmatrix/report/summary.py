"""summary.md: the run in a pull request's comment. Errors and what was not run come first."""

from collections import Counter
from collections.abc import Sequence

from linkmatrix.report import markdown
from linkmatrix.report.junit import totals
from linkmatrix.report.sections import changes, distinct_first, flaky_tests, shared_messages
from linkmatrix.report.suspects import suspect_sentences
from linkmatrix.results.model import CellResult, JobResult, Run, Status
from linkmatrix.results.status import (
    INCREMENTAL,
    by_place,
    by_reason,
    cell_axes,
    headline,
    places,
    skipped_cases,
    tally,
)
from linkmatrix.text import counted, shorten

# The characters that each section may take. Together they come to markdown.COMMENT_LENGTH.
_LIST_ROOM, _FAILURES_ROOM, _TABLE_ROOM = 2_500, 20_000, 10_000
_EXCERPT_LENGTH = 3_000
_ITEMS_PER_JOB = 5
_MARKS = {
    Status.FAILED: "❌",
    Status.ERROR: "⚠️",
    Status.BLOCKED: "⛔",
    Status.KNOWN: "🔶",
    Status.SKIPPED: "⏭️",
    Status.PASSED: "✅",
}


def summary_markdown(run: Run) -> str:
    parts = [
        *_section("Errors", _bullets([_text(error) for error in run.errors], "errors")),
        *_section("Not run", _not_run(run)),
        *_section(headline(run), _verdict(run)),
        *_section("Suspects", _suspects(run)),
        *_section("History", _history(run)),
        *_section("Failures", _failures(run)),
        *_section("Flaky tests", _bullets(_flaky(run), "tests")),
        *_section("Known failures", _bullets(_reasons(run, Status.KNOWN), "reasons")),
        *_section("Incremental builds", _bullets(_incremental(run), "builds")),
        *_section("Warnings", _bullets(_warnings(run), "warnings")),
        *_section("Hosts", _bullets(_hosts(run), "hosts")),
        *_section("Cells", _cell_tables(run)),
    ]
    return "\n\n".join(parts) + "\n"


def _section(title: str, parts: list[str]) -> list[str]:
    return [f"## {title}", *parts] if parts else []


def _bullets(items: Sequence[str], noun: str) -> list[str]:
    lines = [f"- {line}" for line in markdown.fitting(items, _LIST_ROOM, noun)]
    return ["\n".join(lines)] if lines else []


def _text(words: str) -> str:
    return markdown.text(shorten(words, 500))


def _code(words: str) -> str:
    return markdown.code(shorten(words, 300))


def _some(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(map(_code, distinct[:3])) + (", …" if distinct[3:] else "")


def _not_run(run: Run) -> list[str]:
    items = _reasons(run, Status.SKIPPED) + _reasons(run, Status.BLOCKED)
    items += [
        f"**{counted(count, 'test case')}** skipped: {_text(reason)}"
        for reason, count in skipped_cases(run).most_common()
    ]
    excluded = Counter(each.reason for each in run.excluded)
    items += [
        f"{counted(count, 'cell')} left out: {_text(reason)}"
        for reason, count in excluded.most_common()
    ]
    return _bullets(items, "reasons")


def _reasons(run: Run, status: Status) -> list[str]:
    items = []
    for reason, jobs in by_reason(run, status).items():
        listed = _some([job.name for job in jobs])
        verb = "" if status == Status.KNOWN else f" {status}"
        items.append(f"**{counted(len(jobs), 'job')}**{verb} ({listed}): {_text(reason)}")
    return items


def _verdict(run: Run) -> list[str]:
    cases = ", ".join(f"{count:,} {outcome}" for outcome, count in totals(run).items() if count)
    counts = {
        "Cells": tally(cell.status for cell in run.cells),
        "Jobs": tally(job.status for job in run.jobs),
        "Test cases": cases or "none",
    }
    facts = [f"{_text(name)} {_code(value)}" for name, value in run.context.items()]
    return [
        " ".join(f"{name}: {count}." for name, count in counts.items() if count),
        *_bullets([_text(note) for note in run.notes], "notes"),
        " · ".join(markdown.fitting([f"Run {_code(run.id)}", *facts], _LIST_ROOM, "facts")),
    ]


def _suspects(run: Run) -> list[str]:
    shared = [
        f"**{len(each.jobs):,} jobs** ({_some(each.jobs)}) say: {_code(each.message)}"
        for each in shared_messages(run)
    ]
    sentences = [_text(sentence) for sentence in suspect_sentences(run)]
    return [*_bullets(sentences, "suspects"), *_bullets(shared, "messages")]


def _history(run: Run) -> list[str]:
    items = [
        f"**{change.label}** ({counted(len(change.jobs), 'job')}: "
        f"{_some([job.id for job in change.jobs])}): {_text(change.words)}"
        for change in changes(run)
    ]
    return _bullets(items, "changes")


def _flaky(run: Run) -> list[str]:
    return [f"{_code(job.id)}: {_text(words)}" for job, words in flaky_tests(run)]


def _incremental(run: Run) -> list[str]:
    return [f"{_code(job.id)}: {INCREMENTAL}" for job in run.jobs if job.incremental]


def _hosts(run: Run) -> list[str]:
    return [
        f"{_text(place)}: {tally(job.status for job in jobs)} ({_some([job.name for job in jobs])})"
        for place, jobs in by_place(run).items()
    ]


def _failures(run: Run) -> list[str]:
    ran_on = places(run)
    parts = [_failure(job, cells, ran_on.get(job.id)) for job, cells in distinct_first(run)]
    return markdown.fitting(parts, _FAILURES_ROOM, "jobs")


def _failure(job: JobResult, cells: list[CellResult], place: str | None) -> str:
    shared = f" (in {len(cells):,} cells)" if len(cells) > 1 else ""
    parts = [f"### {_MARKS[job.status]} {_code(job.id)}{shared}", _text(job.reason)]
    parts.append(f"Ran on {_text(place)}." if place else "")
    items = [
        f"{_code(finding.rule)} {_text(finding.message)}"
        for finding in job.findings
        if finding.fails
    ] or [
        f"{_code(case.name)} {_text(case.message or case.detail)}"
        for case in job.cases
        if case.is_red
    ]
    if len(items) > _ITEMS_PER_JOB:
        items[_ITEMS_PER_JOB:] = [f"… and {len(items) - _ITEMS_PER_JOB:,} more"]
    parts.append("\n".join(f"- {item}" for item in items))
    if job.excerpt:
        parts.append(markdown.block(shorten("\n".join(job.excerpt), _EXCERPT_LENGTH)))
    if cells and cells[0].rerun:
        parts += ["Run it again:", markdown.block(cells[0].rerun, "sh")]
    return "\n\n".join(filter(None, parts))


def _warnings(run: Run) -> list[str]:
    warnings = (
        f"{_code(finding.rule)} {_text(finding.message)}"
        for job in run.jobs
        for finding in job.findings
        if finding.severity == "warning" and not finding.ignored
    )
    return list(dict.fromkeys(warnings))


def _cell_tables(run: Run) -> list[str]:
    if not run.cells:
        return []
    axes = cell_axes(run)
    jobs = {job.id: job for job in run.jobs}
    rows = []
    for cell in sorted(run.cells, key=lambda cell: list(Status).index(cell.status)):
        causes = [jobs[each].name for each in cell.jobs if jobs[each].status == cell.status]
        flaky = [f"{jobs[each].name} (flaky)" for each in cell.jobs if jobs[each].flaky]
        because = ", ".join(flaky if cell.status == Status.PASSED else causes)
        values = [_text(cell.values.get(axis, "")) for axis in axes]
        rows.append([f"{_MARKS[cell.status]} {cell.status}", *values, _text(because)])
    lines = markdown.table(["status", *map(_text, axes), "jobs"], rows).split("\n")
    kept = markdown.fitting(lines, _TABLE_ROOM, "cells")
    return ["\n".join(kept)] if kept == lines else ["\n".join(kept[:-1]), kept[-1]]
