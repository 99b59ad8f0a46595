"""The scripts of the two workflows in docs/examples. A script stands in for `gh`."""

import os
import re
import subprocess
import sys
from pathlib import Path

import yaml
from docs_examples import DOCS
from git_projects import SIGNED
from small_library import WRONG_SUM

TOOLS = {
    "linkmatrix": f'exec {sys.executable} -m linkmatrix "$@" --engine host',
    "pipx": "true",
    "gh": """case "$1 $2" in
      "run download") cp -r "$ARTIFACT" "$7" ;;
      "api repos/team/project/pulls/7") echo "$HEAD_NOW" ;;
      "pr comment") cp "$5" "comment-$3" ;;
      *) exit 1 ;;
    esac""",
}


def workflow(name):
    return yaml.safe_load((DOCS / "examples" / name).read_text())


def failed_steps(name, folder, temp, context, **more):
    temp.mkdir()
    for tool, script in TOOLS.items():
        (temp / tool).write_text(f"#!/bin/sh\n{script}\n")
        (temp / tool).chmod(0o755)
    env = os.environ | more | {"PATH": f"{temp}:{os.environ['PATH']}", "RUNNER_TEMP": str(temp)}
    env["GITHUB_STEP_SUMMARY"] = str(temp / "summary")
    (job,) = workflow(name)["jobs"].values()
    failed = []
    for step in job["steps"]:
        if "run" not in step or (failed and "if" not in step):
            continue
        assert "${{" not in step["run"]
        for key, value in (workflow(name).get("env", {}) | step.get("env", {})).items():
            env[key] = re.sub(r"\$\{\{ .*\.(\w+) \}\}", lambda found: context[found[1]], value)
        if subprocess.run(
            ["bash", "-eo", "pipefail", "-c", step["run"]], cwd=folder, env=env
        ).returncode:
            failed.append(step["name"])
    return failed


def test_the_page_of_a_bad_request_is_posted_on_that_request_only(forge, tmp_path):
    forge.push("v1.x", {"matrix.yaml": Path("matrix.yaml").read_text()})
    head = forge.open(7, WRONG_SUM | {"matrix.yaml": "head's"}, lines=[SIGNED], trial=True)
    forge.git("-C", forge.clone, "fetch", "origin", "v1.x", "refs/pull/7/merge:refs/pull/7/merge")
    forge.git("-C", forge.clone, "switch", "--detach", "refs/pull/7/merge")
    event = {"ref": "v1.x", "sha": head, "number": "7", "body": '"$(false)" bot:notacherrypick'}
    assert failed_steps("backport.yml", forge.clone, tmp_path / "first", event) == ["Validate"]
    page = (tmp_path / "first/summary").read_text()
    assert page.startswith("## ❌ Not safe to merge\n\n**1 regression; the branch changes")

    event = {"token": "token", "repository": "team/project", "id": "1", "head_sha": head}
    for now in ("another", head):
        state = {"ARTIFACT": str(tmp_path / "first/page"), "HEAD_NOW": now}
        assert not failed_steps("backport-comment.yml", tmp_path, tmp_path / now, event, **state)
        assert (tmp_path / "comment-7").exists() == (now == head)
    assert (tmp_path / "comment-7").read_text() == page


def test_no_secret_is_in_reach_of_heads_code():
    first, second = workflow("backport.yml"), workflow("backport-comment.yml")
    assert (list(first[True]), first["permissions"]) == (["pull_request"], {"contents": "read"})
    assert not re.search(r"secrets\.|github\.token", str(first))
    assert first["jobs"]["validate"]["steps"][0]["with"]["persist-credentials"] is False
    assert second[True]["workflow_run"]["workflows"] == [first["name"]]
    assert not any("uses" in step for step in second["jobs"]["post"]["steps"])
