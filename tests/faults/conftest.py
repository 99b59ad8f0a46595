import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress

import docker
import pytest
from daemons import wait_for

from linkmatrix.store.store import Store

# Every kind of job. While the file `closed` is in its cache, `lib` hangs with half an output.
CHAIN = """
    builds:
      lib:
        image: base
        source: {dir: code}
        keep_tree: true
        caches: [gate]
        run: |
          echo compiling
          cp /usr/bin/true "$OUT/program"; cat first >> "$OUT/lib.txt"
          [[ ! -e $CACHE_GATE/closed ]] || { echo halfway; sleep 600; }
          cat deep/second >> "$OUT/lib.txt"; echo object > lib.o
    checks:
      links: {build: lib, files: [program]}
    tests:
      whole:
        needs: [lib]
        run: cat first deep/second lib.o "$OUT_LIB/lib.txt"
"""


class Chain:
    def __init__(self, project):
        self.project = project
        project.write("code/first", "one\n")
        project.write("code/deep/second", "two\n")
        project.matrix(CHAIN)

    def close_gate(self):
        (closed := Store(self.project.store).area("caches", "gate") / "closed").touch()
        return closed

    def run_right(self, *options):
        """A run that must pass, and whose test must see all of the source, tree and output."""
        ran = self.project.run(*options)
        assert ran.status == 0, ran.said
        assert self.project.log(ran.job("whole")).split() == ["one", "two", "object", "one", "two"]
        return ran


@pytest.fixture
def chain(project):
    return Chain(project)


class Running(subprocess.Popen):
    """A command in a process group of its own, as a shell starts it."""

    def __init__(self, command, project, **options):
        self._project = project
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        super().__init__(command, start_new_session=True, **streams, **options)

    def await_logs(self, text, count=1):
        def logged():
            assert self.poll() is None, self.stdout.read()
            logs = self._project.folder.glob("reports/2*/logs/*")
            return sum(text in log.read_text().splitlines() for log in logs) >= count

        wait_for(logged, f"{text!r} in a log")

    def finish(self):
        self.said = self.communicate(timeout=240)[0]
        assert "Traceback" not in self.said, self.said
        return self.returncode

    def jobs(self):
        report = json.loads((self._project.folder / "reports/latest/report.json").read_text())
        return {job["name"]: (job["status"], job["reason"]) for job in report["jobs"]}


@pytest.fixture
def start(project):
    """Starts the project's run, or other `words`, as a process."""
    processes = []

    def start(*options, python=("-m", "linkmatrix"), words=None, within=(), **popen):
        command = [*within, sys.executable, *python, *(words or project.words(*options))]
        processes.append(Running(list(map(str, command)), project, **popen))
        return processes[-1]

    yield start
    for process in processes:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.communicate()


@pytest.fixture
def containers(project):
    """Gives those of the project's store. A test that fails leaves none behind."""
    api, stores = docker.from_env().api, set()

    def of(store):
        ours = {"label": f"linkmatrix.store={socket.gethostname()}:{store}"}
        return [found["Id"] for found in api.containers(all=True, filters=ours)]

    def containers():
        stores.add(project.store)
        return of(project.store)

    yield containers
    for store in stores | {project.store}:
        for container in of(store):
            with suppress(docker.errors.APIError):
                api.remove_container(container, force=True)
    api.close()
