"""A test job: its warm-up, its repetitions, and its retries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from linkmatrix.execute.known import excuse
from linkmatrix.execute.test import run_once
from linkmatrix.execute.work import Done, Work, gravest
from linkmatrix.results.metrics import Place, by_place
from linkmatrix.results.model import JobResult, Metric, Point, Status
from linkmatrix.spec.model import Test
from linkmatrix.store import tree


def run_test(work: Work, spec: Test) -> Done:
    """Gives the last try, and leaves those before it in `work.tries`."""
    while True:
        result = _series(work, spec)
        if result.status not in (Status.FAILED, Status.KNOWN) or len(work.tries) >= spec.retries:
            return Done(result)
        work.tries.append(result)
        work.log.say(f"try {len(work.tries)} failed: {result.reason}")
        if work.files_path.exists():
            work.files_path.rename(f"{work.files_path}.try-{len(work.tries)}")


def settle(last: JobResult, earlier: Sequence[JobResult]) -> JobResult:
    """Only a pass takes a failure back: not a skip, an error or a known failure."""
    if earlier and last.status == Status.PASSED:
        reason = f"flaky: passed at try {len(earlier) + 1}, after {earlier[0].reason}"
        return replace(last, flaky=True, reason=reason, excerpt=earlier[0].excerpt)
    bad = gravest([last, *reversed(earlier)])
    return replace(last, status=bad.status, reason=bad.reason, excerpt=bad.excerpt, cases=bad.cases)


def _series(work: Work, spec: Test) -> JobResult:
    warmup = int(spec.repeat > 1) if spec.warmup is None else spec.warmup
    measured: list[Metric] = []
    for number in range(1 - warmup, spec.repeat + 1):
        if warmup or spec.repeat > 1:
            work.log.say(f"repetition {number} of {spec.repeat}" if number > 0 else "warm-up")
        tree.remove(work.files_path)
        start = work.log_path.stat().st_size
        with work.turn():
            result = run_once(work, spec)
        if result.status != Status.PASSED:
            return excuse(result, work.known, work.log_path, start)
        if number > 0:
            measured += result.metrics
    metrics = tuple(_pooled([m for m in measured if m.name == name]) for name in spec.metrics)
    if faults := list(_out_of_bounds(metrics, spec)):
        result = replace(result, status=Status.FAILED, reason=faults[0], excerpt=tuple(faults[:10]))
        result = excuse(result, work.known, work.log_path, start)
    return replace(result, metrics=metrics)


def _pooled(repetitions: Sequence[Metric]) -> Metric:
    samples: defaultdict[Place, list[float]] = defaultdict(list)
    for metric in repetitions:
        for place, point in by_place(metric).items():
            samples[place].append(point.value)
    points = (Point(x, median(values), tuple(values)) for (x, _), values in samples.items())
    return replace(repetitions[0], points=tuple(points))


def _out_of_bounds(metrics: Sequence[Metric], spec: Test) -> Iterator[str]:
    for metric in metrics:
        bounds = spec.metrics[metric.name]
        for point in metric.points:
            at = "" if point.x is None else f" at {point.x:.10g}"
            found = f"{metric.name}{at} is {point.value:g} {metric.unit}".rstrip()
            if bounds.min is not None and point.value < bounds.min:
                yield f"{found}, below its min of {bounds.min:g}"
            if bounds.max is not None and point.value > bounds.max:
                yield f"{found}, above its max of {bounds.max:g}"
