import json
import re
import shlex
import shutil
from dataclasses import fields
from pathlib import Path

import pytest
from docs_examples import DOCS, blocks

from linkmatrix.cli import main
from linkmatrix.results.model import JobResult, Run

PASSED, SKIPPED = "<testcase/>", "<testcase><skipped/></testcase>"
FAILED, ERROR = "<testcase><failure/></testcase>", "<testcase><error/></testcase>"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def suite(name, cases):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(f'<testsuite name="s">{cases}</testsuite>')
    return name


@pytest.mark.parametrize(
    ("files", "code", "status", "totals"),
    [
        ([PASSED, PASSED + SKIPPED], 0, "passed", [2, 0, 0, 1]),
        ([PASSED, SKIPPED], 0, "passed", [1, 0, 0, 1]),
        ([PASSED, ""], 3, "error", [1, 0, 1, 0]),
        ([PASSED, '<testsuite tests="0"/>'], 3, "error", [1, 0, 1, 0]),
        ([PASSED + '<testsuite tests="0"/>'], 0, "passed", [1, 0, 0, 0]),
        ([PASSED + '<testsuite tests="2" skipped="2"/>'], 0, "passed", [1, 0, 0, 0]),
        ([PASSED + '<testsuite tests="2"/>'], 1, "failed", [1, 0, 1, 0]),
        ([PASSED, FAILED], 1, "failed", [1, 1, 0, 0]),
        ([ERROR], 1, "failed", [0, 0, 1, 0]),
        ([SKIPPED], 3, "error", [0, 0, 0, 1]),
        ([""], 3, "error", [0, 0, 1, 0]),
    ],
)
def test_files_are_added_up(capsys, files, code, status, totals):
    names = [suite(f"{index}/out.xml", cases) for index, cases in enumerate(files)]
    assert main(["report", *names, "--reports", "to", "--json"]) == code
    document = json.loads(capsys.readouterr().out)
    assert (document["status"], list(document["totals"].values())) == (status, totals)
    assert document == json.loads(Path("to/latest/report.json").read_text())


def test_what_was_not_run_is_said_first(capsys):
    main(["report", suite("a.xml", FAILED), suite("b.xml", SKIPPED), suite("c.xml", "")])
    assert capsys.readouterr().out.startswith(
        "not run: b.xml: every test case was skipped\n"
        "failed: a.xml: 1 of 1 test cases failed\n"
        "error: c.xml: it holds no test case\n"
    )


def test_a_folder_is_searched_and_nothing_is_counted_twice(capsys):
    suite("a.xml", PASSED)
    suite("deep/er/B.XML", FAILED)
    suite("notes.txt", FAILED)
    for _ in range(2):
        assert main(["report", ".", "deep", "deep/../a.xml"]) == 1
        assert "1 passed, 1 failed" in capsys.readouterr().out


def test_linked_folders_are_read_once_even_in_a_cycle(capsys):
    suite("results/a.xml", PASSED)
    suite("elsewhere/b.xml", FAILED)
    links = {"node": "../elsewhere", "again": "node", "here": ".", "same.xml": "a.xml"}
    for name, target in links.items():
        Path("results", name).symlink_to(target)
    Path("elsewhere/back").symlink_to("../results")
    assert main(["report", "results"]) == 1
    assert "1 passed, 1 failed" in capsys.readouterr().out


@pytest.mark.parametrize("target", ["../unmounted", "node"])
def test_a_link_to_nothing_may_be_a_nodes_results(capsys, target):
    suite("results/a.xml", PASSED)
    Path("results/node").symlink_to(target)
    assert main(["report", "results"]) == 3
    assert f"results/node is a link to {target}, which is not there" in capsys.readouterr().err


def test_of_a_reports_folder_the_latest_run_counts_once(project):
    for cases in FAILED, PASSED:
        command = f'echo "<testsuite>{cases}</testsuite>" >$RESULTS/a.xml'
        project.matrix(f"tests: {{t: {{junit: a.xml, run: '{command}'}}}}")
        project.run("--reports", "results")
    assert main(["report", "results"]) == 0
    assert json.loads(Path("reports/latest/report.json").read_text())["totals"]["passed"] == 1


def test_a_tilde_is_the_home_folder_in_every_path(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    project.matrix("tests: {t: {run: 'true'}}")
    run = ["run", "--engine=host", "-f", "~/project/matrix.yaml", "--store=~/s", "--reports", "~/r"]
    assert main([*run, "--history=~/h.sqlite"]) == 0
    assert main(["report", "~/r/latest/junit.xml", "--reports=~/again"]) == 0
    shutil.copy("/bin/true", tmp_path)
    assert main(["inspect", "~/true"]) == 0
    assert all((tmp_path / name).exists() for name in ("s", "r/latest", "h.sqlite", "again"))
    assert not Path("~").exists()
    assert main([*run, "--typo"]) == 2
    assert not (tmp_path / "r/latest/report.json").exists()
    assert main(["plan", "-f", "~no-such-user/matrix.yaml"]) == 2


@pytest.mark.parametrize(
    ("name", "cause"),
    [("cut.xml", "is not valid XML"), ("absent.xml", "no such file"), ("empty", "holds no .xml")],
)
def test_one_bad_input_stops_the_command_before_it_writes(capsys, name, cause):
    Path("cut.xml").write_text("<testsuite><testcase/>")
    Path("empty").mkdir()
    assert main(["report", suite("good.xml", PASSED), name]) == 2
    assert f"{name}: {cause}" in capsys.readouterr().err
    assert not Path("reports").exists()


def test_the_example_of_the_manual_gives_its_output(capsys):
    (xml,), (command,) = blocks("reference/reports.md", "xml"), blocks("reference/reports.md", "sh")
    Path("results").mkdir()
    Path("results/ring.xml").write_text(xml)
    assert main(shlex.split(command)[1:]) == 1
    output = re.sub(r"\d{8}-[\d-]+", "<run id>", capsys.readouterr().out)
    assert output in blocks("reference/reports.md", "text")


def test_the_manual_names_every_field_of_a_run_and_a_job():
    spans = re.findall("`(.+?)`", (DOCS / "reference/reports.md").read_text())
    named = set(re.findall(r"\w+", " ".join(spans)))
    assert {field.name for each in (Run, JobResult) for field in fields(each)} <= named
