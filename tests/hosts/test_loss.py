"""A real engine, or the way to it, is lost in the middle of a run."""

import os
import signal
import socket
from contextlib import ExitStack, closing

import docker
import pytest
from daemons import wait_for

from linkmatrix.engines.docker.connection import Connection, address_of
from linkmatrix.spec.hosts import HostEntry

NEVER = "sleep 3601"

# Only a host that does not see the store has the folder /.linkmatrix in its containers.
MATRIX = f"""
    axes: {{cell: [a, b, c]}}
    builds:
      program: {{image: base, uses: [], run: 'echo built > "$OUT/file"'}}
    tests:
      waits:
        needs: [program]
        run: |
          trap 'exit 0' TERM
          if [[ -d /.linkmatrix ]]; then echo on-the-far-host; {NEVER} & wait; fi
          [[ $(cat "$OUT_PROGRAM/file") == built ]]
        source: {{dir: source}}
"""


@pytest.fixture
def endless_on(site, small_image):
    """Makes an engine the far one, whose jobs never end by themselves."""
    site.write("source/file", "")
    site.matrix(MATRIX)

    def prepared(engine):
        list(engine.api.load_image(docker.from_env().api.get_image(small_image)))
        return engine

    return prepared


@pytest.fixture
def doomed(endless_on, new_engine):
    return endless_on(new_engine().start_docker())


def waits(report):
    return [job for job in report["jobs"] if job["name"] == "waits"]


@pytest.mark.parametrize(
    "blow",
    ["SIGKILL", *(pytest.param(it, marks=pytest.mark.long) for it in ("SIGSTOP", "SIGTERM"))],
)
def test_a_matrix_survives_the_loss_of_one_of_two_engines(site, doomed, sshd, start, blow):
    far = {"address": sshd.to(doomed), "slots": 1, "lost_after": 5 if blow == "SIGSTOP" else 60}
    site.hosts(far=far, near={"slots": 1})
    run = start(site)
    wait_for(lambda: doomed.running(NEVER), "a job on the far host")
    doomed.signal(signal.Signals[blow])
    status, report = run.result()
    assert status == 0
    assert [(job["status"], job["host"]) for job in waits(report)] == [("passed", "near")] * 3
    assert [note for note in report["notes"] if note.startswith("host far was lost")]
    assert not any("on-the-far-host" in site.log(job) for job in waits(report))
    (attempt,) = site.folder.glob("reports/latest/logs/*.attempt-1.log")
    assert "on-the-far-host" in attempt.read_text()
    assert "root@" not in (site.folder / "reports/latest/report.json").read_text()


def test_with_no_host_left_jobs_are_errors_even_if_they_leave_gracefully(site, doomed, start):
    site.hosts(far={"address": doomed.address, "slots": 2})
    run = start(site)
    wait_for(lambda: len(doomed.running(NEVER)) == 2, "two jobs")
    doomed.signal(signal.SIGTERM)
    status, report = run.result()
    assert (status, [job["status"] for job in waits(report)]) == (3, ["error"] * 3)


def test_a_job_whose_container_or_connection_is_ended_is_tried_again(
    site, endless_on, far, sshd, start
):
    site.hosts(far={"address": sshd.to(endless_on(far))})
    run = start(site, "--where", "cell == 'a'")
    first = wait_for(lambda: far.running(NEVER), "the job")
    far.api.kill(far.api.containers()[0]["Id"])
    second = wait_for(lambda: set(far.running(NEVER)) - set(first), "the second attempt")
    sshd.signal_sessions(signal.SIGKILL)
    (third,) = wait_for(lambda: set(far.running(NEVER)) - second, "the third attempt")
    assert far.running(NEVER) == [third]
    os.kill(third, signal.SIGKILL)
    status, report = run.result()
    assert (status, waits(report)[0]["status"]) == (0, "passed")


def test_a_connection_that_alone_falls_silent_ends(far, sshd):
    line = Connection(address_of(HostEntry(address=sshd.to(far))), timeout=3)
    with closing(line), line.dial() as connection, ExitStack() as thaw:
        thaw.callback(sshd.signal_sessions, signal.SIGKILL)
        sshd.signal_sessions(signal.SIGSTOP)
        connection.settimeout(60)
        assert connection.recv(1) == b""


def test_a_quiet_tls_connection_is_kept_under_watch(far, certificates):
    line = Connection(
        address_of(HostEntry(address=f"tcp://127.0.0.1:{far.port}", tls=certificates)), 60
    )
    with closing(line), line.dial() as connection:
        assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) <= 60


def test_ctrl_c_does_not_wait_for_a_silent_host_and_the_next_run_cleans_up(
    site, doomed, sshd, start
):
    site.hosts(far={"address": sshd.to(doomed), "slots": 1, "lost_after": "1h"})
    run = start(site)
    wait_for(lambda: doomed.running(NEVER), "the job")
    doomed.signal(signal.SIGSTOP)
    run.send_signal(signal.SIGINT)
    assert run.result()[0] == 130

    sshd.forget()
    connecting = start(site)
    wait_for(lambda: sshd.received(b"/_ping"), "the next run to call")
    connecting.send_signal(signal.SIGINT)
    assert connecting.result()[0] == 130

    doomed.signal(signal.SIGCONT)
    assert site.run("--only", "build").status == 0
    assert doomed.api.containers(all=True) == []


@pytest.mark.long
def test_a_host_that_dies_while_a_tree_travels_costs_no_job(site, new_engine, sshd, start):
    engine = new_engine().start_docker()
    (site.folder / "source").mkdir()
    (site.folder / "source/large").write_bytes(bytes(50 << 20))
    site.matrix("axes: {cell: [a, b]}\ntests: {t: {image: base, source: {dir: source}, run: ls}}")
    site.hosts(near={"slots": 1}, far={"address": sshd.to(engine), "slots": 1})
    run = start(site)
    wait_for(lambda: any("tree" in name for name in engine.volumes()), "the transfer")
    engine.signal(signal.SIGKILL)
    status, report = run.result()
    assert status == 0
    assert {job["host"] for job in report["jobs"]} == {"near"}


def test_a_job_that_kills_itself_has_failed_and_no_host_is_blamed(site):
    site.hosts(near={})
    site.matrix("""
        tests:
          group: {image: base, run: kill 0}
          itself: {image: base, run: kill -KILL $$}
          forger: {image: base, run: 'echo "linkmatrix: ended 0" >&2; exit 5'}
    """)
    ran = site.run()
    reasons = [ran.job(name)["reason"] for name in ("group", "itself", "forger")]
    assert reasons == ["exit status 143", "exit status 137", "exit status 5"]
    assert not list(site.folder.glob("reports/latest/logs/*attempt*"))
