import json
import os
import signal
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import pytest

from linkmatrix.cli import main
from linkmatrix.engines.log import open_log
from linkmatrix.engines.registry import make_engine
from linkmatrix.images.model import Recipe
from linkmatrix.plan.planner import make_plan
from linkmatrix.sources.snapshot import snapshot
from linkmatrix.spec.hosts import HostEntry
from linkmatrix.spec.matrix import load
from linkmatrix.spec.model import Source
from linkmatrix.store.store import Store

REPOSITORY = Path(__file__).parent.parent


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would every process that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _never_the_users_store(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("LINKMATRIX_STORE", str(tmp_path_factory.getbasetemp() / "default-store"))
    monkeypatch.delenv("LINKMATRIX_CACHE", raising=False)
    monkeypatch.delenv("LINKMATRIX_LAUNCHER", raising=False)


class Images:
    """The images of the repository's own matrix, made by the product when first asked for."""

    def __init__(self, engine, store):
        self._engine, self._store, self._made = engine, store, {}
        plan = make_plan(load(REPOSITORY / "matrix.yaml"), profile="nightly")
        self._jobs = {job.id: job for job in plan.jobs if job.kind == "image"}

    def id(self, name, **values):
        wanted = {"cuda": "12.9", **values}
        for job in self._jobs.values():
            if job.name == name and all(job.values.get(k, v) == v for k, v in wanted.items()):
                return self._make(job).id
        raise LookupError(f"matrix.yaml has no image {name} for {wanted}")

    def _make(self, job):
        if job.id not in self._made:
            image = job.spec
            context = image.build and snapshot(Source(dir=image.build), REPOSITORY, self._store)
            base = job.image and self._make(self._jobs[job.image])
            recipe = Recipe(
                job.name,
                debian=image.debian,
                context=context and context.path,
                context_digest=context and context.digest,
                base=base,
                args=image.args,
            )
            with open_log(self._store.area("logs", "images") / f"{job.name}.log") as log:
                made = self._engine.image(recipe, log, Event(), refresh=False, keep=False)
            self._made[job.id] = made
        return self._made[job.id]

    def run(self, name, script, folder, check=True, **values):
        """Runs bash in the image, with the folder at its own path as the working directory."""
        command = ["docker", "run", "--rm", "--network=none", "--memory=4g", "--shm-size=1g"]
        command += [f"--user={os.getuid()}:{os.getgid()}", "--env=HOME=/tmp"]
        command += ["-v", f"{folder}:{folder}", "-w", str(folder), self.id(name, **values)]
        command += ["bash", "-euo", "pipefail", "-c", script]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done


def _shared_by_workers(tmp_path_factory):
    own = tmp_path_factory.getbasetemp()
    return own.parent if "PYTEST_XDIST_WORKER" in os.environ else own


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    store = Store(_shared_by_workers(tmp_path_factory) / "image-store")
    engine = make_engine(HostEntry(), store)
    with engine.connect():
        yield Images(engine, store)


@dataclass
class Ran:
    status: int
    report: dict
    said: str

    def jobs(self, name):
        return [job for job in self.report["jobs"] if job["name"] == name]

    def job(self, name):
        (only,) = self.jobs(name)
        return only

    @property
    def built(self):
        builds = (job for job in self.report["jobs"] if job["kind"] == "build")
        return sorted(job["name"] for job in builds if job["log"] and not job["cached"])

    @property
    def cells(self):
        return {cell["id"]: cell["status"] for cell in self.report["cells"]}


class Project:
    """A folder with a matrix, a store and reports of its own, and the command line run in it."""

    HEAD = "version: 1\nimages: {base: {debian: trixie}}\n"

    def __init__(self, folder, capfd):
        self.folder, self.store, self._capfd = folder, folder.parent / "store", capfd
        self.engine = "host"

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def matrix(self, text):
        """With the version, the image `base`, and one cell unless the text has axes."""
        text = textwrap.dedent(text)
        axes = "" if "axes:" in text else "axes: {only: [one]}\n"
        return self.write("matrix.yaml", self.HEAD + axes + text)

    def words(self, *options):
        return ["run", "--engine", self.engine, "--store", str(self.store), *options]

    def run(self, *options):
        self._capfd.readouterr()
        status = main(self.words("--json", *options))
        out, err = self._capfd.readouterr()
        return Ran(status, json.loads(out), err)

    def log(self, job):
        return (self.folder / "reports/latest" / job["log"]).read_text(errors="replace")


@pytest.fixture
def project(tmp_path, capfd, monkeypatch):
    """Runs on the host engine."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return Project(folder, capfd)


@pytest.fixture
def in_docker(project):
    project.engine = "docker"
    return project


@pytest.fixture(params=["host", "docker"])
def on_each_engine(project, request):
    project.engine = request.param
    return project
