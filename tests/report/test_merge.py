import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from linkmatrix.cli import main

MATRIX = """
axes: {layer: [a, b], link: [static, dso]}
exclude: [{layer: b, link: dso, reason: never built}]
builds:
  scripts: {uses: [], run: 'true'}
  lib: {uses: link, needs: scripts, run: 'echo "$LINK" >"$OUT/link"'}
tests:
  ring:
    needs: lib
    run: |
      echo "took 7 in $LAYER $LINK"
      echo '<testsuite><testcase name="ok"/></testsuite>' >"$RESULTS/ring.xml"
    junit: ring.xml
    metrics: {time: {pattern: 'took (?P<value>\\d+)'}}
"""


@pytest.fixture
def run_shards(project):
    def run(count, *options, matrix=MATRIX, into="shards"):
        project.matrix(matrix)
        return [
            project.run("--shard", f"{i}/{count}", "--reports", f"{into}/{i}", *options).status
            for i in range(1, count + 1)
        ]

    return run


def merged(*paths):
    status = main(["report", *paths])
    return status, json.loads(Path("reports/latest/report.json").read_text())


def edit(shard, change):
    path = Path(f"shards/{shard}/latest/report.json")
    report = json.loads(path.read_text())
    change(report)
    path.write_text(json.dumps(report))


def test_merged_shards_report_what_one_run_would(project, run_shards):
    assert run_shards(2) == [0, 0]
    whole = project.run("--reports", "whole").report
    status, report = merged("shards")
    assert (status, report["shard"], report["context"]["shards"]) == (0, None, "2 of 2")
    for key in "status", "totals", "cells", "excluded", "axes", "errors", "notes":
        assert report[key] == whole[key]
    results = [{j["id"]: (j["cases"], j["metrics"]) for j in r["jobs"]} for r in (report, whole)]
    assert results[0] == results[1]
    for job in (job for job in report["jobs"] if job["kind"] == "test"):
        assert "took 7 in {layer} {link}".format(**job["values"]) in project.log(job)
    assert len(list(Path("reports/latest/files").glob("*/ring.xml"))) == 3


def test_shards_are_found_however_they_were_downloaded(run_shards):
    run_shards(2)
    run_shards(2)  # each reports folder now holds an older run too
    shutil.copytree("shards", "links-followed")
    for index in "12":
        shutil.copytree(f"shards/{index}/latest", f"reports/downloads/shard-{index}")
    for paths in (
        ["shards/2", "shards/1/latest"],
        ["shards/1/latest/report.json", "shards"],
        ["links-followed"],
        ["reports"],
    ):
        status, report = merged(*paths)
        assert (status, report["context"]["shards"]) == (0, "2 of 2")


def test_a_shard_behind_a_link_is_merged(run_shards):
    run_shards(2)
    Path("shards/2").rename("mounted")
    Path("shards/2").symlink_to("../mounted")
    assert merged("shards")[0] == 0


def test_a_merge_inside_a_shards_folder_does_not_copy_itself(run_shards, monkeypatch):
    run_shards(1)
    monkeypatch.chdir("shards/1/latest")
    assert merged(".")[0] == 0
    assert not Path("reports/latest/reports").exists()


def test_an_image_alone_passes_no_merged_cell(run_shards):
    def only_images(report):
        for job in report["jobs"]:
            job["kind"] = "image"

    run_shards(1)
    edit(1, only_images)
    assert {cell["status"] for cell in merged("shards")[1]["cells"]} == {"skipped"}


def killed(project):
    folder = Path("shards/2/latest").resolve()
    shutil.copytree(folder, folder.with_name("99990101-000000-000"))
    folder.with_name("99990101-000000-000").joinpath("report.json").unlink()


@pytest.mark.parametrize(
    ("mishap", "error"),
    [
        (lambda p: shutil.rmtree("shards/2"), "shard 2/2 is missing"),
        (lambda p: Path("shards/2/latest/report.json").write_text("{"), "shard 2/2 is missing"),
        (lambda p: edit(2, lambda r: r["cells"].pop()), "shard 2/2 is missing"),
        (lambda p: edit(2, lambda r: r["jobs"].pop()), "shard 2/2 is missing"),
        (lambda p: shutil.copytree("shards/1", "shards/again"), "shard 1/2 is there 2 times"),
        (lambda p: edit(2, lambda r: r.update(interrupted=True)), "shard 2/2 was interrupted"),
        (lambda p: edit(2, lambda r: r.update(errors=["no engine"])), "shard 2/2: no engine"),
        (lambda p: p.run("--shard=3/3", "--reports=shards/3"), "3/3 of another plan"),
        (lambda p: p.run("--shard=2/2", "--only=build", "--reports=shards/2"), "2/2 is missing"),
        (lambda p: p.run("--reports=shards/whole"), "is no shard"),
        (lambda p: edit(2, lambda r: r["context"].update(lock="x")), "1/2 ran without --locked"),
        (killed, "left no readable report"),
        (lambda p: Path("shards/3").symlink_to("gone"), "shards/3 is a link to gone"),
    ],
)
def test_a_merge_that_is_not_whole_says_so_first(project, run_shards, mishap, error):
    run_shards(2)
    mishap(project)
    status, report = merged("shards")
    assert (status, report["status"]) == (3, "error")
    assert error in report["errors"][0]
    latest = Path("reports/latest")
    assert error in ElementTree.parse(latest / "junit.xml").find(".//testcase/*").get("message")
    assert ElementTree.parse(latest / "junit.xml").find("testsuite").get("name") == "linkmatrix"
    summary = (latest / "summary.md").read_text().replace("\\", "")
    assert error in summary.split("\n\n")[1]
    assert error in (latest / "index.html").read_text().split("<main>")[1].split("</section>")[0]


def test_the_cells_of_a_missing_shard_are_listed(run_shards):
    run_shards(2)
    _, report = merged("shards/1")
    assert [each["reason"] for each in report["excluded"]] == [
        "never built",
        "belongs to shard 2/2",
    ]


def test_the_junit_files_of_a_killed_shard_do_not_pass_for_the_run(run_shards, capfd):
    run_shards(2)
    for name in "report.json", "junit.xml":
        Path("shards/1/latest", name).unlink()
    assert main(["report", "shards/1"]) == 3
    assert "left no readable report" in capfd.readouterr().err


@pytest.mark.parametrize("broken", [1, 2])
def test_a_job_of_several_shards_has_its_worst_result_and_that_log(project, tmp_path, broken):
    state = tmp_path / "state"
    project.matrix(f"""
        axes: {{a: [1, 2]}}
        tests: {{common: {{uses: [], run: 'cat {state}; grep -q fine {state}'}}}}
        """)
    for index in 1, 2:
        state.write_text("broken\n" if index == broken else "fine\n")
        project.run("--shard", f"{index}/2", "--reports", f"shards/{index}")
    status, report = merged("shards")
    assert (status, [cell["status"] for cell in report["cells"]]) == (1, ["failed", "failed"])
    (job,) = report["jobs"]
    assert "broken" in project.log(job).splitlines()
    (other,) = Path(f"reports/latest/logs/shard-{3 - broken}").iterdir()
    assert "fine" in other.read_text().splitlines()


def test_a_job_that_was_flaky_in_one_shard_is_flaky(run_shards):
    run_shards(2)
    edit(2, lambda report: report["jobs"][0].update(flaky=True))
    assert [job["name"] for job in merged("shards")[1]["jobs"] if job["flaky"]] == ["scripts"]


@pytest.mark.parametrize(("second", "status"), [("first", 0), ("edited", 3)])
def test_shards_must_have_read_the_same_sources(project, second, status):
    project.matrix("axes: {a: [1, 2]}\nbuilds: {b: {source: {dir: .}, run: cat code}}")
    for index, code in (1, "first"), (2, second):
        project.write("code", code)
        project.run("--shard", f"{index}/2", "--reports", f"../shards/{index}")
    found, report = merged("../shards")
    errors = [error.split(":")[0] for error in report["errors"]]
    assert (found, errors) == (status, ["shard 2/2 read other sources than shard 1/2"][:status])


def test_the_merge_records_history_and_the_shards_do_not(run_shards):
    for earlier in 0, 1:
        run_shards(2)
        assert merged("shards", "--history", "kept.sqlite")[1]["earlier_runs"] == earlier
    assert list(Path().rglob("*.sqlite")) == [Path("kept.sqlite")]


def test_an_empty_shard_passes_but_must_arrive(run_shards):
    assert run_shards(3) == [0, 0, 0]
    assert json.loads(Path("shards/3/latest/report.json").read_text())["cells"] == []
    assert [merged(*paths)[0] for paths in (["shards"], ["shards/1", "shards/2"])] == [0, 3]
    assert merged("shards/3")[0] == 3


def test_a_run_of_nothing_does_not_pass_in_shards(run_shards):
    skipped = "axes: {a: [1, 2]}\ntests: {t: {requires: portals, run: 'true'}}"
    assert run_shards(2, matrix=skipped) == [0, 0]
    assert merged("shards")[0] == 3
    assert run_shards(2, "--where", "false", into="none") == [3, 3]


def test_require_is_judged_by_the_merge_alone(run_shards):
    assert run_shards(2, "--require", "gpu") == [0, 0]
    status, report = merged("shards")
    assert (status, report["errors"][0].split(",")[0]) == (3, "gpu is required")
    edit(2, lambda report: report["jobs"][-1].update(requires=["gpu:sm_90"]))
    assert merged("shards")[0] == 0


@pytest.mark.parametrize("place", ["shards", "shards/1/latest"])
def test_junit_files_beside_shards_are_refused_and_not_dropped(project, run_shards, capfd, place):
    run_shards(2)
    project.write(f"{place}/unit.xml", "<testsuite><testcase><failure/></testcase></testsuite>")
    assert main(["report", "shards"]) == 2
    assert "unit.xml: belongs to no shard" in capfd.readouterr().err


def test_a_folder_with_a_whole_run_is_still_read_as_junit(project):
    project.matrix(MATRIX)
    project.run("--reports", "results/run")
    project.write("results/unit/report.json", '{"from": "another tool"}')
    project.write("results/unit/unit.xml", "<testsuite><testcase><failure/></testcase></testsuite>")
    status, report = merged("results")
    assert (status, report["totals"]["failed"], report["cells"]) == (1, 1, [])


def test_no_file_from_outside_the_shards_gets_into_the_reports(project, run_shards):
    run_shards(2)
    private = project.write("private.txt", "not for the page")
    Path("shards/1/latest/logs/link.log").symlink_to(private)
    next(Path("shards/1/latest/files").iterdir()).joinpath("link").symlink_to(private)
    edit(2, lambda report: report["jobs"][-1].update(log=str(private)))
    merged("shards")
    files = [path for path in Path("reports/latest/").rglob("*") if path.is_file()]
    assert files
    assert not any(b"not for the page" in path.read_bytes() for path in files)
