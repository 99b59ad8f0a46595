import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from pathlib import Path
from types import MappingProxyType

import pytest
from sample_runs import job, marked_up, report_document, run_of, two_matrices, written

from linkmatrix.errors import InfrastructureError, InputError
from linkmatrix.report.files import new_run_folder, write_reports
from linkmatrix.report.json import load_run
from linkmatrix.report.latest import point_latest
from linkmatrix.results.model import Case, Run, Status

ODD = run_of(job("caf\udce9", values=MappingProxyType({"cuda": "12.10"})))


@pytest.mark.parametrize("run", [two_matrices(), marked_up(), ODD])
def test_four_reports_are_written_and_the_run_reads_back(tmp_path, run):
    folder = written(run, tmp_path)
    names = {"report.json", "junit.xml", "index.html", "summary.md", "logs"}
    assert {path.name for path in folder.iterdir()} == names
    run = replace(run, id=folder.name)
    assert load_run(folder) == run
    assert json.loads((folder / "report.json").read_text()) == report_document(run)


def test_the_document_holds_the_totals_and_every_field():
    document = report_document(two_matrices())
    assert (document["format"], document["status"], document["exit_status"]) == (1, "failed", 1)
    assert document["totals"] == {"passed": 138, "failed": 2, "error": 0, "skipped": 9}
    assert {field.name for field in fields(Run)} < set(document)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "is not a report"),
        ("{", "not valid JSON"),
        ("[]", "not a linkmatrix report"),
        ('{"format": 2}', "format 2, which needs a newer linkmatrix"),
        (json.dumps(report_document(ODD) | {"status": "green"}), "damaged: status"),
    ],
)
def test_what_is_no_report_is_refused(tmp_path, content, cause):
    if content:
        (tmp_path / "report.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        load_run(tmp_path)


def test_runs_at_once_get_their_own_folders_which_sort_by_time(tmp_path):
    def start(_):
        folder = new_run_folder(tmp_path)
        point_latest(folder)
        return folder

    with ThreadPoolExecutor(8) as pool:
        folders = set(pool.map(start, range(40)))
    assert len(folders) == 40
    assert set(tmp_path.iterdir()) == folders | {tmp_path / "latest"}
    assert start(None) > max(folders)


def test_latest_is_a_relative_link_to_the_newest_run(tmp_path):
    for _ in range(2):
        folder = new_run_folder(tmp_path / "new" / "reports")
        point_latest(folder)
        assert folder.with_name("latest").readlink() == Path(folder.name)


def test_a_latest_that_became_a_copy_is_kept_aside(tmp_path):
    shutil.copytree(written(ODD, tmp_path), tmp_path / "latest")
    folder = new_run_folder(tmp_path)
    point_latest(folder)
    assert (tmp_path / "latest").resolve() == folder
    assert (tmp_path / f"latest-before-{folder.name}" / "report.json").exists()


def test_a_place_that_cannot_be_written_gives_a_message(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="is not a folder"):
        new_run_folder(tmp_path / "file")
    with pytest.raises(InfrastructureError, match=r"report\.json: cannot be written"):
        write_reports(ODD, tmp_path / "gone")


def test_the_page_stays_small_and_keeps_the_failure_among_many_cases_and_long_logs(tmp_path):
    cases = (*[Case("c", "n" * 300, "passed")] * 200, Case("c", "the needle", "failed"))
    jobs = [job(f"j{n}", cases=cases[:-1], log="logs/a.log") for n in range(60)]
    failed = job(status=Status.FAILED, cases=cases * 10, log="logs/a.log")
    folder = written(run_of(*jobs, failed), tmp_path, log=f"first words{' ' * 300_000}last words")
    page = (folder / "index.html").read_text()
    assert len(page) < 6_000_000
    assert page.count("the needle") == 10
    assert page.count("first words") == page.count("last words") == 61


def test_a_log_that_is_gone_does_not_cost_the_reports(tmp_path):
    write_reports(run_of(job(log="logs/gone.log")), tmp_path)
    assert "The log cannot be read" in (tmp_path / "index.html").read_text()


def test_an_incremental_build_is_marked_in_every_report_and_a_clean_one_in_none(tmp_path):
    marks = {
        "report.json": '"incremental": true',
        "junit.xml": '<property name="incremental" value="true"',
        "summary.md": "## Incremental builds\n\n- `build:mpi`: made from",
        "index.html": ">1 incremental build<",
    }
    for incremental in True, False:
        folder = written(run_of(job("mpi", kind="build", incremental=incremental)), tmp_path)
        found = {name: mark in (folder / name).read_text() for name, mark in marks.items()}
        assert found == dict.fromkeys(marks, incremental)
