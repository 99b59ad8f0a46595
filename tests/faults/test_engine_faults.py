"""The engine dies, or is slow, at one chosen call. A proxy of the test's own stands before it."""

import random
import re
import socket
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

import pytest
from daemons import wait_for

from linkmatrix.engines.docker.connection import address_of
from linkmatrix.spec.hosts import HostEntry

CALL = re.compile(rb"^[A-Z]+ /(?!_ping)\S* HTTP/1\.1")


class Proxy:
    """`sees` gets each piece that a client sends, before the engine does."""

    def __init__(self, path, engine, sees):
        self._engine, self._sees = engine, sees
        self._sockets = [socket.create_server(str(path), family=socket.AF_UNIX)]
        Thread(target=self._serve, daemon=True).start()

    def _serve(self):
        with suppress(OSError):
            while True:
                client, engine = self._sockets[0].accept()[0], socket.socket(socket.AF_UNIX)
                self._sockets += [client, engine]
                engine.connect(self._engine)
                Thread(target=self._pass_on, args=(client, engine, self._sees), daemon=True).start()
                Thread(target=self._pass_on, args=(engine, client, None), daemon=True).start()

    def _pass_on(self, source, target, sees):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if sees:
                    sees(self, data)
                target.sendall(data)
        if not sees:  # a call that has been sent goes on, even if its client is dead
            with suppress(OSError):
                target.shutdown(socket.SHUT_RDWR)

    def die(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def close(self):
        self.die()
        for each in self._sockets:
            each.close()


@pytest.fixture
def through_proxy(in_docker):
    engine = address_of(HostEntry()).url.path

    @contextmanager
    def through(sees):
        with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
            proxy = Proxy(Path(folder, "socket"), engine, sees)
            patch.setenv("DOCKER_HOST", f"unix://{folder}/socket")
            try:
                yield
            finally:
                proxy.close()

    return through


def test_an_engine_that_dies_at_any_call_fails_no_job_and_spoils_no_later_run(
    project, chain, through_proxy, containers
):
    def run_until(last):
        """Gives the run, and the kind of each call."""
        calls = []

        def sees(proxy, data):
            if call := CALL.match(data):
                calls.append(re.sub(rb"[0-9a-f]{24,}|\?\S*", b"", call[0]))
                if len(calls) == last:
                    proxy.die()

        with through_proxy(sees):
            return project.run("-j", "1"), calls

    chain.run_right()
    project.store = project.store.with_name("counted")
    ran, calls = run_until(None)
    assert ran.status == 0
    # One call of each kind that concerns a container, and one of the others.
    numbers = list(range(1, len(calls) + 1))
    random.Random(1).shuffle(numbers)
    chosen = {calls[n - 1] if b"/containers/" in calls[n - 1] else None: n for n in numbers}
    statuses = set()
    for last in chosen.values():
        project.store = project.store.with_name(f"store-{last}")
        ran, made = run_until(last)
        jobs = {job["status"] for job in ran.report["jobs"]}
        assert ran.status == (0 if jobs == {"passed"} else 3), (made[-1], ran.said)
        assert jobs <= {"passed", "error", "blocked"}, (made[-1], ran.said)
        assert ran.status == 0 or re.search("lost the engine|no Docker engine answers", ran.said)
        statuses.add(ran.status)
        chain.run_right()
        wait_for(lambda: not containers(), "the containers to go", seconds=30)
    assert 3 in statuses


def test_a_container_that_a_killed_run_had_only_asked_for_is_removed_too(
    project, chain, through_proxy, start, containers
):
    asked, granted = Event(), Event()

    def sees(proxy, data):
        # A check's: the engine would refuse one whose bind mounts the next run has swept away.
        if b'"Entrypoint"' in data and b'"Mounts"' not in data and not asked.is_set():
            asked.set()
            granted.wait(240)

    with through_proxy(sees):
        killed = start("--only", "check")
        assert asked.wait(240)
        killed.kill()
        killed.wait()
        project.matrix("""
            builds:
              it:
                image: base
                caches: [gate]
                run: echo begun; until [[ -e $CACHE_GATE/open ]]; do sleep 0.05; done
            """)
        following = start()
        following.await_logs("begun")
        (own,) = containers()
        granted.set()
        wait_for(lambda: set(containers()) - {own}, "the engine to make the container")
        (project.store / "areas/caches/gate/open").touch()
        assert following.finish() == 0
    assert containers() == []
