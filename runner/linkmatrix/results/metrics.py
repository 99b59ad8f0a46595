"""Reads the measurements that a test printed."""

import math
import re
from collections import Counter
from pathlib import Path
from statistics import median
from typing import Literal

from linkmatrix.errors import InputError
from linkmatrix.results.log import lines, shorten
from linkmatrix.results.model import Metric, Point

MAX_POINTS = 100_000

Place = tuple[float | None, int]  # an x, and how many earlier points have it too


def read_metric(
    name: str,
    pattern: str | re.Pattern[str],
    unit: str,
    better: Literal["lower", "higher"] | None,
    log: Path,
) -> Metric:
    """A point for each line that matches. A metric with no points is missing."""
    search = _compile(name, pattern).search
    points: list[Point] = []
    for number, line in enumerate(lines(log), start=1):
        if not (match := search(line)):
            continue
        if len(points) == MAX_POINTS:
            raise InputError(f"metric {name}: more than {MAX_POINTS:,} lines match its pattern")
        where = f"metric {name}: line {number} of the log"
        x = match.groupdict().get("x")
        value = _number(match["value"] or "", where)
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


def _compile(name: str, pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern)
    except re.error as error:
        raise InputError(f"metric {name}: its pattern is not valid: {error}") from error
    if "value" not in compiled.groupindex:
        raise InputError(f"metric {name}: its pattern has no group (?P<value>...)")
    return compiled


def _number(text: str, where: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{where} gives {shorten(text, 60)!r}, which is not a finite number")
    return number
