import json
from dataclasses import dataclass

import pytest
from forges import Forge
from git_projects import Project
from small_library import FILES, MATRIX
from traced_projects import Traced

from linkmatrix.cli import main


@dataclass
class Answer:
    status: int
    out: str
    err: str

    def __getitem__(self, key):
        return json.loads(self.out)[key]

    def names(self, key):
        return [each["name"] for each in self[key]]


@pytest.fixture
def cli(capfd):
    def run(*words):
        capfd.readouterr()
        return Answer(main([str(word) for word in words]), *capfd.readouterr())

    return run


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A C library in git, on the branch `pr` off `v1.x`. Its matrix is in the working folder."""
    project = Project(tmp_path / "project", FILES)
    project.git("branch", "v1.x")
    project.git("switch", "-c", "pr")
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/matrix.yaml").write_text(MATRIX)
    monkeypatch.chdir(tmp_path / "ci")
    monkeypatch.setenv("LINKMATRIX_STORE", str(tmp_path / "store"))
    return project


@pytest.fixture
def traced(tmp_path, monkeypatch, cli):
    (tmp_path / "ci").mkdir()
    monkeypatch.chdir(tmp_path / "ci")
    monkeypatch.setenv("LINKMATRIX_STORE", str(tmp_path / "store"))
    return Traced(tmp_path, cli)


@pytest.fixture
def forge(tmp_path, monkeypatch):
    """The C library on a forge, with the branch `v1.x`. `project` is a clone, beside the matrix."""
    forge = Forge(tmp_path / "forge", FILES)
    forge.git("branch", "v1.x")
    forge.push("v1.x", {"VERSION": "1"})
    forge.push("main", {"VERSION": "2"})
    forge.clone = tmp_path / "project"
    forge.git("clone", "--no-local", ".", forge.clone)
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci/matrix.yaml").write_text(MATRIX)
    monkeypatch.chdir(tmp_path / "ci")
    monkeypatch.setenv("LINKMATRIX_STORE", str(tmp_path / "store"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in (
        "GITHUB_SERVER_URL",
        "GITHUB_API_URL",
        "GH_TOKEN",
        "CI_SERVER_URL",
        "CI_API_V4_URL",
    ):
        monkeypatch.delenv(name, raising=False)
    return forge
