"""Which sources `--repo` stands for."""

import json
import shlex
import shutil
import tarfile
from pathlib import Path

import pytest
from git_projects import Project, write
from small_library import OWN_WORK, pick

from linkmatrix.store.tree import file_digest

MAIN = {"git": "../project", "ref": "main"}


@pytest.fixture
def backport(library, cli):
    """Each job is a build that fails where its `state` is bad, as it is on head."""
    pick(library, {"state": "ok", "tools/state": "ok"})
    library.git("branch", "-f", "v1.x")
    library.git("tag", "v1.1")
    pick(library, {"state": "bad", "tools/state": "bad"})
    library.git("branch", "-f", "main", "v1.x")
    library.git("switch", "main")

    def run(*options, needs=None, **sources):
        builds = {
            name: {"source": source, "run": "! grep bad state || exit 1"}
            for name, source in sources.items()
        }
        for name, need in (needs or {}).items():
            builds[name]["needs"] = need
        matrix = {"version": 1, "axes": {"mode": ["plain"]}, "builds": builds}
        Path("matrix.yaml").write_text(json.dumps(matrix))
        sides = ("--repo=../project", "--base=v1.x", "--head=pr")
        return cli("backport", *sides, "--engine=host", "--json", *options)

    return run


def replaced(answer):
    """Those that the page names are those that saw the branch."""
    assert answer.status == 1, answer.err
    jobs = sorted(use["job"] for use in answer["sources"] if use["replaced"])
    assert jobs == sorted(answer.names("regressions"))
    return jobs


def asks_for_build(answer):
    return answer.status == 2 and "--build" in answer.err


def tarball(folder):
    path = Path(f"{folder.name}.tar")
    with tarfile.open(path, "w") as archive:
        archive.add(folder, "top", filter=lambda item: None if ".git" in item.name else item)
    return {"url": str(path), "sha256": file_digest(path)}


def other_project(tmp_path):
    return Project(tmp_path / "app", {"app.c": "", "Makefile": "", "state": "its own"})


def test_every_spelling_of_the_repository_is_replaced(library, backport, tmp_path):
    library.git("worktree", "add", "--detach", "../linked")
    library.git("clone", "--bare", ".", "../mirror.git")
    library.git("clone", "../mirror.git", "../sibling")
    library.git("remote", "add", "mirror", "../mirror.git")
    library.git("remote", "add", "upstream", "git@forge.invalid:Team/small.git")
    library.git("branch", "older", "main~1")
    (tmp_path / "link").symlink_to("project")
    sources = {
        "relative": MAIN,
        "absolute": {"git": f"{library.path}/", "ref": "HEAD"},
        "url": {"git": library.path.as_uri(), "ref": "v1.x"},
        "git-dir": {"git": "../project/.git", "ref": "older"},
        "link": {"git": "../link", "ref": "main"},
        "worktree": {"git": "../linked", "ref": "HEAD"},
        "mirror": {"git": "../mirror.git", "ref": "main"},
        "sibling": {"git": "../sibling", "ref": "main"},
        "remote": {"git": "https://forge.invalid/team/small", "ref": "main"},
        "checkout": {"dir": "../project"},
        "folder": {"dir": "../project/tools"},
        "folder-of-worktree": {"dir": "../linked/tools"},
        "subdir": MAIN | {"subdir": "tools"},
    }
    assert replaced(backport(**sources)) == sorted(sources)


def test_a_folder_stays_that_folder_and_its_cell_can_be_run_again(library, backport, cli):
    library.git("switch", "pr")
    library.commit({"state": "ok"}, "Mend the top", *OWN_WORK)
    library.git("switch", "--detach", "v1.x")
    answer = backport(top=MAIN, tools={"dir": "../project/tools"})
    assert answer.names("regressions") == ["tools"]
    page = Path("reports/latest/backport.md").read_text()
    assert "`../project/tools`, of `tools`: **replaced** by the repository's folder `tools`" in page
    (cell,) = json.loads(Path("reports/latest/report.json").read_text())["cells"]
    again = cli(*shlex.split(cell["rerun"])[1:], "--json")
    assert {job["name"]: job["status"] for job in again["jobs"]} == {
        "top": "passed",
        "tools": "failed",
    }


@pytest.mark.parametrize("form", ["git", "tarball", "dir"])
def test_a_dependant_is_not_mistaken_for_the_repository(library, backport, tmp_path, form):
    app = other_project(tmp_path)
    sources = {"lib": MAIN, "app": {"git": "../app", "ref": "main"}}
    if form == "tarball":
        sources = {"lib": tarball(library.path), "app": tarball(app.path)}
    elif form == "dir":
        shutil.copytree(library.path, "lib", ignore=shutil.ignore_patterns(".git"))
        sources["lib"] = {"dir": "lib"}
    assert replaced(backport(needs={"app": "lib"}, **sources)) == ["lib"]
    assert "of `app`: the same on both sides" in Path("reports/latest/backport.md").read_text()


def test_a_remote_that_holds_another_project_is_not_the_repository(library, backport, tmp_path):
    other_project(tmp_path)
    library.git("remote", "add", "--fetch", "vendor", "../app")
    assert replaced(backport(lib=MAIN, app={"git": "../app", "ref": "main"})) == ["lib"]


def test_a_copy_with_no_remote_is_known_by_its_history(library, backport, tmp_path):
    shutil.copytree(library.path, tmp_path / "copy")
    other_project(tmp_path)
    copy = {"git": "../copy", "ref": "main"}
    assert replaced(backport(lib=copy, app={"git": "../app", "ref": "main"})) == ["lib"]
    assert asks_for_build(backport(lib=MAIN, fork=copy))


def test_a_repository_that_is_no_jobs_source_is_refused(backport, tmp_path):
    other_project(tmp_path)
    assert asks_for_build(backport(app={"git": "../app", "ref": "main"}))


def test_only_a_lone_source_that_is_not_there_is_taken_for_the_repository(backport):
    absent = {"git": "../absent", "ref": "main"}
    assert replaced(backport(lib=absent)) == ["lib"]
    assert asks_for_build(backport(lib=absent, app=absent | {"git": "../elsewhere"}))


@pytest.mark.parametrize("form", ["v1.0", "v1.1", "tarball"])
def test_an_old_release_beside_the_branch_leaves_doubt(library, backport, form):
    library.git("tag", "v1.0", "main~1")
    old = tarball(library.path) if form == "tarball" else MAIN | {"ref": form}
    assert asks_for_build(backport(new=MAIN, old=old, old_tools=old))
    assert asks_for_build(backport(new=MAIN, old=old))
    assert replaced(backport("--build=new", new=MAIN, old=old, manual=MAIN)) == ["manual", "new"]
    assert replaced(backport("--build=new", "--build=old", new=MAIN, old=old)) == ["new", "old"]


def test_a_folder_that_holds_the_repository_needs_a_review(library, backport, tmp_path):
    whole = {"dir": "..", "ignore": ["/ci"]}
    caution = "the branch changes '.', which both sides read from the work tree"
    assert caution in backport("--build=lib", lib=MAIN, whole=whole)["reasons"]
    assert caution not in backport(lib=MAIN, whole=whole | {"ignore": ["/project"]})["reasons"]


def test_two_branches_that_one_job_tries_against_each_other_leave_doubt(library, backport):
    library.git("branch", "stable", "main~1")
    jobs = {"new": MAIN, "old": MAIN | {"ref": "stable"}, "both": {"dir": "../project/docs"}}
    needs = {"both": ["new", "old"]}
    assert asks_for_build(backport(needs=needs, **jobs))
    assert backport("--build=new", needs=needs, **jobs).names("regressions") == ["new"]


def test_a_copy_of_one_folder_leaves_doubt(library, backport):
    shutil.copytree(library.path / "tools", "copy")
    assert asks_for_build(backport(lib={"dir": "copy"}, manual={"dir": "../project/docs"}))


def test_the_same_names_with_other_content_leave_no_doubt(library, backport):
    write(Path("bench"), dict.fromkeys(library.git("ls-files").split(), "its own"))
    assert replaced(backport(lib=MAIN, bench={"dir": "bench"})) == ["lib"]


def test_a_submodule_that_is_a_source_of_its_own_follows_the_branch(library, backport, tmp_path):
    module = Project(tmp_path / "module", {"state": "ok"})
    library.git("submodule", "add", "../module", "module")
    library.commit({})
    library.git("switch", "-C", "pr")
    library.git("branch", "-f", "v1.x")
    module.commit({"state": "bad"})
    library.git("submodule", "update", "--remote")
    library.commit({})
    library.git("switch", "--recurse-submodules", "main")
    answer = backport(lib=MAIN, dep={"git": "../project/module", "ref": "HEAD"})
    assert answer.names("regressions") == ["dep"]
