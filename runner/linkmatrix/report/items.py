"""What each section of the reports says of a run, in the words of each format."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from linkmatrix.report.changes import changes, flaky_tests
from linkmatrix.report.markdown import short_code, short_text
from linkmatrix.report.suspects import shared_messages, suspect_sentences
from linkmatrix.results.model import JobResult, Run, Status
from linkmatrix.results.status import INCREMENTAL, by_place, by_reason, skipped_cases, tally
from linkmatrix.text import counted, first_few, shorten

_ROW_LENGTH = 500


class Row(NamedTuple):
    """An item on the page. Each part is plain text."""

    badge: str
    tone: str = "note"  # the badge's colour: a status, `flaky` or `note`
    bold: str = ""
    code: str = ""
    text: str = ""
    aside: str = ""


class Item(NamedTuple):
    """One entry of a section. A format for which it has no wording leaves it out."""

    terminal: str = ""
    markdown: str = ""  # escaped already, as by `short_text`
    html: Row | None = None


def errors(run: Run) -> Iterator[Item]:
    for error in run.errors:
        yield Item(f"Error: {error}", short_text(error), Row("error", "error", text=error))
    if run.errors or run.interrupted:
        return  # that says why some jobs never started
    for reason, jobs in by_reason(run, Status.ERROR).items():
        if unstarted := [job for job in jobs if not job.started]:
            yield Item(terminal=f"Error: {_terminal_names(unstarted)}: {reason}")


def skipped_jobs(run: Run) -> Iterator[Item]:
    return _reasons(run, Status.SKIPPED, label="Not run", verb=" skipped", noun="skipped job")


def blocked_jobs(run: Run) -> Iterator[Item]:
    return _reasons(run, Status.BLOCKED, label="Blocked", verb=" blocked", noun="blocked job")


def known_failures(run: Run) -> Iterator[Item]:
    return _reasons(run, Status.KNOWN, label="Known failure", verb="", noun="known failure")


def skipped_test_cases(run: Run) -> Iterator[Item]:
    reasons = skipped_cases(run)
    if reasons:
        cases = counted(reasons.total(), "test case")
        yield Item(terminal=f"Not run: {cases} that the tests themselves skipped")
    for reason, count in reasons.most_common():
        yield Item(
            markdown=f"**{counted(count, 'test case')}** skipped: {short_text(reason)}",
            html=Row(counted(count, "skipped case"), "skipped", text=shorten(reason, _ROW_LENGTH)),
        )


def excluded_cells(run: Run) -> Iterator[Item]:
    for reason, count in Counter(each.reason for each in run.excluded).most_common():
        yield Item(markdown=f"{counted(count, 'cell')} left out: {short_text(reason)}")


def suspect_values(run: Run) -> Iterator[Item]:
    for sentence in suspect_sentences(run):
        row = Row("values", "failed", bold=shorten(sentence, _ROW_LENGTH))
        yield Item(f"Suspect: {sentence}", short_text(sentence), row)


def same_messages(run: Run) -> Iterator[Item]:
    unstarted = {job.id for job in run.jobs if job.status == Status.ERROR and not job.started}
    for shared in shared_messages(run):
        jobs = counted(len(shared.jobs), "job")
        if not unstarted.issuperset(shared.jobs):  # the terminal lists those among the errors
            yield Item(terminal=f"Same message in {jobs}: {shorten(shared.message, 300)}")
        message = shorten(shared.message, _ROW_LENGTH)
        ids = _markdown_names(shared.jobs)
        yield Item(
            markdown=f"**{jobs}** ({ids}) say: {short_code(shared.message)}",
            html=Row(f"{jobs} say", "failed", code=message, aside=_html_ids(shared.jobs)),
        )


def history_changes(run: Run) -> Iterator[Item]:
    for change in changes(run):
        ids = [job.id for job in change.jobs]
        jobs = f"{counted(len(ids), 'job')}: {_markdown_names(ids)}"
        tone = change.jobs[0].status
        yield Item(
            terminal=f"{change.label}: {_terminal_names(change.jobs)}: {change.words}",
            markdown=f"**{change.label}** ({jobs}): {short_text(change.words)}",
            html=Row(change.label.lower(), tone, text=change.words, aside=_html_ids(ids)),
        )


def flaky_jobs(run: Run) -> Iterator[Item]:
    for job, words in flaky_tests(run):
        badge, tone = ("flaky now", "flaky") if job.flaky else ("flaky before", "note")
        yield Item(
            terminal=f"Flaky: {job.id}: {words}",
            markdown=f"{short_code(job.id)}: {short_text(words)}",
            html=Row(badge, tone, bold=job.id, text=shorten(words, _ROW_LENGTH)),
        )


def incremental_builds(run: Run) -> Iterator[Item]:
    ids = [job.id for job in run.jobs if job.incremental]
    for job_id in ids:
        yield Item(f"Incremental: {job_id}", f"{short_code(job_id)}: {INCREMENTAL}")
    if ids:
        badge = counted(len(ids), "incremental build")
        yield Item(html=Row(badge, text=INCREMENTAL, aside=_html_ids(ids)))


def warnings(run: Run) -> Iterator[Item]:
    lines = []
    for job in run.jobs:
        for finding in job.findings:
            if finding.severity == "warning" and not finding.ignored:
                lines.append(f"{short_code(finding.rule)} {short_text(finding.message)}")
    return (Item(markdown=line) for line in dict.fromkeys(lines))


def hosts(run: Run) -> Iterator[Item]:
    for place, jobs in by_place(run).items():
        names = _markdown_names([job.name for job in jobs])
        yield Item(
            terminal=f"On {place}: {_terminal_names(jobs)}",
            markdown=f"{short_text(place)}: {tally(job.status for job in jobs)} ({names})",
        )


def notes(run: Run) -> Iterator[Item]:
    for note in run.notes:
        yield Item(f"Note: {note}", short_text(note), Row("note", text=note))


def _reasons(run: Run, status: Status, *, label: str, verb: str, noun: str) -> Iterator[Item]:
    for reason, jobs in by_reason(run, status).items():
        names = list(dict.fromkeys(job.name for job in jobs))
        which = f"**{counted(len(jobs), 'job')}**{verb} ({_markdown_names(names)})"
        text = shorten(reason, _ROW_LENGTH)
        yield Item(
            terminal=f"{label}: {_terminal_names(jobs)}: {reason}",
            markdown=f"{which}: {short_text(reason)}",
            html=Row(counted(len(jobs), noun), status, text=text, aside=_first(names, 4)),
        )


def _terminal_names(jobs: Sequence[JobResult]) -> str:
    if len(jobs) == 1:
        return jobs[0].id
    return f"{len(jobs)} jobs ({', '.join(dict.fromkeys(job.name for job in jobs))})"


def _markdown_names(names: Sequence[str]) -> str:
    return _first([short_code(name) for name in dict.fromkeys(names)], 3)


def _html_ids(ids: Sequence[str]) -> str:
    return first_few(ids, 3)


def _first(names: Sequence[str], most: int) -> str:
    more = ", …" if len(names) > most else ""
    return ", ".join(names[:most]) + more
