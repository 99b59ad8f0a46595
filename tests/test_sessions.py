import subprocess
import sys

import pytest


@pytest.fixture
def nox(project):
    project.write("noxfile.py", "from linkmatrix.sessions import register\nregister('matrix.yaml')")
    project.matrix(f"""
        axes: {{cuda: [12.9, 12-9, 12.10]}}
        profiles: {{nightly: {{axes: {{cuda: [12.9]}}}}}}
        builds:
          it:
            run: echo $CUDA >> {project.folder}/built; test $CUDA != 12-9
        """)

    def run(*words):
        command = [sys.executable, "-m", "nox", *words, "--", *project.words()[1:]]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def built(project):
    return (project.folder / "built").read_text().split()


def test_each_cell_is_a_session(nox):
    listed = nox("-l").stdout
    assert all(f"cell(cuda={value})" in listed for value in ("12.9", "12-9", "12.10"))


@pytest.mark.parametrize("choice", [("-s", "cell(cuda=12.9)"), ("-t", "cuda=12.9"), ("-t", "12.9")])
def test_a_cell_runs_alone(nox, project, choice):
    assert nox(*choice).returncode == 0
    assert built(project) == ["12.9"]


def test_the_matrix_session_shares_the_store_and_fails_with_a_cell(nox, project):
    assert nox("-s", "nightly").returncode == 0
    assert nox("-s", "matrix").returncode == 1
    assert sorted(built(project)) == ["12-9", "12.10", "12.9"]


def test_a_broken_matrix_fails_its_session_with_the_message(nox, project):
    project.matrix("bulids: {}")
    done = nox("-s", "matrix")
    assert done.returncode == 1
    assert "did you mean 'builds'" in done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("matrix", "words", "kept"),
    [
        ("bulids: {}", ("-s", "matrix"), False),
        ("bulids: {}", ("-s", "nightly"), False),
        ("bulids: {}", ("-t", "12.9"), False),
        (None, ("-s", "cell(cuda=typo)"), False),
        ("bulids: {}", ("-l", "-s", "matrix"), True),
    ],
)
def test_a_refused_session_withdraws_the_older_run(nox, project, matrix, words, kept):
    assert project.run("--profile", "nightly").status == 0
    if matrix:
        project.matrix(matrix)
    assert (nox(*words).returncode == 0) == kept
    assert (project.folder / "reports/latest/report.json").exists() == kept


def test_a_session_prints_no_debug_lines_of_the_docker_library(nox, in_docker):
    in_docker.matrix("tests: {it: {image: base, run: 'true'}}")
    done = nox("-s", "matrix")
    assert done.returncode == 0
    assert {line.split(" > ")[0] for line in done.stderr.splitlines() if " > " in line} == {"nox"}
