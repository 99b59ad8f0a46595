import shlex
from pathlib import Path

import pytest
from git_projects import fingerprint, write
from small_library import MAKEFILE, MATRIX, OWN_WORK, SOURCE, SUITE, WRONG_SUM, pick

from linkmatrix.report.json import load_run

BROKEN = {"small.c": "not C"}


@pytest.fixture
def backport(library, cli):
    words = ("backport", "--repo", library.path, "--base=v1.x", "--head=pr", "--upstream=main")
    return lambda *more: cli(*words, "--engine=host", "--json", *more)


def start_from(library, files):
    pick(library, files)
    library.git("branch", "-f", "v1.x")


def test_a_regression_is_told_from_a_fix_and_the_repository_is_untouched(library, backport):
    start_from(library, {"small.c": SOURCE.replace("2 * a", "3 * a")})
    pick(library, WRONG_SUM)
    write(library.path, {"small.c": "staged"})
    library.git("add", "small.c")
    write(library.path, {"small.c": "edited", "new.c": "untracked"})
    before = fingerprint(library.path)
    answer = backport()
    assert answer.status == 1
    assert (answer.names("regressions"), answer.names("fixes")) == (
        ["suite::adds"],
        ["suite::doubles"],
    )
    assert answer["regressions"][0]["values"] == {"mode": "plain"}
    assert fingerprint(library.path) == before
    assert "`suite::adds` in `mode=plain`" in Path("reports/latest/backport.md").read_text()


def test_a_deleted_case_does_not_read_as_safe(library, backport):
    pick(library, {"suite.c": SUITE.replace('expect("adds"', '// expect("adds"')})
    answer = backport()
    assert (answer["verdict"], answer.names("missing")) == ("review", ["suite::adds"])


def test_a_removed_export_is_a_regression_that_the_reports_alone_show(library, backport, cli):
    start_from(library, {"small.c": SOURCE + "int spare;\n"})
    renamed = MAKEFILE.replace("$(MAJOR).0", "$(MAJOR).1")
    pick(library, {"small.c": SOURCE.replace("private_scratch", "novel"), "Makefile": renamed})
    reports = backport()["context"]
    answer = cli("compare", reports["base_report"], reports["head_report"], "--json")
    (change,) = answer["abi"]
    assert (answer.status, answer.names("regressions")) == (1, ["library"])
    assert (change["file"], change["removed"], change["added"], change["ignored"]) == (
        "lib/libsmall.so.1.1",
        ["spare"],
        ["novel"],
        ["private_scratch"],
    )


def test_a_cell_of_another_source_validates_nothing(library, backport):
    start_from(library, BROKEN)
    pick(library, {"NEWS": "news"})
    other = "builds:\n  other: {when: mode == 'other', run: 'true'}\n  library:\n"
    matrix = MATRIX.replace("builds:\n  library:\n", other + "    when: mode == 'plain'\n")
    Path("matrix.yaml").write_text(matrix.replace("[plain]", "[plain, other]"))
    answer = backport()
    assert (answer.status, answer["verdict"], answer["validated"]) == (3, "not-validated", [])
    assert backport("--where", "mode == 'other'").status == 2


def test_a_manual_that_builds_does_not_stand_for_the_library(library, backport):
    start_from(library, BROKEN)
    pick(library, {"NEWS": "news"})
    manual = "    when: mode == 'plain'\n  manual: {source: *source, run: 'true'}\ntests:"
    Path("matrix.yaml").write_text(
        MATRIX.replace("tests:", manual).replace("[plain", "[docs, plain")
    )
    for answer in backport(), backport("--build=library"):
        assert (answer.status, answer["reasons"][0]) == (3, "no cell with library was validated")


def test_mending_a_known_failure_is_a_fix(library, backport, cli):
    start_from(library, BROKEN)
    pick(library, {"small.c": SOURCE})
    known = "known_failures: [{job: library, match: error, reason: not yet C}]\n"
    Path("matrix.yaml").write_text(MATRIX + known)
    answer = backport()
    assert (answer["verdict"], answer.names("fixes")) == ("safe", ["library"])
    assert cli("run", "--engine=host", "--source-ref=library=pr").status == 1
    answer = cli("compare", answer["context"]["base_report"], "reports/latest", "--json")
    assert (answer.names("fixes"), answer["regressions"]) == (["library"], [])


def test_a_crash_after_a_case_that_already_failed_is_a_regression(library, backport):
    start_from(library, WRONG_SUM)
    pick(library, {"suite.c": SUITE.replace("return failures", "fflush(0); __builtin_abort()")})
    answer = backport()
    assert (answer.status, answer.names("regressions")) == (1, ["suite"])


def test_a_change_that_both_sides_read_from_the_work_tree_needs_a_review(library, backport):
    start_from(library, {"ci/matrix.yaml": MATRIX.replace("../project", "..")})
    pick(library, {"ci/matrix.yaml": "broken"})
    library.git("worktree", "add", "../linked", "v1.x")
    reason = "the branch changes 'ci/matrix.yaml', which both sides read from the work tree"
    assert backport("-f", "../linked/ci/matrix.yaml")["reasons"] == [reason]


def test_an_audit_alone_is_not_safe(library, backport):
    pick(library, BROKEN)
    answer = backport("--commits-only")
    assert (answer.status, answer["verdict"]) == (0, "audited")


def test_allow_review_allows_nothing_graver(library, backport):
    pick(library, BROKEN)
    answer = backport("--allow-review")
    assert (answer.status, answer["verdict"], answer["validated"]) == (1, "unsafe", [])


SKIPPED = MATRIX + "    requires: omnipath\n"
CHECKED = MATRIX + "checks: {links: {build: library}}\n"
TESTED_ELSEWHERE = MATRIX.replace("[plain]", "[plain, full]") + "    when: mode == 'full'\n"


@pytest.mark.parametrize(
    ("matrix", "options", "reason"),
    [
        (MATRIX, ["--only=build"], "--only left out suite"),
        (CHECKED, ["--only=test"], "--only left out links"),
        (SKIPPED, [], "none of the matrix's tests ran on head"),
        (
            TESTED_ELSEWHERE,
            ["--where", "mode == 'plain'"],
            "none of the matrix's tests ran on head",
        ),
    ],
)
def test_what_was_not_tried_is_not_safe(library, backport, cli, matrix, options, reason):
    pick(library, {"NEWS": "news"})
    Path("matrix.yaml").write_text(matrix)
    answer = backport(*options)
    reports = answer["context"]["base_report"], answer["context"]["head_report"]
    for each in answer, cli("compare", *reports, "--json"):
        assert (each.status, each["verdict"], each["reasons"][0]) == (4, "review", reason)


def test_a_test_that_uses_no_build_earns_nothing(library, backport):
    pick(library, WRONG_SUM)
    Path("matrix.yaml").write_text(SKIPPED + "  lint: {source: *source, run: 'true'}\n")
    assert backport()["reasons"] == [
        "no test that ran on head uses what was built from the repository"
    ]


def test_each_source_option_moves_only_what_shared_its_source_in_the_matrix(library, cli):
    library.commit(WRONG_SUM)
    builds = "".join(
        f"  {name}: {{source: {{git: ../project, ref: {ref}}}, run: 'true'}}\n"
        for name, ref in (("a", "main"), ("b", "pr"))
    )
    Path("matrix.yaml").write_text(f"version: 1\naxes: {{n: [1]}}\nbuilds:\n{builds}")
    answer = cli("run", "--engine=host", "--json", "--source-ref=a=pr", "--source-ref=b=main")
    commits = [library.git("rev-parse", ref) for ref in ("pr", "main")]
    assert [job["commit"] for job in answer["jobs"]] == commits


def test_a_source_option_that_the_repository_would_replace_is_refused(library, backport):
    pick(library, {"NEWS": "news"})
    answer = backport("--source-ref=library=main")
    assert answer.status == 2
    assert "--repo is the source of library" in answer.err


def test_head_cannot_poison_a_cache(library, backport, cli):
    library.commit({"poison": ""}, "Change", *OWN_WORK)
    use = '    caches: [c]\n    run: test ! -e poison || touch "$CACHE_C/poisoned"; make'
    Path("matrix.yaml").write_text(MATRIX.replace("    run: make", use))
    assert backport().status == 0
    assert not list(Path("../store").rglob("poisoned"))
    (cell,) = load_run(Path("reports/latest")).cells
    assert cli("gc", "--all").status == cli(*shlex.split(cell.rerun)[1:]).status == 0
    assert not list(Path("../store").rglob("poisoned"))


def test_an_engine_that_does_not_answer_is_never_a_pass(library, backport, monkeypatch, tmp_path):
    pick(library, {"NEWS": "news"})
    matrix = MATRIX.replace("  library:\n", "  library:\n    image: base\n")
    Path("matrix.yaml").write_text(matrix + "images: {base: {debian: trixie}}\n")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent.sock")
    answer = backport("--engine=docker")
    assert (answer.status, answer["verdict"]) == (3, "not-validated")
