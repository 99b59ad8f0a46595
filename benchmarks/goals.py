"""Timings held against goals, and the table that shows them."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal

from benchmarks.race import Timing

# How a figure reads, and how its goal does.
WORDS = {
    "speed": ("{:.2f}x as fast", "at least {:g}x"),
    "time": ("{:.2f}x the time", "at most {:g}x"),
    "size": ("{:.2f}x the size", "at most {:g}x"),
    "seconds": ("{:.2f} s", "under {:g} s"),
    "megabytes": ("{:.0f} MB", "under {:g} MB"),
}


@dataclass(frozen=True)
class Line:
    work: str
    ours: Timing
    peer: Timing | None
    measure: Literal["speed", "time", "size", "seconds", "megabytes"]
    goal: float | None = None

    @property
    def figure(self) -> float | None:
        """None where either side failed, in any round."""
        if any(side and (side.failure or not side.samples) for side in (self.ours, self.peer)):
            return None
        if self.measure == "seconds":
            return self.ours.seconds
        if self.measure == "megabytes":
            return self.ours.megabytes
        assert self.peer
        if self.measure == "size":
            return self.ours.megabytes / self.peer.megabytes
        time = self.ours.seconds / self.peer.seconds
        return time if self.measure == "time" else 1 / time

    @property
    def verdict(self) -> Literal["met", "missed", "invalid", ""]:
        figure, goal = self.figure, self.goal
        if figure is None:
            return "invalid"
        if goal is None:
            return ""
        ratios = {"speed": figure >= goal, "time": figure <= goal, "size": figure <= goal}
        met = ratios.get(self.measure, figure < goal)
        return "met" if met else "missed"


def growth(work: str, large: Timing, tenth: Timing, *, seconds: float | None = None) -> list[Line]:
    return [
        Line(work, large, tenth, "time", 12),
        Line(work, large, None, "seconds", seconds),
        Line(work, large, None, "megabytes", 500),
    ]


def as_json(line: Line) -> dict[str, Any]:
    return {**asdict(line), "figure": line.figure, "verdict": line.verdict}


def table(lines: Iterable[Line]) -> str:
    head = ["work", "linkmatrix", "peer", "its figure", "result", "goal", "verdict"]
    rows = [head, ["---"] * len(head), *map(_cells, lines)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _cells(line: Line) -> list[str]:
    result, goal = WORDS[line.measure]
    shown = _size if line.measure == "size" else _spread
    return [
        line.work,
        shown(line.ours),
        line.peer.name if line.peer else "",
        shown(line.peer) if line.peer else "",
        "" if line.figure is None else result.format(line.figure),
        "" if line.goal is None else goal.format(line.goal),
        line.verdict,
    ]


def _size(timing: Timing) -> str:
    return f"{timing.megabytes:.0f} MB"


def _spread(timing: Timing) -> str:
    if timing.failure or not timing.samples:
        return "failed"
    times = [sample.seconds for sample in timing.samples]
    places = 2 if timing.seconds < 10 else 1
    spread = f"{min(times):.{places}f} to {max(times):.{places}f}" if len(times) > 1 else "once"
    return f"{timing.seconds:.{places}f} s ({spread})"
