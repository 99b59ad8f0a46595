import shlex
from pathlib import Path

import pytest
from git_projects import fingerprint
from small_library import MATRIX, SOURCE, SUITE, WRONG_SUM, pick

from linkmatrix.report.json import load_run


@pytest.fixture
def backport(library, cli):
    words = ("backport", "--repo", library.path, "--base=v1.x", "--head=pr", "--upstream=main")
    return lambda *more: cli(*words, "--engine=host", "--json", *more)


def move_base(library, files):
    library.git("switch", "v1.x")
    library.commit(files)


def test_a_branch_behind_base_is_safe_and_the_repository_is_untouched(library, backport):
    pick(library, {"docs/index.rst": "Better\n"})
    move_base(library, {"small.c": SOURCE + "int meanwhile;\n"})
    before = fingerprint(library.path)
    answer = backport()
    assert (answer.status, answer["verdict"]) == (0, "safe")
    assert answer["notes"][0].startswith("Head lacks 1 commit of base")
    assert fingerprint(library.path) == before
    assert backport()["context"]["merge"] == answer["context"]["merge"]


def test_a_fault_of_the_merge_alone_is_unsafe_and_can_be_run_again(library, backport, cli):
    pick(library, {"small.c": SOURCE.replace("return 0", "return 1")})
    relies = 'int private_scratch(void); expect("scratch", !private_scratch()); expect("adds"'
    move_base(library, {"suite.c": SUITE.replace('expect("adds"', relies)})
    answer = backport()
    assert (answer["verdict"], answer.names("regressions")) == ("unsafe", ["suite::scratch"])
    (cell,) = load_run(Path("reports/latest")).cells
    assert cli("gc", "--all").status == 0
    again = cli(*shlex.split(cell.rerun)[1:], "--json")
    assert again.status == 1
    assert {job["commit"] for job in again["jobs"]} == {answer["context"]["merge"]}


def test_a_conflict_is_named_and_nothing_is_built(library, backport):
    pick(library, WRONG_SUM | {"my notes": "head", "NEWS": "news"})
    move_base(library, {"small.c": SOURCE.replace("a + b", "b + a"), "my notes": "base"})
    answer = backport()
    assert (answer.status, answer["verdict"], answer["builds"]) == (3, "not-validated", [])
    assert answer["reasons"] == ["head conflicts with base in my notes, small.c: rebase it"]
    assert shlex.split(answer["context"]["conflicts"]) == ["my notes", "small.c"]
    assert "head conflicts with base" in Path("reports/latest/backport.md").read_text()
    assert load_run(Path("reports/latest")).errors == tuple(answer["reasons"])


def test_a_folder_that_only_base_has_is_taken_from_the_merge(library, backport):
    pick(library, {"NEWS": "news"})
    move_base(library, {"tools/run": "true"})
    tool = "  tool: {source: {dir: ../project/tools}, run: sh run}\n"
    Path("matrix.yaml").write_text(MATRIX + tool)
    answer = backport()
    assert answer["verdict"] == "safe"
    assert "tools" in [each["subdir"] for each in answer["sources"] if each["replaced"]]
