"""Several pull requests in one command."""

import shlex
from pathlib import Path

import pytest
from docs_examples import blocks
from git_projects import SIGNED
from small_library import SOURCE, SUITE, WRONG_SUM

from linkmatrix.report.json import load_run

RELIES = 'int private_scratch(void); expect("scratch", !private_scratch()); expect("adds"'


@pytest.fixture
def queue(forge, cli):
    words = ("backport", "--repo=../project", "--engine=host", "--json")
    return lambda numbers, *more: cli(*words, "--pr", numbers, *more)


def verdicts(answer):
    return [row["verdict"] for row in (*answer["pull_requests"], *answer["together"])]


def test_the_pair_that_fails_only_together_is_named_as_in_the_guide(forge, cli):
    forge.open(1, {"small.c": SOURCE.replace("return 0", "return 1")}, subject="Return 1")
    forge.open(2, {"docs/index.rst": "Better\n"}, subject="Mend the manual")
    forge.open(3, {"suite.c": SUITE.replace('expect("adds"', RELIES)}, subject="Expect 0")
    answer = cli(*shlex.split(blocks("guides/pull-requests.md", "sh")[1])[1:])
    assert answer.status == 1
    assert answer.out.startswith(blocks("guides/pull-requests.md", "text")[0])
    assert answer.out == Path("reports/latest/backport.md").read_text()


def test_a_fault_of_one_request_is_no_clash_and_a_missing_one_loses_no_verdict(forge, queue):
    forge.open(1, WRONG_SUM)
    forge.open(2, {"docs/index.rst": "Better\n"})
    answer = queue("1,9,2")
    assert verdicts(answer) == ["unsafe", "not-validated", "safe", "unsafe"]
    assert (answer.status, answer["verdict"], answer["together"][0]["clashes"]) == (2, "unsafe", [])
    # The table comes only at the end, which may be hours later.
    assert "== #9: not-validated; there is no pull request #9" in answer.err


def test_each_pair_that_conflicts_is_named(forge, queue):
    for number, file in enumerate(["a", "b", "a", "b", "VERSION"], start=1):
        forge.open(number, {file: f"of {number}"})
    forge.push("v1.x", {"VERSION": "1.1"})
    answer = queue("1,2,3,4,5", "--commits-only")
    assert (answer.status, verdicts(answer)) == (3, ["audited"] * 5 + ["not-validated"])
    assert answer["together"][0]["reasons"] == [
        "#1 and #3 conflict in a",
        "#2 and #4 conflict in b",
        "left out for a conflict with base: #5",
    ]


def test_latest_is_red_where_only_the_merge_conflicts(forge, queue):
    for number in (1, 2):
        forge.open(number, {"docs/index.rst": f"Of {number}\n"})
    assert verdicts(queue("1,2")) == ["safe", "safe", "not-validated"]
    assert load_run(Path("reports/latest")).errors == ("#1 and #2 conflict in docs/index.rst",)
    assert "2 pull requests: not validated" in Path("reports/latest/backport.md").read_text()


def test_a_long_queue_merges_for_each_branch_and_its_text_stays_text(forge, cli):
    for number in range(1, 9):
        forge.open(number, {f"file{number}": ""}, subject="a | <b> @all")
    forge.open(9, {"file1": "for main"}, base="main")
    answer = cli("backport", "--repo=../project", "--commits-only", "--pr=1,2,3,4,5,6,7,8,9")
    assert (answer.status, answer.out.count("together"), "of 8" in answer.out) == (0, 1, True)
    assert r"a \| \<b\> @&#8203;all" in answer.out


def test_merged_requests_start_from_the_branch_before_the_first(forge, queue):
    before = forge.git("rev-parse", "v1.x")
    forge.open(1, {"a": "1"}, {"b": "1"})
    forge.push("v1.x", {"a": "1", "b": "1"}, "Squashed")
    forge.open(2, {"a": "2"})
    forge.merge(2)
    (together,) = queue("2,1", "--commits-only")["together"]
    assert (together["verdict"], together["context"]["base"]) == ("audited", before)


def test_one_request_may_bring_the_follow_up_that_another_lacks(forge, queue):
    original = forge.push("main", {"a.c": "1"})
    later = forge.push("main", {"b.c": "2"}, f"Mend {original}")
    forge.open(1, {"a.c": "1"}, lines=[SIGNED, f"(cherry picked from commit {original})"])
    forge.open(2, {"b.c": "2"}, lines=[SIGNED, f"(cherry picked from commit {later})"])
    answer = queue("1,2", "--commits-only", "--upstream=main")
    assert (answer.status, verdicts(answer)) == (4, ["review", "audited", "audited"])
