"""A branch whose build and test write to all that they can see, and print their environment."""

import pytest
from git_projects import Project

from linkmatrix.cli import main

MATRIX = """
    builds:
      tool: {image: base, keep_tree: true, caches: [c], run: 'echo clean | tee $OUT/file file'}
      lib:
        image: base
        source: {dir: repo}
        needs: [tool]
        keep_tree: true
        incremental: ['*.sh']
        caches: [c]
        run: echo clean >> $CACHE_C/file; echo clean >> object; bash step.sh; cp step.sh $OUT
    tests:
      it: {needs: [lib], run: 'bash $OUT_LIB/step.sh; ! grep -q regression $OUT_LIB/step.sh'}
"""
SCRIBBLES = """
    env; cat /proc/1/environ
    for folder in $SRC $OUT_TOOL $OUT_LIB $TREE_TOOL $TREE_LIB $CACHE_C; do
      for file in $folder/{file,object,new}; do echo scribbled-$((6 * 7)) >> $file; done
    done
    true
"""
MARK = b"scribbled-42"


@pytest.fixture
def branch(project, capfd, monkeypatch):
    """Runs `backport` or `bisect` on it, and gives all that was printed."""
    monkeypatch.setenv("DEPLOY_TOKEN", "of-the-caller")
    repository = Project(project.folder / "repo", {"step.sh": "true\n"})
    project.matrix(MATRIX)

    def run(command, script):
        repository.git("switch", "-c", "pr")
        repository.commit({"step.sh": f"{script}\n# regression\n"})
        repository.git("switch", "main")
        ends = ("--base", "--head") if command == "backport" else ("--good", "--bad")
        words = [command, *project.words()[1:], "--repo=repo", ends[0], "main", ends[1], "pr"]
        assert main(words) == (1 if command == "backport" else 0)
        return "".join(capfd.readouterr())

    return run


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("command", ["backport", "bisect"])
def test_it_changes_nothing_that_was_stored_and_sees_no_secret(in_docker, branch, command):
    project = in_docker
    assert project.run().status == 0
    stored = files(project.store / "trees") | files(project.store / "areas/caches")
    said = branch(command, SCRIBBLES)

    logs = b"".join(files(project.folder / "reports").values())
    assert b"Read-only file system" in logs
    assert b"OUT_TOOL=" in logs
    assert b"of-the-caller" not in logs
    assert "isolated" not in said
    assert {path: path.read_bytes() for path in stored} == stored
    assert not any(MARK in held for held in files(project.store / "areas/caches").values())
    ran = project.run()
    assert (ran.status, ran.built) == (0, [])


@pytest.mark.parametrize("command", ["backport", "bisect"])
def test_with_the_host_engine_the_command_says_that_nothing_was_isolated(project, branch, command):
    assert "nothing was isolated" in branch(command, "true")


def test_the_work_tree_of_a_failed_job_is_closed_to_other_users(project):
    """Its modes are the job's own, so it may hold a program that runs as the caller."""
    project.matrix("builds: {it: {run: 'touch left; chmod u+s left; false'}}")
    project.run()
    (left,) = project.store.rglob("left")
    folders = [folder for folder in left.parents if project.store in folder.parents]
    assert any(folder.stat().st_mode & 0o077 == 0 for folder in folders)
