"""A test job: its warm-up, its repetitions, and its retries."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from linkmatrix.execute.test import run_once
from linkmatrix.execute.work import Done, Work
from linkmatrix.results.model import JobResult, Metric, Point, Status
from linkmatrix.spec.model import Test
from linkmatrix.store import tree


def run_test(work: Work, spec: Test) -> Done:
    failures: list[JobResult] = []
    while (result := _series(work, spec)).status == Status.FAILED and len(failures) < spec.retries:
        failures.append(result)
        work.log.say(f"try {len(failures)} failed: {result.reason}")
        if work.files_path.exists():
            work.files_path.rename(f"{work.files_path}.try-{len(failures)}")
    if not failures or result.status == Status.FAILED:
        return Done(result)
    if result.status == Status.SKIPPED:  # skipping every case does not take a failure back
        return Done(failures[-1])
    reason = f"flaky: passed at try {len(failures) + 1}, after {failures[0].reason}"
    return Done(replace(result, flaky=True, reason=reason, excerpt=failures[0].excerpt))


def _series(work: Work, spec: Test) -> JobResult:
    warmup = int(spec.repeat > 1) if spec.warmup is None else spec.warmup
    measured: list[Metric] = []
    for number in range(1 - warmup, spec.repeat + 1):
        if warmup or spec.repeat > 1:
            work.log.say(f"repetition {number} of {spec.repeat}" if number > 0 else "warm-up")
        tree.remove(work.files_path)
        with work.turn():
            result = run_once(work, spec)
        if result.status != Status.PASSED:
            return result
        if number > 0:
            measured += result.metrics
    metrics = tuple(_pooled([m for m in measured if m.name == name]) for name in spec.metrics)
    if faults := list(_out_of_bounds(metrics, spec)):
        return replace(
            result,
            status=Status.FAILED,
            reason=faults[0],
            excerpt=tuple(faults[:10]),
            metrics=metrics,
        )
    return replace(result, metrics=metrics)


def _pooled(repetitions: Sequence[Metric]) -> Metric:
    """Where one repetition gives an x twice, the first is pooled with the firsts, and so on."""
    samples: defaultdict[tuple[float | None, int], list[float]] = defaultdict(list)
    for metric in repetitions:
        seen: Counter[float | None] = Counter()
        for point in metric.points:
            samples[point.x, seen[point.x]].append(point.value)
            seen[point.x] += 1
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
