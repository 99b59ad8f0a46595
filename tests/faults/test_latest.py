"""After a command is refused or killed, no reader takes an older run for its result."""

import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from linkmatrix.cli import main

UNFINISHED = "the last run was refused or did not finish"
LATEST = Path("reports/latest")
GIT = ("git", "-c", "user.name=Dev", "-c", "user.email=dev@example.org", "-C", "code")


@pytest.fixture
def green(project):
    """The folder of a run that passed."""
    project.matrix("tests: {it: {run: 'true'}}")
    assert project.run("--shard", "1/1").status == 0
    return LATEST.resolve()


@pytest.fixture
def assert_withdrawn(green, capfd):
    def check():
        for reader in ["compare", str(green), str(LATEST)], ["report", "reports", "--reports=to"]:
            capfd.readouterr()
            assert main(reader) in (2, 3)
            assert UNFINISHED in capfd.readouterr().err
        assert ElementTree.parse(LATEST / "junit.xml").find(".//error").get("message") == UNFINISHED
        assert (green / "report.json").is_file()

    return check


def gated(project, name):
    """A matrix whose test waits for as long as the file that this gives is there."""
    gate = project.write(f"{name}.gate", "")
    waits = f"echo {name}; while [[ -e {gate} ]]; do sleep 0.05; done"
    project.matrix(f"tests: {{it: {{run: '{waits}'}}}}").rename(f"{name}.yaml")
    return gate


@pytest.mark.parametrize(
    "line",
    [
        "run --typo",
        "rnu",
        "--json bakport",
        "run --repo absent",
        "backport --repos absent",
        "run -j 0",
        "run --reports",
        "--json run",
        "run -f absent.yaml",
        "run --engine host --store matrix.yaml",
        "run --engine host --source-ref it=absent",
        "backport --repo absent --base a --head b",
        "bisect",
        "reproduce --engine host --require gpu",
        "report absent.xml",
    ],
)
def test_a_refused_command_withdraws_latest(assert_withdrawn, line):
    assert main(line.split()) == 2
    assert_withdrawn()


@pytest.mark.parametrize(
    "line", ["run --help", "report -h", "plan", "plan --typo", "plna", "backport --commits-only"]
)
def test_a_command_that_was_to_write_no_reports_changes_nothing(green, start, line):
    before = sorted(Path("reports").iterdir())
    start(words=line.split()).finish()
    assert (LATEST.resolve(), sorted(Path("reports").iterdir())) == (green, before)


@pytest.mark.parametrize("slip", ["--repor out", "--rep=out", "--reprots out", "--report-dir out"])
def test_a_mistyped_option_withdraws_the_folder_that_it_names(green, slip):
    shutil.copytree("reports", "out", symlinks=True)
    assert main(["run", *slip.split()]) == 2
    assert UNFINISHED in Path("out/latest/summary.md").read_text()
    assert LATEST.resolve() == green


def test_a_refused_command_litters_nothing_where_there_are_no_reports(project):
    project.write("notes/latest/mine.txt", "")
    before = sorted(Path().rglob("*"))
    for options in [], ["--reports=notes"], ["--reports=."]:
        assert main(["run", "--typo", *options]) == 2
    assert sorted(Path().rglob("*")) == before


def test_placeholders_do_not_pile_up(project, green):
    for _ in range(3):
        main(["run", "--typo"])
    assert len(list(Path("reports").glob("unfinished-*"))) == 1
    assert project.run().status == 0
    assert not list(Path("reports").glob("unfinished-*"))


def restore_as_artifact():
    folder = LATEST.resolve()
    LATEST.unlink()
    shutil.copytree(folder, LATEST)


def test_a_latest_that_was_restored_as_a_folder_is_withdrawn_and_kept(assert_withdrawn):
    restore_as_artifact()
    assert main(["run", "--typo"]) == 2
    assert_withdrawn()
    assert len(list(Path("reports").glob("latest-before-*/report.json"))) == 1


@pytest.mark.parametrize("links", ["followed", "dropped"])
def test_a_download_of_a_refused_shard_does_not_merge(green, links):
    main(["run", "--typo"])
    dropped = shutil.ignore_patterns("latest") if links == "dropped" else None
    shutil.copytree("reports", "download", ignore=dropped)
    assert main(["report", "download", "--reports=to"]) == 3


def test_a_merge_into_the_refused_shards_own_folder_never_passes(green, capfd):
    main(["run", "--typo"])
    assert [main(["report", "reports"]) for _ in range(2)] == [3, 3]
    assert capfd.readouterr().err.count(UNFINISHED) == 2


def test_a_refused_report_does_not_fail_the_next_one(project):
    project.write("a.xml", "<testsuite><testcase/></testsuite>")
    assert [main(["report", ".", *typo]) for typo in ([], ["--typo"], [])] == [0, 2, 0]


@pytest.mark.parametrize("restored", [False, True])
@pytest.mark.parametrize("path", ["reports", "reports/latest", "reports/latest/junit.xml"])
def test_report_reads_the_latest_that_it_replaces(green, path, restored):
    if restored:
        restore_as_artifact()
    assert main(["report", path]) == 0
    assert LATEST.resolve() != green
    assert len(ElementTree.parse(LATEST / "junit.xml").findall(".//testcase")) == 1


def test_report_merges_runs_that_came_into_its_folder_with_no_latest(green):
    LATEST.unlink()
    assert main(["report", "reports"]) == 0


def test_a_killed_run_leaves_latest_withdrawn(project, assert_withdrawn, start):
    gated(project, "killed")
    run = start("-f", "killed.yaml")
    run.await_logs("killed")
    run.kill()
    run.finish()
    assert_withdrawn()


def test_the_first_build_of_a_killed_reproduce_is_not_its_result(project, assert_withdrawn, start):
    once = project.folder / "once"
    project.matrix(f"builds: {{it: {{run: 'mkdir {once} || {{ echo second; sleep 600; }}'}}}}")
    run = start(words=["reproduce", *project.words()[1:]])
    run.await_logs("second")
    run.kill()
    run.finish()
    assert_withdrawn()


def test_a_step_of_a_refused_bisection_is_not_its_result(project, assert_withdrawn, capfd):
    subprocess.run(["git", "init", "-qb", "main", "code"], check=True)
    for text in "one", "two":
        project.write("code/file", text)
        subprocess.run([*GIT, "add", "file"], check=True)
        subprocess.run([*GIT, "commit", "-qm", text], check=True)
    project.matrix("builds: {it: {source: {git: code, ref: main}, run: 'true'}}")
    assert main(["bisect", "--repo=code", "--good=main~", "--bad=main", *project.words()[1:]]) == 2
    assert "the bad commit is not bad" in capfd.readouterr().err
    assert_withdrawn()


@pytest.mark.parametrize("second_ends", ["well", "killed first", "killed last"])
def test_two_runs_share_a_reports_folder(project, assert_withdrawn, start, second_ends):
    gates, runs = [], []
    for name in "first", "second":
        gates.append(gated(project, name))
        runs.append(start("-f", f"{name}.yaml"))
        runs[-1].await_logs(name)
    if second_ends == "killed first":
        runs[1].kill()
        runs[1].finish()
    gates[0].unlink()
    assert runs[0].finish() == 0
    if second_ends == "killed first":
        assert "first.yaml" in (LATEST / "report.json").read_text()
    elif second_ends == "killed last":
        runs[1].kill()
        runs[1].finish()
        assert_withdrawn()
    else:
        gates[1].unlink()
        assert runs[1].finish() == 0
        assert "second.yaml" in (LATEST / "report.json").read_text()
