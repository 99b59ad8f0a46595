"""When base's test need not run, since its sources passed it in an earlier comparison."""

from pathlib import Path

import pytest
from traced_projects import fates

from linkmatrix.report.json import load_run

TOOL = """\
#include <stdio.h>
#include "lib.h"
int main(void) {
    printf("1..2\\nok 1 - first\\nok 2 - second%s\\n", twice(3) == 6 ? "" : " # SKIP");
    return twice(2) != 4;
}
"""


@pytest.fixture
def runs(traced, tmp_path):
    """After a first comparison. Gives how often the test has run since it was last asked."""
    notes = tmp_path / "ran"
    traced.start_from({"tool.c": TOOL})
    traced.tests["t"] |= {"run": f'echo >> {notes}; "$OUT_LIB/tool"', "tap": True}

    def count():
        number = len(notes.read_text())
        notes.unlink()
        return number

    assert (traced.backport(healthy(traced, 1))["verdict"], count()) == ("safe", 2)
    return count


def healthy(traced, number):
    return traced.edit("lib.c", "return 200;", f"return 200 + {number};")


def test_a_second_request_to_the_same_base_runs_the_test_only_on_head(traced, runs):
    answer = traced.backport(healthy(traced, 2))
    assert (answer["verdict"], runs()) == ("safe", 1)
    folder = Path(answer["context"]["base_report"])
    (test,) = (job for job in load_run(folder).jobs if job.kind == "test")
    assert (test.status, test.cached, len(test.cases)) == ("passed", True, 2)
    assert "ok 2 - second" in (folder / test.log).read_text()


def test_yesterdays_head_serves_todays_base(traced, runs):
    traced.project.git("merge", "pr1")
    answer = traced.backport(traced.edit("lib.c", "2 * n", "n + n + (n > 9)"))
    assert (answer["verdict"], runs()) == ("safe", 1)


def test_a_failure_is_held_against_a_new_run_of_base(traced, runs):
    answer = traced.backport(traced.edit("lib.c", "2 * n", "3 * n"))
    assert (answer["verdict"], runs()) == ("unsafe", 2)


def test_so_is_a_case_that_head_has_lost(traced, runs):
    answer = traced.backport(traced.edit("lib.c", "2 * n", "n * n"))
    assert (answer["verdict"], len(answer["missing"]), runs()) == ("review", 1, 2)


def test_a_branch_that_was_not_merged_speaks_for_no_base(traced, runs):
    """Or the case that it lost would not be missed the next time."""
    traced.backport(traced.edit("lib.c", "2 * n", "n * n"))
    assert traced.backport(traced.edit("lib.c", "2 * n", "(n * n)"))["missing"]


def test_a_base_that_has_moved_is_tested(traced, runs):
    traced.start_from(traced.edit("lib.c", "return 1;", "return 5;"))
    traced.backport(healthy(traced, 2))
    assert runs() == 2


def test_so_is_a_base_with_an_edited_test(traced, runs):
    traced.tests["t"]["run"] += "; true"
    traced.backport(healthy(traced, 2))
    assert runs() == 2


def test_no_cache_runs_both(traced, runs):
    traced.backport(healthy(traced, 2), "--no-cache")
    assert runs() == 2


def test_lines_that_only_the_test_compiles_are_still_judged_on_base(traced):
    traced.tests["t"] |= {"source": traced.build["source"], "run": "cc -c ofi.c"}
    traced.start_from({"ofi.c": "int first;\nint second;\nint third;\n"})
    traced.backport({"ofi.c": "int first;\nint second;\n"})
    answer = traced.backport({"ofi.c": "int second;\nint third;\n"})
    jobs = load_run(Path(answer["context"]["base_report"])).jobs
    assert [job.cached for job in jobs if job.kind == "test"] == [True]
    assert fates(answer) == {"-ofi.c:1": True}
