"""Tries and paired measurements, and what a host or a signal does in the middle of them."""

import json
import signal
import subprocess
import sys
import threading
import time
from itertools import count
from pathlib import Path

import pytest

from linkmatrix.cli import main
from linkmatrix.engines.base import HostLost, Preempted
from linkmatrix.engines.host.engine import HostEngine
from linkmatrix.errors import InfrastructureError


@pytest.fixture
def mishap(monkeypatch):
    """Makes the engine raise, in place of the given run of the test `it`."""

    def arrange(error, at):
        real, runs = HostEngine.run, count(1)

        def run(self, task, log, stop):
            if not task.is_probe and task.name.startswith("test:it") and next(runs) == at:
                raise error("the node went away")
            return real(self, task, log, stop)

        monkeypatch.setattr(HostEngine, "run", run)

    return arrange


@pytest.mark.parametrize(
    ("error", "status", "flaky"),
    [(Preempted, "passed", True), (InfrastructureError, "failed", False)],
)
def test_an_error_in_a_retry_does_not_take_the_failure_back(project, mishap, error, status, flaky):
    project.matrix(f"""
        tests: {{it: {{retries: 1, run: 'touch $RESULTS/f; ! mkdir {project.folder}/tried'}}}}
        """)
    mishap(error, at=2)
    it = project.run().job("it")
    assert (it["status"], it["flaky"]) == (status, flaky)


def backport(project, repeat):
    repository = project.write("repo/side", "base\n").parent
    git = "git -c user.name=t -c user.email=t@example.org"
    commits = f"git init -q; git add .; {git} commit -qm a; echo head > side; {git} commit -sqam b"
    subprocess.run(["bash", "-ec", commits], cwd=repository, check=True)
    project.matrix(f"""
        builds: {{lib: {{source: {{dir: repo}}, run: cp side $OUT}}}}
        tests:
          it:
            needs: [lib]
            repeat: {repeat}
            metrics: {{t: {{pattern: '(?P<value>1)'}}}}
            run: cat $OUT_LIB/side >> {project.folder}/order; echo 1
        """)
    sides = ["--repo", "repo", "--base", "HEAD~", "--head", "HEAD"]
    return ["backport", *project.words("-j", "1")[1:], *sides]


def test_a_backport_measures_base_and_head_in_turns(project):
    main(backport(project, 3))
    assert (project.folder / "order").read_text().split() == ["base", "head", "head", "base"] * 2


def latest_status(project):
    report = json.loads((project.folder / "reports/latest/report.json").read_text())
    return report["jobs"][-1]["status"]


@pytest.mark.parametrize(("error", "status"), [(Preempted, "passed"), (HostLost, "error")])
def test_a_paired_measurement_on_one_slot_ends_after_a_mishap(project, mishap, error, status):
    mishap(error, at=2)
    main(backport(project, 2))
    assert latest_status(project) == status


def wait_until(holds):
    deadline = time.monotonic() + 120
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def start(words):
    command = [sys.executable, "-m", "linkmatrix", *words]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)


def test_an_interruption_ends_a_paired_measurement_of_quick_repetitions(project):
    run, order = start(backport(project, 1000)), project.folder / "order"
    wait_until(order.exists)
    run.send_signal(signal.SIGINT)
    assert (run.wait(120), latest_status(project)) == (130, "error")
    log = next(project.folder.glob("reports/latest/logs/test-it*")).read_text()
    assert "interrupted" in log.splitlines()[-1]


def test_a_build_on_the_host_does_not_outlive_a_killed_run(project):
    pid = project.folder / "pid"
    project.matrix(f"builds: {{it: {{run: 'sleep 600 & echo $! > p; mv p {pid}; wait'}}}}")
    run = start(project.words())
    wait_until(pid.exists)
    run.kill()
    run.wait()

    def ended():
        try:
            return " Z " in Path("/proc", pid.read_text().strip(), "stat").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    wait_until(ended)


def test_a_signal_that_lands_on_a_jobs_thread_still_stops_the_run(project, monkeypatch):
    project.matrix("tests: {it: {timeout: 20, run: sleep 600}}")
    real = HostEngine.run

    def run(*arguments):
        time.sleep(0.2)  # until the scheduler waits
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        return real(*arguments)

    monkeypatch.setattr(HostEngine, "run", run)
    ran = project.run()
    assert (ran.status, ran.job("it")["reason"]) == (130, "the run was interrupted")
