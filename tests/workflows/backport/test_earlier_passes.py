"""When base's test need not run, since its sources passed it for an earlier request of a queue."""

from pathlib import Path

import pytest
from small_library import MATRIX, SOURCE, SUITE, WRONG_SUM

from linkmatrix.report.json import load_run

FIRST = {"small.c": SOURCE.replace("return 0", "return 1")}
SECOND = {"small.c": SOURCE.replace("a + b", "b + a")}
LOSES_A_CASE = {"suite.c": SUITE.replace('expect("doubles", twice(4) == 8);', "")}


@pytest.fixture
def queue(forge, cli):
    """Gives the row of the last request, and base's result of the test in it."""

    def run(*numbers):
        words = ("backport", "--repo=../project", "--engine=host", "--json")
        answer = cli(*words, *(f"--pr={number}" for number in numbers))
        row = answer["pull_requests"][-1] if len(numbers) > 1 else answer
        folder = Path(row["context"]["base_report"])
        (test,) = (job for job in load_run(folder).jobs if job.kind == "test")
        assert test.cases and list(folder.glob("files/*/suite.xml"))
        return row, test

    return run


@pytest.mark.parametrize("first_is_merged", [False, True], ids=["as base", "as head"])
def test_sources_that_passed_for_the_first_request_serve_the_second(forge, queue, first_is_merged):
    forge.open(1, FIRST)
    if first_is_merged:
        forge.merge(1)
    forge.open(2, SECOND)
    row, test = queue(1, 2)
    assert (row["verdict"], test.status, test.cached) == ("safe", "passed", True)


@pytest.mark.parametrize(
    ("change", "verdict"), [(WRONG_SUM, "unsafe"), (LOSES_A_CASE, "review")], ids=["fails", "lost"]
)
def test_base_runs_again_unless_head_passes_the_same_cases(forge, queue, change, verdict):
    forge.open(1, change)
    forge.open(2, {**change, "NEWS": "again"})
    row, test = queue(1, 2)
    assert (row["verdict"], test.cached) == (verdict, False)


def test_a_base_that_has_moved_is_tested(forge, queue):
    forge.open(1, FIRST)
    forge.merge(1)
    forge.push("v1.x", {"small.c": f"{SOURCE}int more;\n"})
    forge.open(2, {"small.c": f"{SOURCE}int more = 1;\n"})
    assert not queue(1, 2)[1].cached


def test_a_later_command_sees_a_case_that_the_machine_has_since_allowed(forge, queue, tmp_path):
    """Head drops the case. The pass of the day before lacks it too."""
    step = f"test -e {tmp_path}/device || sed -i /doubles/d suite.c\n      cc suite.c"
    Path("matrix.yaml").write_text(MATRIX.replace("cc suite.c", step))
    forge.open(1, FIRST)
    forge.open(2, LOSES_A_CASE)
    queue(1)
    (tmp_path / "device").touch()
    assert [each["name"] for each in queue(2)[0]["missing"]] == ["suite::doubles"]
