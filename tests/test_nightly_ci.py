"""The CI guide, and the shell steps of its two pipelines. Folders stand in for their artifacts."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from docs_examples import DOCS, blocks

from linkmatrix.cli import main

WORKFLOW = DOCS.parent / ".github/workflows/nightly.yml"
BOOTSTRAP = """#!/bin/sh
[ "$2" != run ] || set -- "$@" --engine host
exec "$@"
"""
# Run 3 is the one in progress, which has no history yet.
GH = """#!/bin/sh
case "$1 $2 $3" in
  "run list "*) printf '3\\n2\\n' ;;
  "run download 2") test -d "$ARTIFACTS/$5" && mkdir -p "$7" && cp "$ARTIFACTS/$5"/* "$7" ;;
  *) exit 1 ;;
esac
"""


class Runner:
    """A new machine with a checkout of the manual's matrix."""

    def __init__(self, folder):
        self.folder, self.artifacts = folder / "checkout", folder.parent / "artifacts"
        self.folder.mkdir(parents=True)
        matrix = blocks("guides/ci.md", "yaml")[0] + "profiles: {nightly: {}}\n"
        (self.folder / "matrix.yaml").write_text(matrix)
        for path, text in (self.folder / "bootstrap", BOOTSTRAP), (folder / "gh", GH):
            path.write_text(text)
            path.chmod(0o755)
        self.env = {
            "PATH": f"{folder}:{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(folder),
            "ARTIFACTS": str(self.artifacts),
        }

    def passes(self, script, env):
        command = ["bash", "-euo", "pipefail", "-c", script]
        return subprocess.run(command, cwd=self.folder, env=self.env | env).returncode == 0

    def report(self):
        return json.loads((self.folder / "nightly-reports/report.json").read_text())


def github_job(name, folder, context):
    """Gives the runner, and the names of the steps that failed."""
    workflow, runner, failed = yaml.safe_load(WORKFLOW.read_text()), Runner(folder), []
    env = workflow["env"] | {"SHARDS": "2", "GITHUB_WORKFLOW": "w", "GITHUB_REF_NAME": "main"}
    env |= {"GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary"}

    def filled(values):
        pattern = re.compile(r"\$\{\{ (.*?) \}\}")
        return {k: pattern.sub(lambda m: str(context[m[1]]), str(v)) for k, v in values.items()}

    for step in workflow["jobs"][name]["steps"]:
        action = step.get("uses", "")
        if failed and not re.search(r"always\(\)|!cancelled\(\)", step.get("if", "")):
            continue
        if "run" in step and not runner.passes(step["run"], env | filled(step.get("env", {}))):
            failed.append(step["name"])
        elif "upload-artifact" in action:
            given = filled(step["with"])
            source, target = runner.folder / given["path"], runner.artifacts / given["name"]
            if source.is_dir():
                shutil.copytree(source, target, dirs_exist_ok=True)
            elif source.exists():
                target.mkdir(parents=True, exist_ok=True)
                shutil.copy(source, target)
        elif "download-artifact" in action:
            for artifact in runner.artifacts.glob(step["with"]["pattern"]):
                shutil.copytree(artifact, runner.folder / step["with"]["path"] / artifact.name)
        elif "cache/save" in action:
            assert any(Path(step["with"]["path"].replace("~", str(folder)), "records").iterdir())
    return runner, failed


def test_actionlint_accepts_the_workflow_and_refuses_a_broken_one():
    assert shutil.which("actionlint"), "install actionlint, for instance from conda-forge"
    text = WORKFLOW.read_text()
    for workflow, status in (text, 0), (text.replace("needs.plan.", "needs.plam."), 1):
        assert subprocess.run(["actionlint", "-"], input=workflow, text=True).returncode == status


def test_the_github_workflow_passes_and_goes_red_when_a_shard_died(tmp_path):
    planner, failed = github_job("plan", tmp_path / "plan", {})
    name, matrix = (planner.folder / "output").read_text().split("=", 1)
    assert (failed, name, matrix.count("\n")) == ([], "matrix", 1)
    for entry in json.loads(matrix)["include"]:
        context = {f"matrix.{key}": value for key, value in entry.items()}
        assert github_job("shard", tmp_path / f"shard{entry['index']}", context)[1] == []

    context = {"github.token": "", "needs.shard.result": "success"}
    merger, failed = github_job("merge", tmp_path / "merge", context)
    assert (failed, len(merger.report()["cells"])) == ([], 4)
    assert "## Passed" in (merger.folder / "summary").read_text()
    for kept in "junit/junit.xml", "reports/index.html", "history/history.sqlite":
        assert (merger.artifacts / kept).is_file()

    assert yaml.safe_load(WORKFLOW.read_text())["jobs"]["merge"]["if"] == "always()"
    context["needs.shard.result"] = "failure"
    for index, said in (2, "shard 2/2 is missing"), (1, "there is no report"):
        shutil.rmtree(merger.artifacts / f"shard-{index}")
        merger, failed = github_job("merge", tmp_path / f"without{index}", context)
        assert failed == ["Merge the shards", "Fail unless every shard's job passed"]
        assert said in (merger.folder / "summary").read_text().replace("\\", "")
    assert (merger.folder / "reports/history.sqlite").is_file()


def test_the_gitlab_pipeline_passes_and_goes_red_when_a_shard_died(tmp_path):
    pipeline = yaml.safe_load((DOCS / "examples/gitlab-ci.yml").read_text())

    def passes(name, runner, **env):
        for key, value in pipeline["variables"].items():
            env[key] = value.replace("$CI_PROJECT_DIR", str(runner.folder))
        job = pipeline[name]
        passed = runner.passes("\n".join(job["script"]), env)
        assert runner.passes("\n".join(job["after_script"]), env)
        for path in job["cache"]["paths"] + job["artifacts"]["paths"]:
            assert (runner.folder / path).exists()
        return passed

    merger = Runner(tmp_path / "merge")
    assert pipeline["merge"]["when"] == "always"
    for index, whole in ("1", False), ("2", True):
        runner = Runner(tmp_path / index)
        assert passes("shard", runner, CI_NODE_INDEX=index, CI_NODE_TOTAL="2")
        shutil.copytree(
            runner.folder / "shards", merger.folder / "shards", True, dirs_exist_ok=True
        )
        shutil.rmtree(merger.folder / "nightly-reports", ignore_errors=True)
        assert passes("merge", merger) == whole
        assert merger.report()["errors"] == ([] if whole else ["shard 2/2 is missing"])
    assert (merger.folder / pipeline["merge"]["artifacts"]["reports"]["junit"]).is_file()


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
