import json
import os
import pty
import shlex
import subprocess
import sys

import pytest

from linkmatrix.cli import main

TWO_CELLS = """
axes: {x: [good, "it's bad"]}
exclude: []
builds:
  lib:
    run: |
      echo noise
      [ "$X" = good ] || { echo "lib.c:3:1: error: expected a semicolon"; exit 2; }
"""


def test_a_run_ends_with_what_failed_and_a_command_that_runs_just_that_cell(project, capfd):
    project.matrix(TWO_CELLS)
    assert main(project.words()) == 1
    closing, progress = capfd.readouterr()
    assert "error: expected a semicolon" in closing
    assert "\x1b" not in progress
    assert "[2/2]" in progress
    words = shlex.split(closing.split("again: ")[1].splitlines()[0])
    assert main([*words[1:], "--json"]) == 1
    assert [c["values"] for c in json.loads(capfd.readouterr().out)["cells"]] == [{"x": "it's bad"}]


def test_a_run_with_no_engine_says_so_once_and_lists_no_job(in_docker, capfd, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{in_docker.folder}/none.sock")
    in_docker.matrix("axes: {x: [a, b]}\ntests: {it: {image: base, run: 'true'}}")
    assert main(in_docker.words()) == 3
    blank, *lines = capfd.readouterr().out.splitlines()
    assert (blank, [line.split()[0] for line in lines]) == ("", ["Error:", "Error.", "Report:"])


def test_a_terminal_shows_the_running_jobs_live(project):
    project.matrix("tests: {slow: {run: sleep 1}}")
    ours, theirs = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "CI": ""}
    command = [sys.executable, "-m", "linkmatrix", *project.words()]
    shown = b""
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=env) as run:
        while b"Report:" not in shown:
            shown += os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert run.returncode == 0
    assert b"running" in shown
    assert b"\x1b[2K" in shown


def test_plan_gives_cells_exclusions_and_jobs_and_needs_no_engine(project, capfd, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{project.folder}/none.sock")
    project.matrix(TWO_CELLS.replace("[]", "[{x: good, reason: too easy}]"))
    assert main(["plan", "--json"]) == 0
    plan = json.loads(capfd.readouterr().out)
    assert [cell["values"] for cell in plan["cells"]] == [{"x": "it's bad"}]
    assert plan["excluded"] == [{"values": {"x": "good"}, "reason": "too easy"}]
    assert [(job["kind"], job["name"]) for job in plan["jobs"]] == [("build", "lib")]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["-f", "absent.yaml"], "absent.yaml"),
        (["--profile", "nightly"], "nightly"),
        (["--where", 'y == "1"'], "'y'"),
        (["--only", "tests"], "is not one of"),
        (["-j", "0"], "above 0"),
        (["--source", "lib"], "lacks"),
        (["--source", "lib=."], "has a source to replace; there is none"),
        (["--require", "gpu:hopper"], "gpu:hopper"),
        (["--store", "matrix.yaml"], "cannot keep a store"),
        (["--reports", "matrix.yaml"], "not a folder"),
        (["--no-cach"], "unrecognized"),
    ],
)
def test_bad_input_is_a_message_and_status_2(project, options, said):
    project.matrix(TWO_CELLS)
    ran = project.run(*options)
    assert ran.status == 2
    assert said in ran.report["error"]
    assert not list(project.folder.glob("reports/2*"))


def test_a_missing_source_is_bad_input_before_anything_runs(project):
    project.matrix("builds: {lib: {source: {dir: absent}, run: 'true'}}")
    ran = project.run()
    assert (ran.status, "build lib" in ran.said, "absent" in ran.said) == (2, True, True)


def test_init_writes_a_matrix_that_runs_as_it_is(on_each_engine):
    assert main(["init"]) == 0
    ran = on_each_engine.run()
    assert (ran.status, list(ran.cells.values())) == (0, ["passed"] * 4)


def test_init_overwrites_nothing(project, capfd):
    project.write("noxfile.py", "# mine")
    assert main(["init"]) == 0
    assert 'register("matrix.yaml")' in capfd.readouterr().out
    project.write("hello/hello.c", "edited")
    assert main(["init"]) == 2
    assert (project.folder / "noxfile.py").read_text() == "# mine"
    assert (project.folder / "hello/hello.c").read_text() == "edited"
