"""Reads the measurements that a test printed."""

import math
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Literal

from linkmatrix.errors import InputError
from linkmatrix.results import matching
from linkmatrix.results.log import shorten
from linkmatrix.results.model import Metric, Point

MAX_POINTS = 100_000

Place = tuple[float | None, int]  # an x, and how many earlier points have it too


def read_metric(
    name: str,
    pattern: str,
    unit: str,
    better: Literal["lower", "higher"] | None,
    log: Path,
) -> Metric:
    """A point for each line that matches. A metric with no points is missing."""
    try:
        found = matching.first_matches(pattern, log, MAX_POINTS + 1)
    except TimeoutError:
        raise InputError(
            f"metric {name}: its pattern took more than the limit of {matching.MAX_SECONDS} s on "
            "the log; begin it with ^ or with fixed text, and nest no repetitions"
        ) from None
    if len(found) > MAX_POINTS:
        raise InputError(f"metric {name}: more than {MAX_POINTS:,} lines match its pattern")
    points = []
    for number, groups in found:
        where, x = f"metric {name}: line {number} of the log", groups.get("x")
        value = _number(groups["value"] or "", where)
        points.append(Point(None if x is None else _number(x, where), value))
    return Metric(name, unit, better, tuple(points))


def medians(metric: Metric) -> dict[float | None, float]:
    """One value for each x."""
    values: dict[float | None, list[float]] = {}
    for point in metric.points:
        values.setdefault(point.x, []).append(point.value)
    return {x: median(each) for x, each in values.items()}


def by_place(metric: Metric) -> dict[Place, Point]:
    """Where an x comes twice, the first goes with other runs' firsts, and so on."""
    seen: Counter[float | None] = Counter()
    points = {}
    for point in metric.points:
        points[point.x, seen[point.x]] = point
        seen[point.x] += 1
    return points


def _number(text: str, where: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{where} gives {shorten(text, 60)!r}, which is not a finite number")
    return number
