"""Decides which of a test's metrics have slowed down. The history only raises a suspicion."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from linkmatrix.history.baseline import GOOD_SHARE, Baseline, accepted
from linkmatrix.results.metrics import Shifted, declaration_of, is_worse, judged_points, worsening
from linkmatrix.results.model import JobResult, Status
from linkmatrix.results.slowdowns import (
    Commits,
    Ingredient,
    Place,
    Slowdown,
    SlowPoint,
    Verdict,
    same_build,
)


@dataclass(frozen=True)
class Turns:
    """What came of measuring an earlier build and today's in turns."""

    points: Mapping[Place, Shifted] = field(default_factory=dict)
    doubt: str = ""  # why it can clear nothing: that build is not as it was, or was not measured
    logs: str | None = None


TakeTurns = Callable[[Sequence[Ingredient], Sequence[Place]], Turns]


class _Finding(NamedTuple):
    verdict: Verdict
    good_run: str
    reason: str = ""
    shifted: Shifted | None = None
    logs: str | None = None


def is_judged(job: JobResult) -> bool:
    """What a failed test measured may mean nothing."""
    has_direction = any(metric.better for metric in job.metrics)
    return has_direction and job.status in (Status.PASSED, Status.KNOWN)


class Judge:
    """Of one test in one run."""

    def __init__(self, baseline: Baseline, job: JobResult, run: str) -> None:
        self._baseline, self._job, self._run = accepted(baseline, job), job, run
        self._points = judged_points(job)
        self._confirmed = self._baseline.confirmed()
        self._findings: dict[Place, _Finding | None] = {}
        self._waiting: dict[Place, set[str]] = {}  # the builds that each is yet to be held against
        for place in self._points:
            if place in self._baseline.tracks:
                self._screen(place)

    @property
    def needs_turns(self) -> bool:
        return bool(self._waiting)

    def slowdowns(self, take_turns: TakeTurns) -> list[Slowdown]:
        """The newest good build is tried first, as it leaves the fewest commits to blame."""
        runs, taken = list(self._baseline.builds), list[tuple[Sequence[Ingredient], Turns]]()
        for age, run in reversed(list(enumerate(runs))):
            if not any(run in left for left in self._waiting.values()):
                continue
            older = set(runs[: age + 1])
            places = [place for place, left in self._waiting.items() if left & older]
            build = self._baseline.builds[run]
            turns = next((each for other, each in taken if same_build(build, other)), None)
            if turns is None:
                turns = self._held_against(build, places, take_turns)
                taken.append((build, turns))
            for place in places:
                self._weigh(place, run, turns)
        return self._with_the_unmeasured(list(self._by_metric()))

    def _with_the_unmeasured(self, found: list[Slowdown]) -> list[Slowdown]:
        """A slow point is not mended by going missing, while its metric is still declared."""
        for before in dict.fromkeys(self._confirmed.values()):
            places = zip(before.places(), before.points, strict=True)
            absent = tuple(point for place, point in places if place not in self._points)
            if not absent or not declaration_of(before.metric, self._job):
                continue
            absent = tuple(replace(point, in_turns=None) for point in absent)
            reason = "it is not measured any more, so it is not shown to be mended"
            standing = replace(before, points=absent, new=False, reason=reason, logs=None)
            for other in [
                it for it in found if (it.metric, it.unit) == (before.metric, before.unit)
            ]:
                found.remove(other)
                if other.verdict == Verdict.CONFIRMED:
                    standing = replace(other, points=other.points + absent)
            found.append(standing)
        return found

    def _screen(self, place: Place) -> None:
        track, is_suspect = self._baseline.tracks[place], self._is_suspect(place)
        metric, point = self._points[place]
        if standing := self._confirmed.get(place):
            self._findings[place] = _Finding(Verdict.CONFIRMED, standing.good_run)
            if not (is_suspect and self._is_todays(self._baseline.latest)):
                self._waiting[place] = {standing.good_run}
        elif is_suspect and self._is_todays(track.last_good):
            self._waiting[place] = {track.last_good}
        elif is_suspect:
            self._waiting[place] = {track.last_good, track.anchor}
        elif track.may_hide_slowdown(metric, point.value) and not self._is_todays(track.last_good):
            self._waiting[place] = {track.last_good}

    def _is_todays(self, run: str) -> bool:
        return same_build(self._baseline.builds.get(run, ()), self._job.ingredients)

    def _is_suspect(self, place: Place, value: float | None = None) -> bool:
        metric, point = self._points[place]
        return self._baseline.tracks[place].suspects(
            metric, point.value if value is None else value
        )

    def _held_against(
        self, build: Sequence[Ingredient], places: Sequence[Place], take_turns: TakeTurns
    ) -> Turns:
        today = self._job.ingredients
        if not today or not same_build(build, today):
            return take_turns(build, places)
        if not build[-1].recipe or build[-1].has_recipe_of(today[-1]):
            return Turns()
        # Both sides are today's, so the new samples can only show that a value was a stray one.
        again = take_turns(build, places)
        points = {place: each._replace(verdict="same") for place, each in again.points.items()}
        doubt = "the build is unchanged, but the test's command, image or data is not"
        return Turns(points, doubt, again.logs)

    def _weigh(self, place: Place, run: str, turns: Turns) -> None:
        shifted, is_own = turns.points.get(place), run in self._waiting[place]
        self._waiting[place].discard(run)
        found = _Finding(Verdict.CONFIRMED, run, "", shifted, turns.logs)
        if place in self._confirmed:
            if is_own:
                self._findings[place] = self._unless_mended(place, found, turns.doubt)
        elif shifted and shifted.verdict == "worse":
            self._findings[place] = found
            del self._waiting[place]
        elif shifted and shifted.verdict == "same" and not self._is_suspect(place, shifted.today):
            self._findings[place] = None  # a stray value
            del self._waiting[place]
        elif is_own and self._is_suspect(place) and self._is_open_to(place, turns):
            self._findings[place] = self._explained(place, found, turns.doubt)

    def _is_open_to(self, place: Place, turns: Turns) -> bool:
        """An older build may settle a doubt, or raise one where nothing explains the suspect."""
        if place not in self._findings:
            return True
        finding = self._findings[place]
        if turns.doubt:
            return finding is None
        return finding is not None and finding.verdict == Verdict.UNCONFIRMED

    def _unless_mended(self, place: Place, found: _Finding, doubt: str) -> _Finding | None:
        (metric, _), shifted = self._points[place], found.shifted
        if shifted and shifted.verdict != "same":
            return found
        if not self._is_suspect(place):
            return None
        if self._is_todays(found.good_run):  # the change was taken back, so it is not to blame
            return self._explained(place, found, doubt)
        # One that lies close to the threshold must not come and go with the noise.
        if doubt or (shifted and is_worse(metric, shifted.good, shifted.today, GOOD_SHARE)):
            return found._replace(reason=doubt)
        return self._explained(place, found, "")

    def _explained(self, place: Place, found: _Finding, doubt: str) -> _Finding | None:
        """A suspect that its good build does not confirm."""
        (metric, _), shifted = self._points[place], found.shifted
        if doubt:
            return found._replace(verdict=Verdict.UNCONFIRMED, reason=doubt)
        if shifted is None:
            return found._replace(verdict=Verdict.MACHINE, reason="the build is unchanged")
        if is_worse(metric, shifted.good, shifted.today):
            return found._replace(verdict=Verdict.UNCONFIRMED, reason="it is too noisy to tell")
        usual = self._baseline.tracks[place].usual(metric)
        if is_worse(metric, usual, shifted.good, GOOD_SHARE):
            return found._replace(verdict=Verdict.MACHINE, reason="the good build has slowed too")
        return None

    def _by_metric(self) -> Iterator[Slowdown]:
        """One for each metric, of the points with its gravest verdict."""
        metrics: dict[str, list[tuple[Place, _Finding]]] = {}
        for place, finding in self._findings.items():
            if finding:
                metrics.setdefault(place.metric, []).append((place, finding))
        for verdict in Verdict:
            for name, found in list(metrics.items()):
                if gravest := [each for each in found if each[1].verdict == verdict]:
                    del metrics[name]
                    yield self._slowdown(sorted(gravest, key=self._gravity, reverse=True))

    def _gravity(self, found: tuple[Place, _Finding]) -> float:
        metric, point = self._points[found[0]]
        return worsening(metric, self._baseline.tracks[found[0]].usual(metric), point.value)

    def _slowdown(self, found: Sequence[tuple[Place, _Finding]]) -> Slowdown:
        place, worst = found[0]
        good = self._baseline.builds.get(worst.good_run, ())
        slowdown = Slowdown(
            metric=place.metric,
            unit=place.unit,
            verdict=worst.verdict,
            points=tuple(self._slow_point(*each) for each in found),
            good_run=worst.good_run,
            since=self._run,
            commits=_moves(good, self._job.ingredients) if worst.verdict != Verdict.MACHINE else (),
            reason=worst.reason,
            logs=worst.logs,
        )
        standing = self._baseline.standing_for(place.metric, place.unit)
        before = standing.slowdown if standing else None
        if before is None or before.verdict != slowdown.verdict:
            return slowdown
        if set(before.places()).isdisjoint(slowdown.places()):
            return slowdown
        if before.good_run == slowdown.good_run:
            slowdown = replace(slowdown, commits=before.commits)
        return replace(slowdown, since=before.since, new=False)

    def _slow_point(self, place: Place, finding: _Finding) -> SlowPoint:
        (metric, point), shifted = self._points[place], finding.shifted
        has_two_sides = not self._is_todays(finding.good_run)
        in_turns = (shifted.good, shifted.today) if shifted and has_two_sides else None
        usual = self._baseline.tracks[place].usual(metric)
        return SlowPoint(place.x, place.nth, usual, point.value, in_turns)


def _moves(good: Sequence[Ingredient], today: Sequence[Ingredient]) -> tuple[Commits, ...]:
    """Jobs that share a repository give one."""
    before = {part.name: part.commit for part in good}
    moves: dict[tuple[str, str], Commits] = {}
    for part in today:
        old, new = before.get(part.name), part.commit
        if old and new and old != new:
            moves.setdefault((old, new), Commits(part.name, old, new))
    return tuple(moves.values())
