"""What a job's earlier results say of it now."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

from linkmatrix.history.entries import Entry
from linkmatrix.results.metrics import medians
from linkmatrix.results.model import JobHistory, JobResult, Status, Trend

RECENT_RUNS = 30


def job_history(job: JobResult, newest_first: Iterator[Entry]) -> JobHistory:
    recent = list(islice(newest_first, RECENT_RUNS))
    history = JobHistory(
        recent_runs=len(recent),
        flaky_runs=sum(entry.flaky for entry in recent),
        fixed=job.status == Status.PASSED and any(e.status == Status.FAILED for e in recent[1:2]),
        trends=tuple(_trends(job, recent[::-1])),
    )
    if job.status == Status.FAILED:
        for count, entry in enumerate(chain(recent, newest_first), start=1):
            if entry.status == Status.PASSED:
                return replace(history, last_passed=entry.moment)
            history = replace(history, failing_runs=count, failing_since=entry.moment)
    return history


def _trends(job: JobResult, entries: Sequence[Entry]) -> Iterator[Trend]:
    """A curve is followed at its two ends, where overhead and throughput show."""
    for metric in job.metrics:
        measured = medians(metric)
        xs = sorted(x for x in measured if x is not None)
        for x in dict.fromkeys([*([None] if None in measured else []), *xs[:1], *xs[-1:]]):
            lines: dict[str, list[tuple[str, str, float]]] = {}
            for entry in entries:
                value = entry.metrics.get((metric.name, metric.unit), {}).get(x)
                if value is not None:
                    point = entry.moment.run, entry.moment.started, value
                    lines.setdefault(entry.hardware, []).append(point)
            for hardware, points in lines.items():
                yield Trend(metric.name, metric.unit, x, hardware, tuple(points))
