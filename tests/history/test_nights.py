"""The history of real runs over a real repository."""

import json
import shlex
import sqlite3
import subprocess
from contextlib import closing

from docs_examples import blocks

from linkmatrix.cli import main

MATRIX = """
    axes: {layer: [mpi, tcp, ucp]}
    builds: {lib: {source: {dir: repo}, uses: [], run: cp broken $OUT}}
    tests: {ring: {needs: [lib], run: "! grep $LAYER $OUT_LIB/broken"}}
    """


def commit(project, broken):
    repository = project.write("repo/broken", broken).parent
    git = "git -c user.name=t -c user.email=t@example.org"
    script = f"git init -q; git add .; {git} commit -qm change; git rev-parse HEAD"
    return subprocess.check_output(["bash", "-ec", script], cwd=repository, text=True)[:12]


def test_the_manuals_nights_name_the_run_and_commit_of_each_failure(project):
    project.matrix(MATRIX)
    (command,), (expected,), (query,) = (
        blocks("reference/history.md", k) for k in ("sh", "text", "sql")
    )
    for number, broken in enumerate(["none", "mpi tcp", "tcp ucp"], start=1):
        expected = expected.replace(f"<commit {number}>", commit(project, broken))
        ran = project.run(*shlex.split(command)[2:])
        expected = expected.replace(f"<run {number}>", ran.report["id"])
    assert expected in ran.said
    for name in ("summary.md", "index.html"):
        report = (project.folder / "reports/latest" / name).read_text()
        assert all(line.split(": ", 2)[2] in report for line in expected.splitlines())
    assert not (project.folder / "reports/history.sqlite").exists()
    with closing(sqlite3.connect("nightly/history.sqlite")) as database:
        assert database.execute(query).fetchone() == ("ring", '{"layer":"tcp"}', 2)


def test_the_merge_of_shards_is_recorded_and_names_suspects(project, capfd):
    project.matrix(MATRIX)
    commit(project, "none")
    project.run()
    commit(project, "ucp")
    for index in "12":
        project.run("--shard", f"{index}/2", "--reports", f"shards/{index}")
    assert not list(project.folder.glob("shards/**/*.sqlite"))
    assert main(["report", "shards"]) == 1
    said = capfd.readouterr().out
    assert "Suspect: the one failure has layer=ucp\nNew failure: test:ring[layer=ucp]" in said
    report = json.loads((project.folder / "reports/latest/report.json").read_text())
    assert (report["earlier_runs"], report["suspects"][0]["values"]) == (1, {"layer": "ucp"})


def test_plain_junit_files_are_not_silently_left_out_of_a_history(project, capfd):
    project.write("a.xml", "<testsuite><testcase name='a'/></testsuite>")
    assert main(["report", "a.xml", "--history", "h.sqlite"]) == 2
    assert "--history records merged shards" in capfd.readouterr().err


def test_a_damaged_history_costs_a_run_neither_its_reports_nor_its_status(project):
    project.matrix("tests: {it: {run: 'true'}}")
    project.write("reports/history.sqlite", "not a database, but long enough to have a header")
    ran = project.run()
    assert (ran.status, ran.report["earlier_runs"]) == (0, None)
    assert "history.sqlite is damaged" in ran.said
    assert "is damaged" in (project.folder / "reports/latest/summary.md").read_text()
