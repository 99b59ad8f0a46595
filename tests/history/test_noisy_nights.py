"""The code that decides on slowdowns, with a simulated machine in place of builds and tests."""

import random
from collections import Counter
from copy import copy
from dataclasses import replace
from statistics import median

import pytest
from docs_examples import DOCS
from sample_runs import job

from linkmatrix.compare.in_turns import settle
from linkmatrix.execute.interleave import MORE_REPEATS, ORDER
from linkmatrix.history.baseline import Baseline, advanced
from linkmatrix.history.judge import Judge, Turns
from linkmatrix.results.metrics import Shifted, judged_points
from linkmatrix.results.model import Metric, Point
from linkmatrix.results.slowdowns import Ingredient

METRICS, POINTS = {"latency": "lower", "bandwidth": "higher", "startup": "lower"}, 8


class Nights:
    """A build is a list of how long each point takes. The manual describes the noise."""

    def __init__(self, rng, repeat=1, noisy=True):
        self.rng, self.repeat, self.noisy = rng, repeat, noisy
        self.spreads = [rng.uniform(0.01, 0.05) for _ in range(len(METRICS) * POINTS)]
        self.baseline, self.builds, self.number, self.accept = Baseline(), [], 0, ()
        self.turns, self.lost = 0, False

    def night(self, slower=1.0, point=0, machine=1.0, changed=True):
        """Gives the slowdowns."""
        self.number += 1
        if changed:
            self.builds.append([slower if at == point else 1 for at in range(len(self.spreads))])
        self.machine, build = machine, len(self.builds) - 1
        if self.noisy:
            self.machine *= self.rng.lognormvariate(0, 0.03) * self.now_and_then(1.5)
        samples = [self.sample(build) for _ in range(self.repeat)]
        parts = (Ingredient("b", "recipe", commit=f"c{build}", output=str(build)), Ingredient("t"))
        result, run = replace(self.result(samples), ingredients=parts), f"n{self.number}"
        found = Judge(self.baseline, result, run).slowdowns(self.take_turns)
        self.baseline = advanced(self.baseline, replace(result, slowdowns=tuple(found)), run)
        return found

    def verdicts(self, *nights, **options):
        return [" ".join(each.verdict for each in self.night(n, **options)) for n in nights]

    def take_turns(self, good, places):
        self.turns += 1
        if self.lost:
            return Turns(doubt="it is lost")
        builds = int(good[0].output), len(self.builds) - 1

        def measure(repeat):
            sides = [], []
            for turn in range(2 * repeat):
                sides[ORDER[turn % 4]].append(self.sample(builds[ORDER[turn % 4]]))
            return self.result(sides[0]), self.result(sides[1])

        return Turns(settle(measure, places, MORE_REPEATS))

    def now_and_then(self, most):
        return self.rng.uniform(1.1, most) if self.rng.random() < 0.05 else 1

    def sample(self, build):
        if not self.noisy:
            return [time * self.machine for time in self.builds[build]]
        self.machine *= self.rng.lognormvariate(0, 0.005)
        return [
            time * self.machine * self.now_and_then(2) * self.rng.lognormvariate(0, spread)
            for time, spread in zip(self.builds[build], self.spreads, strict=True)
        ]

    def result(self, samples):
        columns, metrics = zip(*samples, strict=True), []
        for name, better in METRICS.items():
            points = []
            for x in range(POINTS):
                values = tuple(t if better == "lower" else 1 / t for t in next(columns))
                points.append(Point(x, median(values), values))
            metrics.append(Metric(name, "", better, tuple(points), accept=self.accept))
        return job(metrics=tuple(metrics))


def rates(projects, repeat):
    """Each has 20 nights with no slowdown. From every second, a copy goes on with a step."""
    rng, counts = random.Random(repeat), Counter()
    for _ in range(projects):
        nights = Nights(rng, repeat)
        nights.night()
        for number in range(20):
            turns, verdicts = nights.turns, {each.verdict for each in nights.night()}
            counts["alarms"] += "confirmed" in verdicts
            counts["doubts"] += "unconfirmed" in verdicts
            counts["turns"] += nights.turns > turns
            if number % 2:
                stepped, point = copy(nights), rng.randrange(len(nights.spreads))
                stepped.builds = list(nights.builds)
                wanted = list(METRICS)[point // POINTS], point % POINTS, "confirmed"
                found = stepped.night(1.2, point)
                counts["caught"] += wanted in [(s.metric, s.points[0].x, s.verdict) for s in found]
    return counts


def test_noise_seldom_fails_a_night_and_a_step_of_a_fifth_is_caught():
    counts = rates(10, repeat=5)
    assert counts["alarms"] <= 2, "of 200 nights"
    assert counts["caught"] >= 95, "of 100 steps"


@pytest.mark.long
@pytest.mark.parametrize("repeat", [1, 5])
def test_the_manual_gives_the_measured_rates_of_nights(repeat):
    counts = rates(100, repeat)
    figures = " | ".join(f"{counts[name]:,}" for name in ("alarms", "turns", "caught"))
    assert f"| {repeat} | {figures} |" in (DOCS / "guides/measuring.md").read_text()


@pytest.fixture
def quiet():
    nights = Nights(random.Random(0), noisy=False)
    assert nights.verdicts(1, 1, 1, 1) == [""] * 4
    return nights


def test_a_slowdown_stands_until_it_is_mended(quiet):
    assert quiet.verdicts(*[1.3] * 40) == ["confirmed"] * 40
    (standing,) = quiet.night(1.3)
    assert (standing.since, standing.good_run, standing.new) == ("n5", "n4", False)
    assert [(each.good, each.bad) for each in standing.commits] == [("c3", "c4")]
    assert quiet.verdicts(1.02, 1.02, 1.3) == ["", "", "confirmed"]


def test_a_standing_slowdown_is_measured_again_only_if_something_changed(quiet):
    quiet.night(1.3)
    assert (quiet.verdicts(1, 1, changed=False), quiet.turns) == (["confirmed"] * 2, 1)


def test_a_faster_machine_does_not_mend_a_slowdown(quiet):
    quiet.night(1.3)
    assert quiet.verdicts(*[1.3] * 5, machine=0.7) == ["confirmed"] * 5


@pytest.mark.parametrize(("step", "night"), [(1.001, 96), (1.01, 10), (1.04, 3), (1.09, 2)])
def test_a_creep_fails_once_its_sum_passes_the_threshold(quiet, step, night):
    verdicts = quiet.verdicts(*(step**number for number in range(1, night + 1)))
    assert verdicts == [""] * (night - 1) + ["confirmed"]


def test_noise_does_not_let_a_creep_through():
    for seed in range(3):
        nights = Nights(random.Random(seed), repeat=3)
        assert "confirmed" in " ".join(nights.verdicts(*(1.005**n for n in range(45))))


@pytest.mark.parametrize("gain", [0.5, 0.92])
def test_an_improvement_is_kept(quiet, gain):
    assert quiet.verdicts(gain, gain, gain * 1.15) == ["", "", "confirmed"]


def test_an_accepted_slowdown_sets_the_level_and_excuses_no_later_one(quiet):
    assert quiet.verdicts(1.3, 2) == ["confirmed"] * 2
    quiet.accept = ("n5",)
    (second,) = quiet.night(2)
    assert (second.good_run, second.since, second.points[0].usual) == ("n5", "n7", 1.3)
    quiet.accept = ("n5", "n7")
    assert quiet.verdicts(2, 2, 2.5) == ["", "", "confirmed"]


@pytest.mark.parametrize("changed", [True, False])
def test_a_slower_machine_is_noted_three_times_and_hides_no_slowdown(quiet, changed):
    noted = " ".join(["machine"] * len(METRICS))
    assert quiet.verdicts(*[1] * 4, machine=100, changed=changed) == [noted] * 3 + [""]
    assert (quiet.turns > 0) == changed
    assert quiet.verdicts(1.2, machine=100) == ["confirmed"]


def test_one_slow_night_does_not_move_the_level(quiet):
    quiet.night(machine=1.3)
    assert quiet.verdicts(1.3) == ["confirmed"]


def test_a_suspect_whose_good_build_is_lost_stays_reported(quiet):
    quiet.lost = True
    assert quiet.verdicts(*[2] * 6) == ["unconfirmed"] * 6
    quiet.lost = False
    assert quiet.verdicts(2) == ["confirmed"]
    quiet.lost = True
    assert quiet.verdicts(2, 1) == ["confirmed", ""]


def test_a_build_is_never_confirmed_to_be_slower_than_itself(quiet):
    def ingredients(recipe):
        return Ingredient("b", output="same"), Ingredient("t", recipe)

    before = replace(quiet.result([quiet.sample(0)]), ingredients=ingredients("old"))
    quiet.machine = 2
    today = replace(quiet.result([quiet.sample(0)]), ingredients=ingredients("new"))

    def by_chance(_, places):
        points = judged_points(today)
        return Turns({it: Shifted(1, points[it][1].value, "worse") for it in places})

    found = Judge(advanced(Baseline(), before, "n1"), today, "n2").slowdowns(by_chance)
    assert {each.verdict for each in found} == {"unconfirmed"}
