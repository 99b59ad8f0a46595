"""Reads the measurements that a test printed."""

from collections import Counter
from pathlib import Path
from statistics import median
from typing import Literal

from linkmatrix.errors import InputError
from linkmatrix.results import matching, numbers
from linkmatrix.results.log import lines
from linkmatrix.results.matching import Match
from linkmatrix.results.misreads import misreads
from linkmatrix.results.model import Metric, Point
from linkmatrix.text import shorten

MAX_POINTS = 100_000

PointKey = tuple[float | None, int]  # an x, and how many earlier points have it too


def read_metric(
    name: str,
    pattern: str,
    unit: str,
    better: Literal["lower", "higher"] | None,
    log: Path,
) -> Metric:
    """A point for each line that matches. A metric with no points is missing."""
    try:
        points = _read_points(name, pattern, unit, log)
    except TimeoutError:
        raise InputError(
            f"metric {name}: its pattern took more than the limit of {matching.MAX_SECONDS} s on "
            "the log; begin it with ^ or with fixed text, and nest no repetitions"
        ) from None
    return Metric(name, unit, better, tuple(points))


def medians(metric: Metric) -> dict[float | None, float]:
    """One value for each x."""
    values: dict[float | None, list[float]] = {}
    for point in metric.points:
        values.setdefault(point.x, []).append(point.value)
    return {x: median(each) for x, each in values.items()}


def by_place(metric: Metric) -> dict[PointKey, Point]:
    """Where an x comes twice, the first goes with other runs' firsts, and so on."""
    seen: Counter[float | None] = Counter()
    points = {}
    for point in metric.points:
        points[point.x, seen[point.x]] = point
        seen[point.x] += 1
    return points


def _read_points(name: str, pattern: str, unit: str, log: Path) -> list[Point]:
    found = matching.first_matches(pattern, lines(log), MAX_POINTS + 1)
    if len(found) > MAX_POINTS:
        raise InputError(f"metric {name}: more than {MAX_POINTS:,} lines match its pattern")
    points = []
    for match in found:
        value = _number(name, match, "value")
        x = _number(name, match, "x") if "x" in match.spans else None
        points.append(Point(x, value))
    if fault := next(misreads(pattern, unit, log, found), None):
        raise InputError(f"metric {name}: {fault}")
    return points


def _number(name: str, match: Match, group: str) -> float:
    start, end = numbers.trimmed(match.line, match.spans.get(group, (0, 0)))
    text = match.line[start:end]
    number = numbers.value_of(text)
    if number is None:
        raise InputError(
            f"metric {name}: line {match.number} of the log gives {shorten(text, 60)!r}, "
            "which is not a finite number"
        )
    return number
