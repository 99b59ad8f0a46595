"""What a comparison runs first, and what it runs only once."""

import socket
from pathlib import Path

import pytest

from linkmatrix.report.json import load_run


@pytest.fixture
def ran(traced, tmp_path):
    """With a second build and test, which read nothing that the branches change."""
    notes = tmp_path / "ran"
    traced.builds["other"] = {
        "source": traced.build["source"],
        "run": 'cc -c ofi.c -o "$OUT/ofi.o"',
    }
    traced.tests = {
        "idle": {
            "needs": ["other"],
            "cost": "1h",
            "run": f"echo idle >> {notes}; touch $RESULTS/kept",
        },
        "t": {"needs": ["lib"], "run": f'echo t >> {notes}; "$OUT_LIB/tool"'},
    }
    return lambda: notes.read_text().split()


def test_a_test_with_the_inputs_of_base_runs_once(traced, ran):
    answer = traced.backport(traced.edit("lib.c", "2 * n", "n * n * n"))
    assert (answer.names("regressions"), sorted(ran())) == (["t"], ["idle", "t", "t"])
    folder = Path(answer["context"]["head_report"])
    (idle,) = (job for job in load_run(folder).jobs if job.name == "idle")
    assert (idle.status, idle.cached) == ("passed", True)
    assert "the log of base's run" in (folder / idle.log).read_text()
    assert list(folder.glob("files/*idle*/kept"))


def test_a_failure_that_both_sides_share_is_no_regression_and_no_pass(traced, ran):
    traced.tests["idle"]["run"] += "; false"
    answer = traced.backport(traced.edit("lib.c", "2 * n", "n + n"))
    assert (answer.names("still_failing"), ran().count("idle")) == (["idle"], 1)


def test_the_tests_that_reach_the_change_run_first(traced, ran):
    traced.builds["other"]["run"] = 'cp lib.c "$OUT"'
    traced.backport(traced.edit("lib.c", "2 * n", "n + n"), "-j1")
    assert ran() == ["t", "idle", "idle", "t"]


def test_a_compile_error_is_shown_before_any_test_runs(traced, ran):
    answer = traced.backport(traced.edit("lib.c", "2 * n", "no_such_name"))
    before_tests = answer.err.partition("test:")[0]
    assert "error: " in before_tests
    assert "no_such_name" in before_tests


def test_a_source_that_cannot_be_fetched_hides_no_regression_of_another_build(traced):
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{refusing.getsockname()[1]}/other.tar"
        traced.builds["other"] = {"source": {"url": url, "sha256": "0" * 63 + "a"}, "run": "true"}
        answer = traced.backport(traced.edit("lib.c", "2 * n", "n * n * n"))
    assert (answer["verdict"], answer.names("regressions")) == ("unsafe", ["t"])
