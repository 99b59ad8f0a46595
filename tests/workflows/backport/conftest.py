import json
from dataclasses import dataclass

import pytest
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
