"""The CI guide, and the shell steps of its two pipelines."""

import json
import shlex
import shutil
import stat
import subprocess

import pytest
from docs_examples import blocks
from nightly_runners import PIPELINE, REPOSITORY, WORKFLOW, Forge

from linkmatrix.cli import main

MEASURED = """
version: 1
axes: {only: [one]}
profiles: {nightly: {}}
builds:
  lib: {source: {dir: lib}, run: 'cp time "$OUT"'}
tests:
  timed:
    needs: lib
    run: cat "$OUT_LIB/time"
    metrics: {time: {pattern: 'took (?P<value>[0-9]+)', better: lower}}
"""


@pytest.fixture
def forge(tmp_path):
    forge = Forge(tmp_path)
    forge.commit({"matrix.yaml": blocks("guides/ci.md", "yaml")[0] + "profiles: {nightly: {}}\n"})
    return forge


def test_actionlint_accepts_the_workflow_and_refuses_a_broken_one():
    assert shutil.which("actionlint"), "install actionlint, for instance from conda-forge"
    text = (REPOSITORY / ".github/workflows/nightly.yml").read_text()
    for workflow, status in (text, 0), (text.replace("needs.plan.", "needs.plam."), 1):
        assert subprocess.run(["actionlint", "-"], input=workflow, text=True).returncode == status


def test_the_github_workflow_passes_and_goes_red_when_a_shard_died(forge):
    assert forge.github_night(shards=2) == []
    assert len(forge.report()["cells"]) == 4
    assert "## Passed" in (forge.checkout / "summary").read_text()
    for kept in "junit/junit.xml", "reports/index.html", "history/history.sqlite":
        assert (forge.artifacts / kept).is_file()

    assert WORKFLOW["jobs"]["merge"]["if"] == "always()"
    for index, said in (2, "shard 2/2 is missing"), (1, "there is no report"):
        shutil.rmtree(forge.artifacts / f"shard-{index}")
        failed = forge.github("merge", {"needs.shard.result": "failure"})
        assert failed == ["Merge the shards", "Fail unless every shard's job passed"]
        assert said in (forge.checkout / "summary").read_text().replace("\\", "")
    assert (forge.checkout / "reports/history.sqlite").is_file()


def test_a_shard_that_overruns_ends_and_uploads_what_it_has(forge, monkeypatch):
    (step,) = (it for it in WORKFLOW["jobs"]["shard"]["steps"] if it.get("name") == "Run the shard")
    # The test's own script rings the alarm of `timeout`, so that no clock decides.
    monkeypatch.setitem(step, "run", f"echo $$ >{forge.folder}/step; {step['run']}")
    script = f"kill -ALRM $(<{forge.folder}/step); sleep 60"
    matrix = MEASURED.replace('cat "$OUT_LIB/time"', script)
    forge.commit({"matrix.yaml": matrix, "lib/time": ""})
    assert forge.github("shard", {"matrix.shard": "1/1", "matrix.index": 1}) == ["Run the shard"]
    report = json.loads((forge.artifacts / "shard-1/report.json").read_text())
    assert {job["name"]: job["status"] for job in report["jobs"]}["lib"] == "passed"


def test_a_shards_artifact_has_no_name_that_github_refuses(forge):
    script = """cd "$RESULTS"; mkdir 'a|b'; touch 'a|b/at 02:23' $'a|b/at 02\\r23'"""
    matrix = MEASURED.replace("run: cat", f"run: |\n      {script}; cat")
    forge.commit({"matrix.yaml": matrix, "lib/time": "took 1\n"})
    assert forge.github("shard", {"matrix.shard": "1/1", "matrix.index": 1}) == []
    names = sorted(path.name for path in forge.artifacts.glob("shard-1/files/*/a_b/*"))
    assert names == ["at 02_23", "at 02_23.~1~"]


def test_a_history_that_cannot_be_fetched_is_not_replaced(forge):
    (forge.artifacts / "history").mkdir()
    (forge.artifacts / "history/history.sqlite").write_text("of many nights")
    (forge.folder / "down").touch()
    forge.commit({"bootstrap": "#!/bin/sh\nmkdir reports; touch reports/history.sqlite\n"})
    assert forge.github("merge", {"needs.shard.result": "success"}) == ["Fetch the newest history"]
    assert (forge.artifacts / "history/history.sqlite").read_text() == "of many nights"


def test_a_github_shard_has_the_history_and_the_earlier_commits(forge):
    (forge.artifacts / "history").mkdir()
    (forge.artifacts / "history/history.sqlite").touch()
    looks = "test -f reports/history.sqlite; git rev-parse HEAD^; mkdir -p reports/latest"
    forge.commit({"bootstrap": f"#!/bin/sh -e\n{looks} ~/.cache/linkmatrix\n"})
    assert forge.github("shard", {"matrix.shard": "1/1", "matrix.index": 1}) == []


def test_the_gitlab_pipeline_passes_and_goes_red_when_a_shard_died(forge):
    assert PIPELINE["merge"]["when"] == "always"
    for indexes, errors in ("1", ["shard 2/2 is missing"]), ("12", []):
        for index in indexes:
            assert forge.gitlab("shard", CI_NODE_INDEX=index, CI_NODE_TOTAL="2")
        assert forge.gitlab("merge") == (not errors)
        assert forge.report()["errors"] == errors
    builds = [job for job in forge.report()["jobs"] if job["name"] == "mpi"]
    assert [job["cached"] for job in builds] == [True, False]
    assert (forge.checkout / PIPELINE["merge"]["artifacts"]["reports"]["junit"]).is_file()


def github_night(forge):
    return forge.github_night(shards=1) == []


def gitlab_night(forge):
    forge.gitlab("shard", CI_NODE_INDEX="1", CI_NODE_TOTAL="1")
    return forge.gitlab("merge")


def test_the_history_in_a_gitlab_checkout_is_no_part_of_a_source(forge):
    builds = "builds: {all: {source: {dir: .}, run: 'ls -R >\"$OUT/list\"'}}\n"
    forge.commit({"matrix.yaml": MEASURED.partition("builds:")[0] + builds})
    for cached in False, True:
        assert gitlab_night(forge)
        assert [job["cached"] for job in forge.report()["jobs"]] == [cached]


def test_a_gitlab_shard_leaves_no_folder_that_the_next_checkout_cannot_empty(forge):
    run = 'mkdir "$CACHE_GO/module"; chmod a-w "$CACHE_GO/module"'
    builds = f"builds: {{all: {{caches: [go], run: '{run}'}}}}\n"
    forge.commit({"matrix.yaml": MEASURED.partition("builds:")[0] + builds})
    assert forge.gitlab("shard", CI_NODE_INDEX="1", CI_NODE_TOTAL="1")
    (module,) = forge.checkout.rglob("module")
    assert module.stat().st_mode & stat.S_IWUSR


@pytest.mark.long
@pytest.mark.parametrize("loses_its_store", [False, True])
@pytest.mark.parametrize("night", [github_night, gitlab_night])
def test_the_second_night_confirms_a_slowdown(forge, night, loses_its_store):
    forge.commit({"matrix.yaml": MEASURED, "lib/time": "took 10\n"})
    assert night(forge)
    if loses_its_store:
        subprocess.run(["rm", "-r", *forge.caches.glob("store-*")], check=True)
    forge.commit({"lib/time": "took 30\n"})
    assert not night(forge)
    (timed,) = (job for job in forge.report()["jobs"] if job["name"] == "timed")
    assert [slowdown["verdict"] for slowdown in timed["slowdowns"]] == ["confirmed"]


def test_the_commands_of_the_manual_give_its_output(project, capfd):
    matrix, gitlab = blocks("guides/ci.md", "yaml")
    project.write("matrix.yaml", matrix)
    said = []
    for command in "".join(blocks("guides/ci.md", "sh")).splitlines():
        assert main(shlex.split(command)[1:]) == 0
        said.append(capfd.readouterr().out)
    assert said[0].startswith(*blocks("guides/ci.md", "text"))
    assert "Cells: 4 passed" in said[3]
    assert said[4:] == [*blocks("guides/ci.md", "json"), gitlab]
