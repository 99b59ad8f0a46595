"""A large difference is measured until it has a verdict."""

import json
from pathlib import Path

import pytest
from small_library import pick

from linkmatrix.report.json import load_run

RED = (
    """echo '<testsuite><testcase name="old"><failure/></testcase></testsuite>' > $RESULTS/a.xml"""
)
PRINT = 'cat "$OUT_LIBRARY/data"'


def curve(*last):
    return "".join(f"{x} {value}\n" for x, value in enumerate([2] * 18 + list(last)))


@pytest.fixture
def measure(library, cli):
    def run(base, head, script=PRINT, more=None, **keys):
        pick(library, {"data": base})
        library.git("branch", "-f", "v1.x")
        pick(library, {"data": head, "NEWS": "news"})
        metrics = {"latency": {"pattern": r"^(?P<x>\d+) (?P<value>\S+)$", "better": "lower"}}
        source = {"git": "../project", "ref": "main"}
        matrix = {
            "version": 1,
            "axes": {"mode": ["plain"]},
            "builds": {"library": {"source": source, "run": 'cp data "$OUT"'}},
            "tests": {"it": {"needs": "library", "run": script, "metrics": metrics, **keys}},
        }
        matrix["tests"] |= more or {}
        Path("matrix.yaml").write_text(json.dumps(matrix))
        return cli(
            "backport", "--repo=../project", "--base=v1.x", "--head=pr", "--engine=host", "--json"
        )

    return run


def samples(answer):
    runs = (load_run(Path(answer["context"][f"{side}_report"])) for side in ("base", "head"))
    return [
        len(job.metrics[0].points[0].samples) for run in runs for job in run.jobs if job.metrics
    ]


@pytest.mark.parametrize(
    ("base", "head", "reason"),
    [
        (curve(2), curve(2000), "from 2 to 2000 at 18"),
        (curve(0), curve(5000), "from 0 to 5000 at 18"),
        (curve(2), curve(3), "from 2 to 3 at 18"),
    ],
)
def test_one_slow_point_is_confirmed_with_no_repeat(measure, base, head, reason):
    answer = measure(base, head)
    (metric,) = answer["metrics"]
    assert (answer.status, metric["verdict"], metric["reason"]) == (1, "worse", reason)
    assert samples(answer) == [12, 12]


def test_a_failing_case_does_not_switch_measuring_off(measure):
    answer = measure(curve(2), curve(2000), f"{RED}; {PRINT}; false", junit="a.xml")
    assert (answer.status, answer["reasons"]) == (1, ["1 worse measurement"])


def test_a_script_that_fails_after_its_measurements_is_still_repeated(measure):
    answer = measure(curve(2), curve(3), f"{PRINT}; false")
    assert (answer.status, answer["reasons"][0]) == (1, "1 worse measurement")


def test_a_test_that_another_needs_is_measured_again_too(measure):
    answer = measure(curve(2), curve(2000), more={"after": {"needs": "it", "run": "true"}})
    assert answer["reasons"] == ["1 worse measurement"]


def test_a_stray_sample_is_cleared_at_little_cost(measure, tmp_path):
    stray = (
        f"echo >> {tmp_path}/runs; test $(wc -l < {tmp_path}/runs) = 2 && echo 1 900 || echo 1 2"
    )
    answer = measure("", "", stray)
    assert (answer["verdict"], samples(answer)) == ("safe", [3, 3])


def test_no_more_samples_are_taken_of_what_got_faster(measure):
    answer = measure(curve(2000), curve(2))
    assert (answer["verdict"], samples(answer)) == ("safe", [1, 1])


def test_a_crash_while_measuring_again_is_a_regression(measure, tmp_path):
    second_time = f"! grep -q 2000 $OUT_LIBRARY/data || mkdir {tmp_path}/ran || kill -SEGV $$"
    answer = measure(curve(2), curve(2000), f"{second_time}; {PRINT}")
    assert (answer.status, answer.names("regressions")) == (1, ["it"])
