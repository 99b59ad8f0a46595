"""Results that prove no regression, and that may hide one."""

from collections.abc import Iterator, Sequence

from linkmatrix.backport import symptoms
from linkmatrix.backport.changes import Change, fails_as_a_whole, of_job
from linkmatrix.backport.matching import Pair
from linkmatrix.backport.metrics import MetricChange
from linkmatrix.results.model import JobResult, Status

# A change of this size calls for a look, however few the samples.
GROSS_RATIO = 2


def doubts(pairs: Sequence[Pair], metrics: Sequence[MetricChange]) -> Iterator[Change]:
    untouched = _untouched(pairs)
    for pair in pairs:
        base, head = pair.base, pair.head
        if head is None:
            continue
        if head.flaky and not (base and base.flaky):
            yield of_job(pair, (head.reason,), excerpt=head.excerpt)
        if base and _may_hide_a_failure(base, head):
            why = "it fails on both sides with no JUnit case to compare: read the two logs"
            yield of_job(pair, (why,))
        own = (each for each in metrics if (each.job, each.values) == (head.name, head.values))
        if head.id not in untouched and (details := tuple(_gross_changes(own))):
            yield of_job(pair, details)


def _may_hide_a_failure(base: JobResult, head: JobResult) -> bool:
    # A build that fails on both sides already leaves its cells not validated.
    if head.kind != "test" or not fails_as_a_whole(base) or not fails_as_a_whole(head):
        return False
    if base.status == Status.KNOWN:
        old, new = (list(map(symptoms.of_line, job.excerpt)) for job in (base, head))
        return head.status == Status.KNOWN and old != new
    return True


def _gross_changes(metrics: Iterator[MetricChange]) -> Iterator[str]:
    for metric in metrics:
        if metric.verdict == "unsure" and metric.ratio is not None:
            rose, fell = metric.ratio >= GROSS_RATIO, metric.ratio <= 1 / GROSS_RATIO
            if (rose and metric.better != "higher") or (fell and metric.better != "lower"):
                yield f"{metric.name} is {metric.ratio:.2f} times that of base ({metric.reason})"


def _untouched(pairs: Sequence[Pair]) -> set[str]:
    """Head's jobs whose source and needs are those of base, so that only noise can differ."""
    same: set[str] = set()
    for pair in pairs:  # each comes after its needs
        base, head = pair.base, pair.head
        if base and head and same.issuperset(head.needs) and _digest(base) == _digest(head):
            same.add(head.id)
    return same


def _digest(job: JobResult) -> str | None:
    return job.output if job.kind == "build" else job.source
