import os
import shutil
import sys
import tempfile
from pathlib import Path

import pytest
from daemons import need_root, wait_for
from slurm_cluster import running_cluster

from linkmatrix.cli import main


@pytest.fixture(autouse=True)
def _apptainer_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    assert shutil.which("apptainer"), "run .ci/install-test-packages"


@pytest.fixture(scope="session")
def store_with_base(tmp_path_factory):
    """One store for all tests, so that the image is kept and converted once."""
    need_root("run Apptainer with neither FUSE nor a setuid installation")
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "matrix.yaml").write_text(
        "version: 1\naxes: {only: [one]}\nimages: {base: {debian: trixie}}\n"
        "tests: {t: {image: base, run: 'true'}}\n"
    )
    store = folder / "a, store"
    options = ["--store", str(store), "--reports", str(folder / "reports"), "--keep-images"]
    assert main(["run", "-f", str(folder / "matrix.yaml"), "--only=image", *options]) == 0
    return store


@pytest.fixture
def in_apptainer(project, store_with_base):
    project.engine, project.store = "apptainer", store_with_base
    return project


@pytest.fixture(scope="module")
def _cluster():
    # Not under pytest's own folder: the path of a socket must be short.
    with (
        tempfile.TemporaryDirectory(prefix="slurm-") as folder,
        running_cluster(Path(folder)) as cluster,
    ):
        yield cluster


@pytest.fixture
def cluster(_cluster, monkeypatch):
    monkeypatch.setenv("SLURM_CONF", str(_cluster.configuration))
    yield _cluster
    _cluster.ask("scancel", "--me")
    wait_for(lambda: not _cluster.queue(), "an empty queue")


@pytest.fixture
def on_slurm(in_apptainer, cluster):
    """The project, with a hosts file that `slurm(entry)` rewrites."""
    project = in_apptainer

    def slurm(entry):
        project.write("hosts.yaml", f"hosts: {{hpc: {{engine: apptainer, slurm: {entry}}}}}")

    def words(*options):
        return ["run", "--hosts", "hosts.yaml", "--store", str(project.store), *options]

    project.slurm, project.words = slurm, words
    slurm("{}")
    return project
