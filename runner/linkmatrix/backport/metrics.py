"""How a test's measurements differ between two runs."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean, geometric_mean
from typing import Literal

from linkmatrix.results.model import JobResult, Metric


@dataclass(frozen=True, slots=True)
class MetricChange:
    name: str
    job: str
    values: Mapping[str, str]
    better: Literal["lower", "higher"] | None
    ratio: float | None  # head over base: the geometric mean over the points that both have
    verdict: Literal["better", "worse", "same", "unsure"]


def metric_changes(base: JobResult, head: JobResult) -> Iterator[MetricChange]:
    before = {metric.name: metric for metric in base.metrics}
    for metric in head.metrics:
        if metric.name in before:
            ratio = _ratio(_by_x(before[metric.name]), _by_x(metric))
            # One run a side tells nothing of the noise, so no ratio is large enough for a verdict.
            yield MetricChange(metric.name, head.name, head.values, metric.better, ratio, "unsure")


def _by_x(metric: Metric) -> dict[float | None, float]:
    values: dict[float | None, list[float]] = {}
    for point in metric.points:
        values.setdefault(point.x, []).append(point.value)
    return {x: fmean(each) for x, each in values.items()}


def _ratio(base: Mapping[float | None, float], head: Mapping[float | None, float]) -> float | None:
    ratios = [head[x] / base[x] for x in base if x in head and base[x]]
    if not ratios or not all(0 <= ratio < math.inf for ratio in ratios):
        return None
    return geometric_mean(ratios) if all(ratios) else 0.0
