"""The verdicts on metrics, and their rates of false alarm and of detection."""

import random
from dataclasses import replace
from itertools import combinations

import pytest
from docs_examples import DOCS, blocks

from linkmatrix.cli import main
from linkmatrix.compare.mann_whitney import p_value
from linkmatrix.compare.metrics import metric_changes
from linkmatrix.results.model import JobResult, Metric, Point, Status

JOB = JobResult("test:it", "test", "it", {}, Status.PASSED, cpu="2 x some cpu")


def job(*series, better="lower", **fields):
    metrics = (
        Metric(f"m{number}", "us", better, (Point(None, samples[0], tuple(samples)),))
        for number, samples in enumerate(series)
    )
    return replace(JOB, metrics=tuple(metrics), **fields)


def near(centre, count=10, spread=0.01):
    return [centre * (1 + spread * (step - count / 2) / count) for step in range(count)]


def test_p_values_agree_with_counting_every_ordering():
    pool = range(9)
    splits = [(a, [v for v in pool if v not in a]) for a in combinations(pool, 4)]
    extremity = [abs(sum(x > y for x in a for y in b) - 10) for a, b in splits]
    for (a, b), own in zip(splits, extremity, strict=True):
        assert p_value(a, b) == pytest.approx(sum(e >= own for e in extremity) / len(splits))


@pytest.mark.parametrize(
    ("base", "head", "better", "verdict"),
    [
        (near(100), near(120), "lower", "worse"),
        (near(100), near(120), "higher", "better"),
        (near(120), near(100), "higher", "worse"),
        (near(100), near(120), None, "unsure"),
        (near(100), near(105), "lower", "same"),
        ([100] * 10, [100] * 10, "lower", "same"),
        ([0] * 10, [5] * 10, "lower", "worse"),
        (near(100, 3), near(100, 3), "lower", "unsure"),
        (near(100, 3), near(900, 3), "lower", "unsure"),
        (near(100, spread=1), near(115, spread=1), "lower", "unsure"),
        (near(100, 100), near(120, 100), "lower", "worse"),
    ],
)
def test_a_verdict(base, head, better, verdict):
    (change,) = metric_changes([(job(base, better=better), job(head, better=better))])
    assert change.verdict == verdict


def test_more_metrics_need_more_samples():
    def first(count):
        return metric_changes([(job(*[near(100, 5)] * count), job(*[near(200, 5)] * count))])[0]

    assert (first(1).verdict, first(200).verdict) == ("worse", "unsure")
    assert "`repeat: 9`" in first(200).reason


@pytest.mark.parametrize("other", [{"cpu": "4 x other"}, {"gpu": "H100"}, {"driver": "580"}])
def test_other_hardware_is_not_compared(other):
    (change,) = metric_changes([(job(near(100)), job(near(200), **other))])
    assert (change.verdict, change.ratio, change.reason[:12]) == ("unsure", None, "not compared")


def simulate(rng, repeat, slowdown):
    """One comparison of 200 metrics, the first of them slowed. The manual has the model."""
    sides = [[[] for _ in range(200)] for _ in range(2)]
    spreads = [rng.uniform(0.01, 0.05) for _ in range(200)]
    drift = 1.0
    for turn in range(2 * repeat):
        side = (0, 1, 1, 0)[turn % 4]
        drift *= rng.lognormvariate(0, 0.005)
        for number, samples in enumerate(sides[side]):
            spike = rng.uniform(1.1, 2) if rng.random() < 0.05 else 1
            slowed = slowdown if (side, number) == (1, 0) else 1
            samples.append(drift * spike * slowed * rng.lognormvariate(0, spreads[number]))
    return metric_changes([(job(*sides[0]), job(*sides[1]))])


def rates(runs, repeat):
    rng = random.Random(repeat)
    alarms = sum(any(c.verdict == "worse" for c in simulate(rng, repeat, 1)) for _ in range(runs))
    caught = sum(simulate(rng, repeat, 1.2)[0].verdict == "worse" for _ in range(runs))
    return alarms, caught


def test_noise_seldom_raises_an_alarm_and_a_fifth_slower_is_caught():
    alarms, caught = rates(100, repeat=20)
    assert alarms <= 1
    assert caught >= 95


@pytest.mark.long
@pytest.mark.parametrize("repeat", [10, 20, 25])
def test_the_manual_gives_the_measured_rates(repeat):
    alarms, caught = rates(300, repeat)
    assert f"| {repeat} | {alarms} | {caught} |" in (DOCS / "guides/measuring.md").read_text()


def test_the_manuals_example_is_judged_worse_when_it_slows(project):
    project.write("matrix.yaml", blocks("guides/measuring.md", "yaml")[0])
    for reports, time in (("a", 10), ("b", 10), ("c", 12)):
        project.write("bench/measure", f"#!/bin/sh\necho 8 {time}.0$(($$ % 10))\n").chmod(0o755)
        assert project.run("--reports", reports).status == 0
    assert [main(["compare", "a/latest", f"{head}/latest"]) for head in "bc"] == [0, 1]


def test_a_metric_that_lost_points_on_head_is_not_the_same():
    def measured(*sizes):
        points = tuple(Point(size, 100, tuple(near(100))) for size in sizes)
        return replace(JOB, metrics=(Metric("m", "us", "lower", points),))

    (change,) = metric_changes([(measured(1, 2), measured(1))])
    assert (change.verdict, change.reason) == ("unsure", "head lacks 1 of 2 points")
