import json
import re
import shlex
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
        ([PASSED, SKIPPED, ""], 0, "passed", [1, 0, 0, 1]),
        ([PASSED, FAILED], 1, "failed", [1, 1, 0, 0]),
        ([ERROR], 1, "failed", [0, 0, 1, 0]),
        ([SKIPPED], 3, "error", [0, 0, 0, 1]),
        ([""], 3, "error", [0, 0, 0, 0]),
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
        "not run: b.xml: every test case was skipped\nc.xml holds no test case\nfailed: a.xml"
    )


def test_a_folder_is_searched_and_nothing_is_counted_twice(capsys):
    suite("a.xml", PASSED)
    suite("deep/er/B.XML", FAILED)
    suite("notes.txt", FAILED)
    for _ in range(2):
        assert main(["report", ".", "deep", "deep/../a.xml"]) == 1
        assert "1 passed, 1 failed" in capsys.readouterr().out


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
    (xml,), (command,) = blocks("reports.md", "xml"), blocks("reports.md", "sh")
    Path("results").mkdir()
    Path("results/ring.xml").write_text(xml)
    assert main(shlex.split(command)[1:]) == 1
    output = re.sub(r"\d{8}-[\d-]+", "<run id>", capsys.readouterr().out)
    assert output in blocks("reports.md", "text")


def test_the_manual_names_every_field_of_a_run_and_a_job():
    spans = re.findall("`(.+?)`", (DOCS / "reports.md").read_text())
    named = set(re.findall(r"\w+", " ".join(spans)))
    assert {field.name for each in (Run, JobResult) for field in fields(each)} <= named
