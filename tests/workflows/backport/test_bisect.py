from pathlib import Path

import pytest
from git_projects import fingerprint
from small_library import MATRIX, SOURCE, SUITE, WRONG_SUM

from linkmatrix.report.json import load_run
from linkmatrix.results.model import CellResult, JobResult, Run, Status
from linkmatrix.workflows.bisect.git import first_bad_candidates
from linkmatrix.workflows.bisect.search import cells_by_cost

RIGHT, WRONG = SOURCE, WRONG_SUM["small.c"]


@pytest.fixture
def bisect(library, cli):
    words = ("bisect", "--repo", library.path, "--good=v1.x", "--bad=pr")
    return lambda *more: cli(*words, "--engine=host", "--json", *more)


def history(library, *sources):
    return [library.commit({"small.c": f"{each}// {n}\n"}) for n, each in enumerate(sources)]


@pytest.mark.parametrize("count", [1, 2, 6])
def test_git_finds_the_commit_wherever_it_is(library, count):
    commits = history(library, *[RIGHT] * count)
    good = library.git("rev-parse", "v1.x")
    for place, culprit in enumerate(commits):
        verdicts = {each: "bad" if n >= place else "good" for n, each in enumerate(commits)}
        assert first_bad_candidates(library.path, good, commits[-1], verdicts.get) == [culprit]


def test_an_interruption_ends_git_too(library):
    def interrupt(commit):
        raise KeyboardInterrupt

    commits = history(library, *[RIGHT] * 4)
    with pytest.raises(KeyboardInterrupt):
        first_bad_candidates(library.path, commits[0], commits[-1], interrupt)


def test_commits_that_fail_in_another_way_are_stepped_over(library, bisect):
    other_case = RIGHT.replace("2 * a", "3 * a")
    commits = history(library, RIGHT, "not C", "not C", other_case, WRONG, WRONG)
    before = fingerprint(library.path)
    answer = bisect()
    assert (answer.status, answer["first_bad"]) == (0, commits[4])
    assert "skip" in [step["result"] for step in answer["steps"]]
    assert fingerprint(library.path) == before


def test_skipped_commits_beside_the_culprit_leave_candidates_and_no_answer(library, bisect):
    commits = history(library, RIGHT, "not C", WRONG, WRONG)
    answer = bisect()
    assert (answer.status, answer["first_bad"], answer["candidates"]) == (3, None, commits[1:3])


def test_one_compiler_error_is_told_from_another(library, bisect):
    earlier, later = RIGHT + "int x = earlier;\n", RIGHT + "int x = later;\n"
    commits = history(library, earlier, earlier, earlier, RIGHT, later, "\n\n" + later)
    assert bisect()["first_bad"] == commits[4]


def test_a_crash_is_found_in_a_suite_that_already_had_a_red_case(library, bisect):
    good, _ = history(library, WRONG, WRONG)
    crash = SUITE.replace("return failures", "fflush(0); __builtin_abort()")
    culprit = library.commit({"suite.c": crash})
    assert bisect("--good", good)["first_bad"] == culprit


def test_a_flaky_test_blames_no_commit(library, bisect, tmp_path):
    history(library, RIGHT, RIGHT, RIGHT)
    first_time_only = f"      test -e {tmp_path}/ran || {{ touch {tmp_path}/ran; false; }}\n"
    Path("matrix.yaml").write_text(MATRIX.replace("    junit:", first_time_only + "    junit:"))
    answer = bisect()
    assert answer.status == 3
    assert "suite is flaky, so no commit can be blamed" in answer.err


def test_a_removed_export_can_be_found(library, bisect):
    spare = RIGHT + "int spare;\n"
    commits = history(library, spare, spare, RIGHT, RIGHT)
    assert bisect("--good", commits[0])["first_bad"] == commits[2]


def test_the_cheapest_cell_is_chosen_by_what_its_builds_took_when_they_ran():
    jobs, cells = [], []
    for name, built, status in (
        ("dear", 90, "failed"),
        ("cheap", 9, "failed"),
        ("ok", 1, "passed"),
    ):
        build = JobResult(name, "build", "b", {}, Status.PASSED, cached=True, build_seconds=built)
        test = JobResult(f"t-{name}", "test", "t", {}, Status(status), log="log", needs=(name,))
        jobs += [build, test]
        cells.append(CellResult(name, {}, test.status, (build.id, test.id)))
    run = Run("id", Status.FAILED, "", 0, tuple(cells), tuple(jobs))
    assert [cell.id for cell in cells_by_cost(run)] == ["cheap", "dear"]


def test_a_step_runs_only_the_failing_job_of_one_cell_and_its_needs(library, bisect):
    history(library, RIGHT, WRONG)
    matrix = MATRIX.replace("[plain]", "[one, two]") + "  unrelated: {run: 'true'}\n"
    Path("matrix.yaml").write_text(matrix)
    (step,) = bisect()["steps"]
    assert [job.name for job in load_run(Path(step["report"])).jobs] == ["library", "suite"]


@pytest.mark.parametrize(
    ("sources", "message"), [((RIGHT, RIGHT), "is not bad"), ((WRONG, WRONG), "is not good")]
)
def test_both_ends_are_verified(library, bisect, sources, message):
    answer = bisect("--good", history(library, *sources)[0])
    assert answer.status == 2
    assert message in answer.err


def test_swapped_ends_are_bad_input(library, bisect):
    history(library, WRONG)
    assert "--good must be the older one" in bisect("--good=pr", "--bad=v1.x").err


def test_a_linked_work_tree_serves_as_the_repository(library, bisect):
    commits = history(library, RIGHT, WRONG, WRONG)
    library.git("worktree", "add", "--detach", "../linked")
    assert bisect("--repo=../linked")["first_bad"] == commits[1]


def test_a_named_case_is_followed_past_an_earlier_failure(library, bisect):
    commits = history(library, WRONG, WRONG.replace("2 * a", "3 * a"))
    answer = bisect("--case=doubles")
    assert (answer["first_bad"], answer["failure"]["name"]) == (commits[1], "suite::doubles")
    assert "did you mean 'suite::doubles'?" in bisect("--case=suite::double").err
    assert "doubles does not fail" in bisect("--case=doubles", "--bad=pr~1").err
    assert "suite::adds does not pass there" in bisect("--case=adds", "--good=pr~1").err


def test_a_case_that_two_jobs_fail_needs_its_job(library, bisect):
    history(library, WRONG)
    Path("matrix.yaml").write_text(
        MATRIX.replace("  suite:", "  suite: &suite") + "  twin: *suite\n"
    )
    assert "'adds' may be suite::adds, twin::adds" in bisect("--case=adds").err
