"""Parallel jobs, time limits, signals and kills, with real processes and containers."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest


def start(project, *options):
    command = [sys.executable, "-m", "linkmatrix", *project.words(*options)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def wait_for_log(project, text):
    deadline = time.monotonic() + 300
    while not any(text in log.read_text() for log in project.folder.glob("reports/2*/logs/*")):
        assert time.monotonic() < deadline
        time.sleep(0.1)


def containers(project):
    listing = ["docker", "ps", "--all", "--format", '{{.Label "linkmatrix.store"}}']
    return subprocess.check_output(listing, text=True).count(str(project.store))


def test_jobs_run_side_by_side(project):
    project.matrix(f"""
        axes: {{x: [a, b]}}
        tests:
          meets:
            timeout: 60
            run: cd {project.folder}; touch $X; until [ -e a -a -e b ]; do sleep 0.05; done
        """)
    assert project.run("-j", "2").status == 0


def test_a_measurement_runs_alone_even_beside_another_run(project):
    project.matrix(f"""
        axes: {{x: [a, b, c]}}
        tests:
          other: {{run: 'cd {project.folder}; touch busy.$$; sleep 0.2; rm busy.$$'}}
          measures:
            metrics: {{m: {{pattern: '(?P<value>1)'}}}}
            run: |
              cd {project.folder}; touch busy.$$
              for _ in 1 2 3 4; do test "$(echo busy.*)" = busy.$$; sleep 0.05; done
              rm busy.$$; echo 1
        """)
    runs = [start(project, "-j", "6") for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]


def test_two_runs_at_once_build_each_job_once(project):
    project.matrix(f"""
        axes: {{x: [a, b]}}
        builds: {{it: {{run: 'echo $X >> {project.folder}/built; sleep 1'}}}}
        """)
    runs = [start(project) for _ in range(2)]
    assert [run.wait() for run in runs] == [0, 0]
    assert sorted((project.folder / "built").read_text().split()) == ["a", "b"]


def test_a_time_out_is_a_failure_even_if_the_job_ignores_sigterm(on_each_engine):
    on_each_engine.matrix(
        "tests: {it: {image: base, timeout: 1, run: \"trap '' TERM; sleep 600\"}}"
    )
    it = on_each_engine.run().job("it")
    assert (it["status"], it["reason"]) == ("failed", "timed out after 1 s")
    assert containers(on_each_engine) == 0


def test_what_a_job_leaves_in_the_background_is_ended(project):
    project.matrix("tests: {it: {run: 'set -m; sleep 600 & echo $!'}}")
    status = Path("/proc", project.log(project.run().job("it")).strip(), "stat")
    deadline = time.monotonic() + 60
    while status.exists() and " Z " not in status.read_text():
        assert time.monotonic() < deadline


def test_a_job_over_its_memory_fails_with_that_reason(in_docker):
    in_docker.matrix("tests: {it: {image: base, memory: 32m, run: 'tail /dev/zero'}}")
    it = in_docker.run().job("it")
    assert (it["status"], "32 MiB" in it["reason"]) == ("failed", True)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_jobs_and_still_writes_the_reports(on_each_engine, number):
    project = on_each_engine
    project.matrix("""
        builds: {lib: {image: base, run: 'true'}}
        tests:
          long: {needs: [lib], run: 'echo begun; sleep 600'}
          later: {needs: [lib, long], run: 'true'}
        """)
    run = start(project)
    wait_for_log(project, "begun")
    run.send_signal(number)
    assert run.wait(120) == 130
    latest = project.folder / "reports/latest"
    statuses = {
        j["name"]: j["status"] for j in json.loads((latest / "report.json").read_text())["jobs"]
    }
    assert (statuses["lib"], statuses["long"], statuses["later"]) == ("passed", "error", "error")
    assert all((latest / name).exists() for name in ("junit.xml", "index.html", "summary.md"))
    assert containers(project) == 0


def test_the_run_after_a_kill_resumes_and_removes_what_was_left(in_docker):
    matrix = """
        builds:
          first: {image: base, run: 'true'}
          second: {image: base, needs: [first], run: 'touch $OUT/half; echo begun; sleep 600'%s}
        """
    in_docker.matrix(matrix % "")
    run = start(in_docker)
    wait_for_log(in_docker, "begun")
    run.kill()
    run.wait()
    assert containers(in_docker) == 1
    in_docker.matrix(matrix % ", timeout: 1")
    ran = in_docker.run()
    assert (ran.built, ran.status, containers(in_docker)) == (["second"], 1, 0)


def test_what_a_job_made_unreadable_changes_no_status(project):
    lock_up = "mkdir d; touch d/f; chmod 0 d/f d; chmod a-w ."
    project.matrix(f"""
        builds:
          good: {{run: 'cd $OUT; {lock_up}'}}
          bad: {{run: '{lock_up}; false'}}
        tests: {{it: {{run: 'cd $RESULTS; {lock_up}; false'}}}}
        """)
    # Without its capabilities, root is bound by modes like any owner.
    owner = [] if os.getuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    command = [*owner, sys.executable, "-m", "linkmatrix", *project.words("--json")]
    jobs = json.loads(subprocess.run(command, capture_output=True).stdout)["jobs"]
    assert [job["status"] for job in jobs] == ["passed", "failed", "failed"]
    assert not list((project.store / "scratch").iterdir())
