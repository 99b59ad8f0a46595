"""Nothing is green that did not pass."""

import os

import pytest

PASS = '<testsuite><testcase name="a"/></testsuite>'
FAIL = '<testsuite><testcase name="a"><failure message="wrong sum"/></testcase></testsuite>'
SKIP = '<testsuite><testcase name="a"><skipped message="no peer"/></testcase></testsuite>'


@pytest.mark.parametrize(
    ("junit", "ending", "status", "reason", "exit_status"),
    [
        (PASS, "true", "passed", "", 0),
        (PASS, "exit 7", "failed", "exit status 7", 1),
        (PASS, "false | true", "failed", "exit status 1", 1),
        (PASS, "echo $UNSET", "failed", "exit status 1", 1),
        (PASS, "kill -SEGV $$", "failed", "exit status 139", 1),
        (FAIL, "true", "failed", "1 of 1 test cases failed", 1),
        ("<testsuite/>", "true", "failed", "no test case", 1),
        ("<testsuite", "true", "failed", "$RESULTS/a.xml", 1),
        (PASS, "rm $RESULTS/a.xml", "failed", "no JUnit file *.xml", 1),
        (PASS, "ln -s /etc/passwd $RESULTS/b.xml", "failed", "not a plain file", 1),
        (SKIP, "true", "skipped", "no peer", 3),
        (SKIP, "exit 1", "failed", "exit status 1", 1),
    ],
)
def test_a_tests_verdict(project, junit, ending, status, reason, exit_status):
    project.matrix(f"""
        tests:
          it:
            junit: "*.xml"
            run: |
              echo '{junit}' > "$RESULTS/a.xml"
              {ending}
        """)
    ran = project.run()
    assert (ran.job("it")["status"], ran.status) == (status, exit_status)
    assert reason in ran.job("it")["reason"]
    assert bool(ran.report["totals"]["failed"]) == (status == "failed")


@pytest.mark.parametrize(("said", "status"), [("8 1.5", 0), ("nothing", 1), ("8 nan", 1)])
def test_a_declared_metric_must_be_there(project, said, status):
    project.matrix(rf"""
        tests:
          it: {{run: echo {said}, metrics: {{time: {{pattern: '^(?P<x>\d+) (?P<value>\S+)'}}}}}}
        """)
    ran = project.run()
    assert ran.status == status
    points = [(p["x"], p["value"]) for m in ran.job("it")["metrics"] for p in m["points"]]
    assert points == ([] if status else [(8, 1.5)])


def test_a_failure_blocks_only_what_needs_it(project):
    project.matrix("""
        axes: {x: [good, bad]}
        builds: {lib: {run: 'test $X = good'}, app: {needs: [lib], run: 'true'}}
        tests: {it: {needs: [app], run: 'true'}}
        """)
    ran = project.run()
    assert (ran.status, ran.cells) == (1, {"x=good": "passed", "x=bad": "failed"})
    assert [job["status"] for job in ran.jobs("it")] == ["passed", "blocked"]
    assert "build:lib[x=bad]" in ran.jobs("it")[1]["reason"]


@pytest.mark.parametrize(
    ("script", "entry", "status", "exit_status"),
    [
        ("echo no transport; false", "", "known", 0),
        ("echo another fault; false", "", "failed", 1),
        (": no transport; false", "", "failed", 1),
        ("echo no transport", "", "failed", 1),
        ("true", ", strict: false", "passed", 0),
    ],
)
def test_known_failures(project, script, entry, status, exit_status):
    project.matrix(f"""
        builds: {{lib: {{run: '{script}'}}}}
        tests: {{it: {{needs: [lib], run: 'true'}}}}
        known_failures: [{{job: lib, match: no transport, reason: tracked{entry}}}]
        """)
    for _ in ("built", "cached"):
        ran = project.run()
        assert (ran.job("lib")["status"], ran.status) == (status, exit_status)
        assert ran.job("it")["status"] == ("blocked" if status == "failed" else status)


def test_a_known_failure_of_one_cell_does_not_excuse_another_that_shares_the_job(project):
    project.matrix("""
        axes: {x: [a, b]}
        builds: {lib: {uses: [], run: 'echo boom; false'}}
        known_failures: [{job: lib, when: x == "a", match: boom, reason: tracked}]
        """)
    assert project.run().status == 1


def test_a_known_failure_of_a_check_is_not_matched_by_a_rule_that_passed(project):
    project.matrix("""
        builds: {empty: {run: 'true'}}
        checks: {links: {build: empty}}
        known_failures: [{job: links, match: unreadable, reason: tracked}]
        """)
    links = project.run().job("links")
    assert (links["status"], links["findings"][0]["rule"]) == ("failed", "no-match")


HARDWARE = """
axes: {arch: [sm_90]}
tests:
  cpu: {image: base, run: 'true'}
  gpu: {image: base, requires: ["gpu:${arch}"], run: 'true'}
  after: {image: base, needs: [gpu], run: 'true'}
"""


@pytest.fixture
def no_gpu(project, monkeypatch):
    project.write("bin/nvidia-smi", "#!/bin/sh\necho No devices were found; exit 6\n").chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.folder}/bin:{os.environ['PATH']}")
    project.matrix(HARDWARE)
    return project


def test_lacking_hardware_is_a_skip_that_is_said_first(no_gpu):
    ran = no_gpu.run()
    assert (ran.status, ran.cells) == (0, {"arch=sm_90": "skipped"})
    assert ran.job("gpu")["reason"] == ran.job("after")["reason"]
    assert "requires a GPU" in ran.job("gpu")["reason"]
    closing = ran.said.split("\n\n", 1)[1]
    assert closing.startswith("Not run: 2 jobs (gpu, after): requires a GPU")


@pytest.mark.parametrize("capability", ["gpu", "gpu:sm_90", "rdma"])
def test_require_makes_a_skip_an_error(no_gpu, capability):
    ran = no_gpu.run("--require", capability)
    assert (ran.status, ran.report["status"], ran.report["totals"]["error"]) == (3, "error", 1)
    assert f"{capability} is required" in ran.said


@pytest.mark.parametrize("text", ["", "tests: {it: {requires: [quantum], run: 'true'}}"])
def test_a_run_of_nothing_does_not_pass(project, text):
    project.matrix(text)
    assert project.run().status == 3


def test_images_alone_pass_no_cell(in_docker):
    in_docker.matrix("tests: {it: {image: base, run: 'true'}}")
    ran = in_docker.run("--only", "image")
    assert (ran.status, ran.cells) == (0, {"only=one": "skipped"})


def test_only_says_what_it_left_out(project):
    project.matrix("builds: {lib: {run: 'true'}}\ntests: {it: {needs: [lib], run: 'false'}}")
    ran = project.run("--only", "build,check")
    assert (ran.status, ran.jobs("it")) == (0, [])
    assert "left out 1 of 2 jobs" in ran.said


def test_a_dead_engine_is_an_error_and_latest_is_no_longer_the_green_run(in_docker, monkeypatch):
    in_docker.matrix("""
        tests: {it: {image: base, run: 'true'}}
        known_failures: [{job: it, match: Docker, reason: never for an error, strict: false}]
        """)
    assert in_docker.run().status == 0
    monkeypatch.setenv("DOCKER_HOST", f"unix://{in_docker.folder}/none.sock")
    ran = in_docker.run()
    assert (ran.status, ran.job("it")["status"]) == (3, "error")
    assert "no Docker engine answers" in (in_docker.folder / "reports/latest/junit.xml").read_text()


def test_a_linked_folder_does_not_hide_the_junit_in_it(project):
    project.matrix(f"""
        tests:
          it:
            junit: "*/a.xml"
            run: |
              mkdir $RESULTS/good bad; ln -s $PWD/bad $RESULTS/bad
              echo '{PASS}' > $RESULTS/good/a.xml; echo '{FAIL}' > bad/a.xml
        """)
    assert project.run().job("it")["reason"] == "$RESULTS/bad is not a plain file"
