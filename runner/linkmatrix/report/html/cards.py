"""The part of the page that shows even where scripts are barred."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized

from linkmatrix.report.html.markup import Content, Markup, joined, tag
from linkmatrix.report.junit import totals
from linkmatrix.report.sections import changes, distinct_first, flaky_tests, shared_messages
from linkmatrix.report.suspects import suspect_sentences
from linkmatrix.results.model import CellResult, JobResult, Run, Status
from linkmatrix.results.status import INCREMENTAL, by_reason, skipped_cases
from linkmatrix.text import counted, shorten

_MOST = 8
_LENGTH = 500


def facts(run: Run) -> Markup:
    def fact(name: str, value: str, id: str | None = None) -> Markup:
        return tag("div", tag("dt", name), tag("dd", value, id=id))

    earlier = run.earlier_runs
    return joined(
        fact("started", f"{run.started[:19].replace('T', ' ')} UTC"),
        fact("took", f"{run.seconds:.1f} s", "took"),
        None if earlier is None else fact("history", counted(earlier, "earlier run")),
        (fact(name, value) for name, value in run.context.items()),
    )


def tallies(run: Run) -> Markup:
    return joined(
        _tally("cells", Counter(cell.status for cell in run.cells)),
        _tally("jobs", Counter(job.status for job in run.jobs)),
        _tally("test cases", totals(run)),
    )


def cards(run: Run) -> Markup:
    return joined(
        _card("errors", "Errors", [_item("error", "error", error) for error in run.errors]),
        _card("not-run", "Not run", _not_run(run)),
        _card("notes", "About this run", _notes(run)),
        _card("suspects", "Suspects", _suspects(run)),
        _card("history", "History", _history(run)),
        _card("flaky", "Flaky tests", _flaky(run)),
        _failures(run),
    )


def _tally(title: str, counts: Mapping[str, int]) -> Content:
    found = [(status, counts[status]) for status in Status if counts.get(status)]
    if not found:
        return None
    bars = [tag(f"i.{status}", style=f"flex: {count}") for status, count in found]
    return tag(
        "div",
        tag("p", tag("b", f"{sum(counts.values()):,}"), " ", tag("span.quiet", title)),
        tag("div.meter", bars, aria_hidden="true"),
        tag("ul", (tag(f"li.mark.{status}", f"{count:,} {status}") for status, count in found)),
    )


def _card(id: str, title: str, items: list[Markup]) -> Content:
    return items and tag("section.card", tag("h2", title), tag("ul.reasons", items), id=id)


def _item(tone: str, label: str, *content: Content) -> Markup:
    return tag("li", tag(f"span.badge.{tone}", label), " ", tag("span", content))


def _rest(items: Sized, noun: str, place: str = "in report.json", name: str = "li") -> list[Markup]:
    rest = len(items) - _MOST
    words = f"… and {counted(rest, f'more {noun}')}, {place}"
    return [tag(f"{name}.quiet", words)] if rest > 0 else []


def _names(jobs: Iterable[JobResult]) -> Content:
    names = list(dict.fromkeys(job.name for job in jobs))
    return " ", tag("span.quiet", ", ".join(names[:4]), ", …" if names[4:] else "")


def _some(ids: Sequence[str]) -> Content:
    more = f" and {len(ids) - 3:,} more" if ids[3:] else ""
    return " ", tag("span.quiet", ", ".join(ids[:3]), more)


def _reasons(run: Run, status: Status, noun: str) -> list[Markup]:
    groups = by_reason(run, status)
    return [
        _item(status, counted(len(jobs), noun), shorten(reason, _LENGTH), _names(jobs))
        for reason, jobs in list(groups.items())[:_MOST]
    ] + _rest(groups, "reason", "under Jobs")


def _not_run(run: Run) -> list[Markup]:
    cases = skipped_cases(run)
    return [
        *_reasons(run, Status.SKIPPED, "skipped job"),
        *_reasons(run, Status.BLOCKED, "blocked job"),
        *(
            _item("skipped", counted(count, "skipped case"), shorten(reason, _LENGTH))
            for reason, count in cases.most_common(_MOST)
        ),
        *_rest(cases, "reason", "under Jobs"),
    ]


def _notes(run: Run) -> list[Markup]:
    items = _reasons(run, Status.KNOWN, "known failure")
    if builds := [job.id for job in run.jobs if job.incremental]:
        label = counted(len(builds), "incremental build")
        items.append(_item("note", label, INCREMENTAL, _some(builds)))
    return items + [_item("note", "note", note) for note in run.notes]


def _suspects(run: Run) -> list[Markup]:
    sentences, messages = suspect_sentences(run), shared_messages(run)
    items = [_item("failed", "values", tag("b", shorten(s, _LENGTH))) for s in sentences[:_MOST]]
    items += _rest(sentences, "suspect")
    for each in messages[:_MOST]:
        label, said = f"{counted(len(each.jobs), 'job')} say", shorten(each.message, _LENGTH)
        items.append(_item("failed", label, tag("code", said), _some(each.jobs)))
    return items + _rest(messages, "message")


def _history(run: Run) -> list[Markup]:
    found = changes(run)
    return [
        _item(each.jobs[0].status, each.label.lower(), each.words, _some([j.id for j in each.jobs]))
        for each in found[:_MOST]
    ] + _rest(found, "change")


def _flaky(run: Run) -> list[Markup]:
    found, items = flaky_tests(run), []
    for job, words in found[:_MOST]:
        tone, label = ("flaky", "flaky now") if job.flaky else ("note", "flaky before")
        items.append(_item(tone, label, tag("b", job.id), " ", shorten(words, _LENGTH)))
    return items + _rest(found, "test")


def _failures(run: Run) -> Content:
    if not (found := distinct_first(run)):
        return None
    jobs = [_failure(job, cells, job is found[0][0]) for job, cells in found[:_MOST]]
    rest = _rest(found, "job", "under Jobs", "p")
    return tag("section.card", tag("h2", "Failures"), jobs, rest, id="failures")


def _failure(job: JobResult, cells: list[CellResult], first: bool) -> Markup:
    summary = tag(
        "summary",
        tag(f"span.badge.{job.status}", job.status),
        tag("span.title", tag("b", job.id), " ", tag("span.quiet", shorten(job.reason, 300))),
        tag("span.meta", counted(len(cells), "cell") if cells else None),
    )
    body = tag("div.body", job.excerpt and tag("pre", "\n".join(job.excerpt)))
    return tag("details.job", summary, body, data_job=job.id, open="" if first else None)
