"""Warm-up, repetitions, bounds and retries."""

import pytest


def counting(project, script, keys):
    """A test whose $N is 1 on its first run, 2 on its second, and so on."""
    project.matrix(f"""
        tests:
          it:
            {keys}
            run: |
              echo >> {project.folder}/runs; N=$(wc -l < {project.folder}/runs)
              {script}
        """)
    return project.run()


METRIC = "metrics: {t: {pattern: 'at (?P<x>.) took (?P<value>.*)', unit: s%s}}\n" + " " * 12


def test_repetitions_give_samples_and_their_median_without_the_warm_up(project):
    ran = counting(
        project, "echo at 1 took $((N * N)); echo at 2 took $N", METRIC % "" + "repeat: 3"
    )
    points = [(p["x"], p["value"], p["samples"]) for p in ran.job("it")["metrics"][0]["points"]]
    assert points == [(1, 9, [4, 9, 16]), (2, 3, [2, 3, 4])]


@pytest.mark.parametrize("bad", [1, 3])
@pytest.mark.parametrize("fault", ["exit 1", "exit 0"])
def test_any_repetition_that_fails_or_gives_no_metric_fails_the_test(project, bad, fault):
    script = f"test $N != {bad} || {fault}; echo at 1 took 1"
    assert counting(project, script, METRIC % "" + "repeat: 3").status == 1


@pytest.mark.parametrize(
    ("bound", "reason"),
    [
        (", min: 5, max: 5", ""),
        (", max: 4", "t at 1 is 5 s, above its max of 4"),
        (", min: 6", "t at 1 is 5 s, below its min of 6"),
    ],
)
def test_a_metric_outside_its_bounds_fails(project, bound, reason):
    ran = counting(project, "echo at 1 took 5", METRIC % bound)
    assert (ran.status, ran.job("it")["reason"]) == (int(bool(reason)), reason)


def test_a_test_that_passes_when_tried_again_is_flaky_in_every_report(project):
    ran = counting(project, "echo try $N; test $N = 3", "retries: 2")
    it = ran.job("it")
    assert (ran.status, it["status"], it["flaky"]) == (0, "passed", True)
    assert "Flaky: test:it" in ran.said
    assert "try 1\n" in project.log(it)
    for name in ("junit.xml", "summary.md", "index.html"):
        assert "flaky" in (project.folder / "reports/latest" / name).read_text().lower()


def test_retries_end(project):
    it = counting(project, "false", "retries: 2").job("it")
    assert (it["status"], it["flaky"]) == ("failed", False)
    assert len((project.folder / "runs").read_text()) == 3
