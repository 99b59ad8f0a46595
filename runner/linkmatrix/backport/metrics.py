"""How the measurements of two runs differ, judged so that noise alone seldom raises an alarm."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import geometric_mean, median
from typing import Literal

from linkmatrix.backport.ranks import least_p_value, p_value, shift_interval
from linkmatrix.results.metrics import by_place
from linkmatrix.results.model import JobResult, Metric, Point

# The chance of any false alarm in a whole comparison. It is shared among all its points.
FALSE_ALARMS = 0.01

Verdict = Literal["worse", "better", "unsure", "same"]
GRAVEST_FIRST: tuple[Verdict, ...] = ("worse", "better", "unsure", "same")
Samples = tuple[float, ...]


@dataclass(frozen=True, slots=True)
class MetricChange:
    name: str
    job: str
    values: Mapping[str, str]
    better: Literal["lower", "higher"] | None
    ratio: float | None  # head over base: the geometric mean over the points that both have
    verdict: Verdict
    reason: str


@dataclass(frozen=True, slots=True)
class _Point:
    x: float | None
    base: Samples
    head: Samples


def metric_changes(pairs: Iterable[tuple[JobResult, JobResult]]) -> tuple[MetricChange, ...]:
    compared = [
        (head, old, new, _obstacle(base, head, old, new), _points(old, new))
        for base, head in pairs
        for old in base.metrics
        for new in head.metrics
        if old.name == new.name
    ]
    tested = sum(len(points) for *_, obstacle, points in compared if not obstacle)
    changes = []
    for job, old, metric, obstacle, points in compared:
        ratio: float | None = None
        verdict, reason = GRAVEST_FIRST[2], obstacle or "the two sides have no point in common"
        if points and not obstacle:
            judged = [_judge(point, metric, FALSE_ALARMS / tested) for point in points]
            if lost := len(old.points) - len(points):
                judged.insert(0, ("unsure", f"head lacks {lost} of {len(old.points)} points"))
            verdict, reason = min(judged, key=lambda found: GRAVEST_FIRST.index(found[0]))
            ratio = _ratio(points)
        changes.append(
            MetricChange(metric.name, job.name, job.values, metric.better, ratio, verdict, reason)
        )
    return tuple(changes)


def _obstacle(base: JobResult, head: JobResult, old: Metric, new: Metric) -> str | None:
    before, now = (", ".join(filter(None, (j.cpu, j.gpu, j.driver))) for j in (base, head))
    if before != now:
        return f"not compared: measured on {before or 'unknown hardware'}, then on {now}"
    if old.unit != new.unit:
        return f"not compared: measured in {old.unit}, then in {new.unit}"
    return None


def _points(old: Metric, new: Metric) -> list[_Point]:
    before, now = by_place(old), by_place(new)
    shared = (place for place in before if place in now)
    return [_Point(place[0], _samples(before[place]), _samples(now[place])) for place in shared]


def _samples(point: Point) -> Samples:
    return point.samples or (point.value,)


def _judge(point: _Point, metric: Metric, level: float) -> tuple[Verdict, str]:
    if least_p_value(len(point.base), len(point.head)) > level:
        enough = next(n for n in range(2, 100) if least_p_value(n, n) <= level)
        return "unsure", f"too few samples: this comparison needs `repeat: {enough}` or more"
    before, now = median(point.base), median(point.head)
    # Relative to the smaller, so that a time and its rate cross the threshold together.
    margin = metric.threshold * min(abs(before), abs(now))
    at = "" if point.x is None else f" at {point.x:.10g}"
    change = f"from {before:.4g} to {now:.4g} {metric.unit}".rstrip() + at
    if abs(now - before) > margin and p_value(point.base, point.head) <= level:
        if metric.better is None:
            return "unsure", f"{change}, but the metric does not say which is better"
        return "better" if (now < before) == (metric.better == "lower") else "worse", change
    if all(abs(end) <= margin for end in shift_interval(point.base, point.head)):
        return "same", f"within {metric.threshold * 100:g}%"
    return "unsure", f"too noisy to tell: {change}"


def _ratio(points: Iterable[_Point]) -> float | None:
    ratios = [median(p.head) / median(p.base) for p in points if median(p.base)]
    if not ratios or not all(0 <= ratio < math.inf for ratio in ratios):
        return None
    return geometric_mean(ratios) if all(ratios) else 0.0
