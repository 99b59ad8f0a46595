"""Results that prove no regression, and that may hide one."""

from collections.abc import Container, Iterator, Sequence

from linkmatrix.backport import symptoms
from linkmatrix.backport.changes import Change, fails_as_a_whole, of_job
from linkmatrix.backport.matching import Pair
from linkmatrix.backport.metrics import MetricChange, metric_changes
from linkmatrix.results.model import JobResult, Status

# A point that seems worse by this factor calls for a look, however few its samples.
GROSS_FACTOR = 2


def doubts(
    pairs: Sequence[Pair], metrics: Sequence[MetricChange], untouched: Container[str]
) -> Iterator[Change]:
    for pair in pairs:
        base, head = pair.base, pair.head
        if head is None:
            continue
        if head.flaky and not (base and base.flaky):
            yield of_job(pair, (head.reason,), excerpt=head.excerpt)
        if base and _may_hide_a_failure(base, head):
            why = "it fails on both sides with no JUnit case to compare: read the two logs"
            yield of_job(pair, (why,))
        if head.id not in untouched and (details := tuple(_gross_changes(head, metrics))):
            yield of_job(pair, details)


def worth_more_samples(results: Sequence[tuple[JobResult, JobResult]]) -> set[str]:
    """The ids of the tests with a point that seems much worse, and has no verdict yet."""
    undecided = {
        metric.job_id
        for metric in metric_changes(results)
        if metric.verdict != "worse" and not all(shift.significant for shift in metric.suspicious)
    }
    return undecided - untouched_jobs([Pair(base, head, ()) for base, head in results])


def _may_hide_a_failure(base: JobResult, head: JobResult) -> bool:
    # A build that fails on both sides already leaves its cells not validated.
    if head.kind != "test" or not fails_as_a_whole(base) or not fails_as_a_whole(head):
        return False
    if base.status == Status.KNOWN:
        old, new = (list(map(symptoms.of_line, job.excerpt)) for job in (base, head))
        return head.status == Status.KNOWN and old != new
    return True


def _gross_changes(job: JobResult, metrics: Sequence[MetricChange]) -> Iterator[str]:
    for metric in metrics:
        if metric.job_id != job.id or metric.verdict == "worse":
            continue
        for shift in metric.suspicious:
            if shift.reaches(GROSS_FACTOR):
                yield f"{metric.name} may be far worse: {shift.describe(metric.unit)}"


def untouched_jobs(pairs: Sequence[Pair]) -> set[str]:
    """Head's jobs whose source and needs are base's. Under one matrix, only noise can differ."""
    same: set[str] = set()
    for pair in pairs:  # each comes after its needs
        base, head = pair.base, pair.head
        if base and head and same.issuperset(head.needs) and base.source == head.source:
            same.add(head.id)
    return same
